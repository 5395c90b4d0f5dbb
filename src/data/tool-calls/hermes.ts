// Hermes, Qwen2.5 and Qwen3: <tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>
import { pythonJson } from "../python-text.js";
import { type Call, type CallSyntax, delimited, jsonCall, parseJson } from "./syntax.js";

export const hermes: CallSyntax = {
  name: "hermes",
  ...delimited({ open: "<tool_call>", close: "</tool_call>", read: (body) => [jsonCall(parseJson(body))] }),
  frame: {
    open: (name) => `<tool_call>\n{"name": ${pythonJson(name)}, "arguments": `,
    close: "}\n</tool_call>",
    between: "\n",
  },
};

/** A reply's text followed by its calls, laid out as Qwen2.5's template does. */
export function writeHermes(content: string, calls: readonly Call[]): string {
  const written = calls.map((call) => `<tool_call>\n${pythonJson(call)}\n</tool_call>`);
  return [content, ...written].filter(Boolean).join("\n");
}
