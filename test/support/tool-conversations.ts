// Tools and turns for tests of tool conversations, and byte tokenizers with any chat template.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeByteTokenizer } from "../../src/text/byte-tokenizer.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";

export const tools = [
  {
    type: "function",
    function: {
      name: "find_books",
      description: "Finds books in the café's library.",
      parameters: {
        type: "object",
        properties: {
          title: { type: "string", description: "Part of the title." },
          year: { type: "integer", description: "When it was printed." },
          lent: { type: "boolean", description: "Whether it is out." },
          shelves: { type: "array", items: { type: "string" }, description: "Where to look." },
        },
        required: ["title"],
      },
    },
  },
  {
    type: "function",
    function: { name: "today", description: "The date.", parameters: { type: "object", properties: {} } },
  },
];

export const user = (content) => ({ role: "user", content });
export const assistant = (content, fields = {}) => ({ role: "assistant", content, ...fields });
export const result = (id, content) => ({ role: "tool", tool_call_id: id, content });
export const call = (id, name, values) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(values) },
});

/** A message's calls, without their ids and with their arguments parsed. */
export const callsOf = (message) =>
  (message.tool_calls ?? []).map(({ function: { name, arguments: text } }) => [name, JSON.parse(text)]);

/** The first of `ends` is the EOS token. */
export function templateTokenizer(folder, { template, ends, tokens = [], responseTemplate = undefined }) {
  const words = [...new Set([...ends, "<s>", ...tokens])];
  writeByteTokenizer(folder, words);
  const write = (name, value) => writeFileSync(join(folder, name), JSON.stringify(value));
  write("tokenizer_config.json", {
    tokenizer_class: "PreTrainedTokenizerFast",
    bos_token: "<s>",
    eos_token: ends[0],
    chat_template: template,
    response_template: responseTemplate,
  });
  write("generation_config.json", { eos_token_id: ends.map((end) => 262 + words.indexOf(end)) });
  return loadTokenizer(folder);
}
