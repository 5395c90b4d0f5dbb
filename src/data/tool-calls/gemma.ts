// Gemma 4: <|tool_call>call:greet{name:<|"|>Ada<|"|>,times:2}<tool_call|>
import { LiteralReader, pythonString } from "./literal-reader.js";
import { type Call, type CallSyntax, callOf, delimited } from "./syntax.js";

function read(body: string): Call[] {
  const reader = new LiteralReader(
    body,
    (inner) => inner.take(/<\|"\|>(.*?)<\|"\|>/sy)?.[1] ?? pythonString(inner),
  );
  reader.expect(/call:/y, "call:");
  const name = reader.expect(/[^\s{]+/y, "a tool's name");
  return [callOf(name, reader.lastValue())];
}

export const gemma: CallSyntax = {
  name: "gemma4",
  ...delimited({ open: "<|tool_call>", close: "<tool_call|>", read }),
  frame: {
    open: (name) => `<|tool_call>call:${name}{`,
    close: "}<tool_call|>",
    between: "",
    argument: { open: (key) => `${key}:`, close: "", between: ",", quote: '<|"|>' },
  },
  // Results continue the model's own turn.
  endToken: "<|tool_response>",
  reasoning: { open: "<|channel>thought", close: "<channel|>" },
};
