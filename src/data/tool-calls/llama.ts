// Llama 3.1 to 3.3: the whole reply is {"name": "add", "parameters": {"a": 1}}
import { attempt, type CallSyntax, jsonCall, parseJson } from "./syntax.js";

const tag = "<|python_tag|>";

export const llama: CallSyntax = {
  name: "llama3",
  openers: [tag, "{"],
  split(text) {
    const isTagged = text.trimStart().startsWith(tag);
    const body = isTagged ? text.replace(tag, "") : text;
    // With no delimiter, only its keys tell a call from an answer that is JSON.
    const isCall = /^\s*\{\s*"(?:type|name)"/.test(body) && /"(?:parameters|arguments)"\s*:/.test(body);
    return isTagged || isCall ? attempt(text, () => [jsonCall(parseJson(body))]) : [text];
  },
  frame: { open: (name) => `{"name": ${JSON.stringify(name)}, "parameters": `, close: "}" },
  endToken: "<|eom_id|>",
};
