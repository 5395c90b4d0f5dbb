import { join } from "node:path";
import { expect } from "vitest";
import { readJson } from "../../src/base/files.js";
import type { Message } from "../../src/data/types.js";
import { createPrompter } from "../../src/text/prompt.js";
import type { Tokenizer } from "../../src/text/tokenizer.js";

interface ChatCase {
  messages: Message[];
  options: Record<string, boolean>;
  text: string;
  ids: number[];
}

interface TextCases {
  texts: { text: string; ids: number[]; decoded: string }[];
  plain: { text: string; ids: number[] };
  chats: ChatCase[];
  conversations: ChatCase[];
}

/** Compares with the reference.json that peers/model_reference.py wrote into `folder`. */
export function expectTransformersTokens(tokenizer: Tokenizer, folder: string) {
  const { texts, plain, chats, conversations } = readJson(join(folder, "reference.json")) as TextCases;
  for (const { text, ids, decoded } of texts) {
    expect(tokenizer.encode(text), JSON.stringify(text)).toEqual(ids);
    const dropsTokens = ids.some((id) => tokenizer.decode([id, id]) === "");
    if (!dropsTokens) expect(tokenizer.decode(ids)).toBe(decoded);
  }
  expect(tokenizer.encode(plain.text, { special: true })).toEqual(plain.ids);
  expect(createPrompter(tokenizer, { chatTemplate: false }).prompt({ prompt: plain.text })).toMatchObject(
    plain,
  );
  expect(tokenizer.hasChatTemplate).toBe(chats.length > 0);
  for (const { messages, options, text, ids } of chats) {
    const prompter = createPrompter(tokenizer, { chatTemplate: options });
    expect(prompter.prompt({ prompt: messages })).toMatchObject({ text, ids });
  }
  for (const { messages, ids } of conversations) {
    const untilEndOfTurn = ids.slice(0, ids.lastIndexOf(tokenizer.endOfTurnId) + 1);
    expect(createPrompter(tokenizer, {}).conversation(messages).ids).toEqual(untilEndOfTurn);
  }
}
