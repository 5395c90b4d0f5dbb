// Tool conversations under models' real chat templates, against transformers.
import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { createPrompter } from "../../src/text/prompt.js";
import { scratch } from "../support/cli.js";
import {
  assistant,
  call,
  callsOf,
  result,
  templateTokenizer,
  tools,
  user,
} from "../support/tool-conversations.js";

const peer = (names, input = "") =>
  JSON.parse(
    execFileSync(peerPython(), [packagePath("peers/tool_templates.py"), ...names], {
      input,
      encoding: "utf8",
      maxBuffer: 1e8,
    }),
  );

const qwen = {
  ends: ["<|im_end|>"],
  tokens: ["<|im_start|>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"],
};
const llama = { ends: ["<|eot_id|>", "<|eom_id|>"], tokens: ["<|start_header_id|>", "<|end_header_id|>"] };
const gemma = {
  ends: ["<turn|>", "<|tool_response>"],
  tokens: [
    "<|turn>",
    "<|tool_call>",
    "<tool_call|>",
    "<tool_response|>",
    '<|"|>',
    "<|channel>",
    "<channel|>",
  ],
};
const lfm = { ends: ["<|im_end|>"], tokens: ["<|im_start|>", "<|tool_call_start|>", "<|tool_call_end|>"] };
const mistral = {
  ends: ["</s>"],
  tokens: ["[INST]", "[/INST]", "[TOOL_CALLS]", "[ARGS]", "[THINK]", "[/THINK]"],
};

// Each name is a template, then the response template that TRL parses it with.
const families = [
  { name: "qwen2_5:qwen3", format: "hermes", ...qwen },
  { name: "qwen3:qwen3", format: "hermes", reasons: true, ...qwen },
  { name: "qwen3_5_think:qwen3_5", format: "qwen-xml", reasons: true, ...qwen },
  { name: "qwen3_5_nothink:qwen3_5", format: "qwen-xml", forks: true, ...qwen },
  { name: "qwen3_coder:qwen3_5", format: "qwen-xml", ...qwen },
  { name: "llama3_1:llama3", format: "llama3", oneCall: true, ...llama },
  { name: "gemma4:gemma4", format: "gemma4", reasons: true, ...gemma },
  { name: "lfm2_2_5_v2:lfm2_2_5", format: "lfm2", reasons: true, ...lfm },
  { name: "lfm2_2_5:lfm2_2_5", format: "lfm2", ...lfm },
  {
    name: "laguna:laguna",
    format: "response-template",
    ends: ["</assistant>"],
    tokens: ["<tool_call>", "</tool_call>"],
  },
  { name: "mistral_medium_3_5", format: "mistral", ...mistral },
];
const others = [
  { name: "lfm2", format: "lfm2", ...lfm },
  { name: "smollm2", format: "prompted", ends: ["<|im_end|>"], tokens: ["<|im_start|>"] },
  { name: "gemma3", format: "prompted", ends: ["<end_of_turn>"], tokens: ["<start_of_turn>"] },
  { name: "gemma", format: "prompted", ends: ["<end_of_turn>"], tokens: ["<start_of_turn>"], noSystem: true },
  {
    name: "olmo3_instruct",
    format: "prompted",
    ends: ["<|endoftext|>", "<|im_end|>"],
    tokens: ["<|im_start|>"],
  },
];

function conversationFor({ reasons, oneCall, noSystem }) {
  const thought = (text) => (reasons ? { reasoning_content: text } : {});
  const search = call("call00001", "find_books", {
    title: "1984",
    year: 1949,
    lent: false,
    shelves: ["a", "b"],
  });
  const calls = oneCall ? [search] : [search, call("call00002", "today", {})];
  return [
    ...(noSystem ? [] : [{ role: "system", content: "Be brief." }]),
    user("Is 1984 in?"),
    assistant("", { tool_calls: calls, ...thought("Look first.") }),
    ...calls.map(({ id }) => result(id, `RESULT of ${id}`)),
    assistant("", {
      tool_calls: [call("call00003", "find_books", { title: "true" })],
      ...thought("Once more."),
    }),
    result("call00003", "RESULT again"),
    assistant("It is in.", thought("Found it.")),
    user("Thanks"),
    assistant("Welcome.", thought("Polite.")),
  ];
}

const all = [...families, ...others];
const cases = peer(all.map(({ name }) => name)).map(({ template, responseTemplate }, index) => {
  const folder = scratch();
  const tokenizer = templateTokenizer(folder, { ...all[index], template, responseTemplate });
  const prompter = createPrompter(tokenizer, {});
  const messages = conversationFor(all[index]);
  const turns = [...messages.keys()].filter((turn) => messages[turn].role === "assistant");
  const prompts = turns.map((turn) => prompter.nextPrompt(messages.slice(0, turn), tools).ids);
  // Each reply as SFT would teach it.
  const replies = turns.map((turn, each) =>
    prompter.conversation(messages.slice(0, turn + 1), tools).ids.slice(prompts[each].length),
  );
  // OLMo ends its last turn with another token than the rest.
  const spell = (ids) =>
    ids
      .map((id) => (id < 256 ? String.fromCharCode(id) : tokenizer.tokenOf(id)))
      .join("")
      .replaceAll("<|endoftext|>", "<|im_end|>");
  return {
    ...all[index],
    folder,
    responseTemplate,
    tokenizer,
    prompter,
    messages,
    turns,
    prompts,
    replies,
    spell,
  };
});
const expected = peer(
  [],
  JSON.stringify(
    cases.slice(0, families.length).map(({ folder, messages, replies, responseTemplate }) => ({
      folder,
      messages,
      tools,
      replies,
      responseTemplate,
    })),
  ),
);

describe.each(cases.map((each, index) => ({ ...each, peer: expected[index] })))("$name", (family) => {
  const { prompter, messages, turns, prompts, replies, spell, peer } = family;
  const parsed = replies.map((ids, each) => prompter.parseReply(ids, { promptIds: prompts[each], tools }));

  test("every prompt is transformers' own, and every reply parses back", () => {
    expect(prompter.dialect.name).toBe(family.format);
    if (peer) expect(prompts.map(spell)).toEqual(peer.prompts.map(spell));
    if (peer) expect(prompts).toEqual(peer.prompts);
    for (const [each, { message, malformed }] of parsed.entries()) {
      const written = messages[turns[each]];
      expect([message.content, callsOf(message), message.reasoning_content || undefined, malformed]).toEqual([
        written.content,
        callsOf(written),
        written.reasoning_content,
        [],
      ]);
      const theirs = peer?.parsed[each];
      if (!theirs) continue;
      expect(message.content).toBe(theirs.content ?? "");
      expect(message.reasoning_content ?? "").toBe(theirs.reasoning_content ?? theirs.thinking ?? "");
      expect(callsOf(message)).toEqual(
        (theirs.tool_calls ?? []).map((made) => [made.function.name, made.function.arguments]),
      );
    }
  });

  test("sampled replies give the template's prompts, which fork only where it drops reasoning", () => {
    const history = [];
    const next = [];
    for (const message of messages) {
      if (message.role !== "assistant") {
        history.push(message);
        continue;
      }
      const prompt = prompter.nextPrompt(history, tools);
      const sampled = { promptIds: prompt.ids, tokenIds: replies[next.length] };
      // OpenAI's clients drop the reasoning.
      history.push({ ...message, reasoning_content: undefined, sampled });
      next.push(prompt);
    }
    expect(next.map(({ ids }) => spell(ids))).toEqual(prompts.map(spell));
    const forks = next.slice(1).map(({ ids }, turn) => {
      const earlier = [...next[turn].ids, ...replies[turn]];
      return earlier.some((id, place) => ids[place] !== id);
    });
    expect(forks).toEqual([false, false, family.forks ?? Boolean(family.reasons)]);
  });

  test("training covers each reply and nothing else", () => {
    const upToAnswer = messages.slice(0, -2);
    const { ids, trained } = prompter.conversation(upToAnswer, tools);
    expect(spell(ids.filter((_, position) => trained[position]))).toBe(spell(replies.slice(0, 3).flat()));
    const whole = prompter.conversation(messages, tools);
    const text = spell(whole.ids.filter((_, position) => whole.trained[position]));
    expect(text).toMatch(/find_books.*find_books.*It is in.*Welcome/s);
    expect(text).not.toMatch(/RESULT|Thanks|(?<!\/)assistant|model/);
  });
});
