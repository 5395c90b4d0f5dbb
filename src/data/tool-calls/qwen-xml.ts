// Qwen3.5 and Qwen3-Coder: <tool_call><function=add><parameter=a>1</parameter></function></tool_call>
import type { ToolDefinition } from "../transcript.js";
import { type Call, type CallSyntax, callOf, delimited } from "./syntax.js";
import { typedArguments } from "./typed-arguments.js";

/** A value ends at the closing tag that another parameter, or nothing, follows. */
const parameter = /\s*<parameter=([^>\n]+)>\n?(.*?)\n?<\/parameter>(?=\s*(?:<parameter=|$))/gsy;

function read(body: string, tools: readonly ToolDefinition[]): Call[] {
  const [, name, inside = ""] = /^<function=([^>\n]+)>(.*)<\/function>$/s.exec(body.trim()) ?? [];
  if (name === undefined) throw new Error("it is not of the form <function=NAME>…</function>");
  if (inside.replace(parameter, "").trim() !== "")
    throw new Error("an argument is not of the form <parameter=KEY>…</parameter>");
  const texts = Array.from(inside.matchAll(parameter), ([, key = "", text = ""]) => [key, text] as const);
  return [callOf(name, typedArguments(name, Object.fromEntries(texts), tools))];
}

export const qwenXml: CallSyntax = {
  name: "qwen-xml",
  ...delimited({ open: "<tool_call>", close: "</tool_call>", read }),
  frame: {
    open: (name) => `<tool_call>\n<function=${name}>\n`,
    close: "</function>\n</tool_call>",
    between: "\n",
    argument: { open: (key) => `<parameter=${key}>\n`, close: "\n</parameter>\n", between: "", quote: "" },
  },
};
