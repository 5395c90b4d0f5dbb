// LFM2: <|tool_call_start|>[greet(name="Ada", times=2), wave()]<|tool_call_end|>
import { messageOf } from "../../base/errors.js";
import { pythonJson, pythonRepr } from "../python-text.js";
import { LiteralReader, pythonString } from "./literal-reader.js";
import { type Call, type CallSyntax, callOf, delimited, type ReplyPart } from "./syntax.js";

export const lfm2Opener = "<|tool_call_start|>";
const close = "<|tool_call_end|>";

function readCall(reader: LiteralReader): Call {
  const name = reader.expect(/[\w.-]+/y, "a tool's name");
  reader.expect(/\(/y, "(");
  const entries = reader.items(/\)/y, () => {
    const key = reader.expect(/[^\s=,()]+\s*=/y, "NAME=").slice(0, -1);
    return [key.trim(), reader.value()];
  });
  return callOf(name, Object.fromEntries(entries));
}

/** After a malformed call, reading goes on at the next one. */
export function readCallList(body: string): ReplyPart[] {
  let rest = /^\[(.+)\]$/s.exec(body.trim())?.[1];
  if (!rest?.trim()) throw new Error("it is not a list of calls");
  const parts: ReplyPart[] = [];
  while (rest.trim() !== "") {
    const reader: LiteralReader = new LiteralReader(rest, pythonString);
    try {
      const call = readCall(reader);
      reader.expect(/,|$/y, "a comma");
      parts.push(call);
    } catch (error) {
      reader.take(/.*?(?:\)\s*,(?=\s*[\w.-]+\()|$)/sy);
      parts.push({ text: rest.slice(0, reader.position), problem: messageOf(error) });
    }
    rest = rest.slice(reader.position);
  }
  return parts;
}

export const lfm2: CallSyntax = {
  name: "lfm2",
  ...delimited({ open: lfm2Opener, close, read: readCallList }),
  frame: {
    open: (name) => `${lfm2Opener}[${name}(`,
    close: `)]${close}`,
    argument: { open: (key) => `${key}=`, close: "", between: ", " },
  },
};

export function writeLfm2(content: string, calls: readonly Call[]): string {
  const written = calls.map((call) => {
    const values = Object.entries(call.arguments).map(
      ([key, value]) => `${key}=${typeof value === "string" ? pythonJson(value) : pythonRepr(value)}`,
    );
    return `${call.name}(${values.join(", ")})`;
  });
  return `${content}${lfm2Opener}[${written.join(", ")}]${close}`;
}
