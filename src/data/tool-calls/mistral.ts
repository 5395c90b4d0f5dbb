// Mistral: [TOOL_CALLS]add[ARGS]{"a": 1} for each call, or in older models [TOOL_CALLS] and a JSON list of them.

import { pythonJson } from "../python-text.js";
import { attempt, type CallSyntax, callOf, jsonCall, parseJson, type ReplyPart } from "./syntax.js";

const opener = "[TOOL_CALLS]";

function read(body: string): ReplyPart[] {
  const named = /^([^[]+)(?:\[CALL_ID\]\w*)?\[ARGS\](.*)$/s.exec(body);
  if (named) return [callOf(named[1]?.trim(), named[2])];
  const list = parseJson(body);
  if (!Array.isArray(list) || list.length === 0) throw new Error("it is not a list of calls");
  return list.flatMap((item) => attempt(pythonJson(item), () => [jsonCall(item)]));
}

export const mistral: CallSyntax = {
  name: "mistral",
  openers: [opener],
  split(text) {
    const [content = "", ...bodies] = text.split(opener);
    return [content, ...bodies.flatMap((body) => attempt(opener + body, () => read(body)))];
  },
  frame: { open: (name) => `${opener}${name}[ARGS]`, close: "", between: "" },
  reasoning: { open: "[THINK]", close: "[/THINK]" },
};
