// A chat template with the run's prompt settings inside it. Other tools know nothing of those settings, but they
// all render the model's Jinja, so a bare question becomes the prompt that the model was trained on.

import type { Message } from "../data/types.js";
import { compileChatTemplate, contentMarker } from "../text/chat-template.js";
import { dialectOf } from "../text/dialect.js";
import { messagesOf, type PromptSettings } from "../text/prompt-settings.js";
import { fillTemplate, placeholdersOf } from "../text/prompt-template.js";
import { ownTemplateMarker } from "../text/tokenizer-files.js";
import { literal } from "./jinja-literal.js";
import { addedTokenText, type ExportSource } from "./source.js";
import { toolStatements } from "./tool-template.js";

/** The examples as turns, each already through `promptTemplate`. */
export function exampleTurns({ examples, promptTemplate }: PromptSettings): Message[] {
  const columns = Object.fromEntries(placeholdersOf(promptTemplate ?? "").map((name) => [name, ""]));
  return messagesOf({ ...columns, prompt: "" }, { examples, promptTemplate }).slice(0, -1);
}

/**
 * The text around each place where the user's message goes. A template that reads several columns can't be
 * filled from one message, so it is left to the caller.
 */
export function textAroundQuestion({ promptTemplate }: PromptSettings): string[] {
  const [only, ...others] = placeholdersOf(promptTemplate ?? "");
  if (promptTemplate === undefined || only === undefined || others.length > 0) return ["", ""];
  return fillTemplate(promptTemplate, { [only]: contentMarker }, () => "a message").split(contentMarker);
}

function fillQuestion(around: string[]): string[] {
  if (around.join("") === "" && around.length === 2) return [];
  const filled = around.map(literal).join(" + turn['content'] + ");
  const [first, last] = [around[0], around.at(-1)].map(literal);
  const recognisable = `${around[0]}${around.at(-1)}`.trim() !== "";
  const unfilled = ` and not (turn['content'].startswith(${first}) and turn['content'].endswith(${last}))`;
  return [
    "set trained = namespace(last=-1, turns=[])",
    "for turn in messages",
    "if turn['role'] == 'user'",
    "set trained.last = loop.index0",
    "endif",
    "endfor",
    "for turn in messages",
    `if loop.index0 == trained.last and turn['content'] is string${recognisable ? unfilled : ""}`,
    `set trained.turns = trained.turns + [{ 'role': 'user', 'content': ${filled} }]`,
    "else",
    "set trained.turns = trained.turns + [turn]",
    "endif",
    "endfor",
    "set messages = trained.turns",
  ];
}

function addSystem(system: string | undefined): string[] {
  if (system === undefined) return [];
  return [
    "if not messages or messages[0]['role'] != 'system'",
    `set messages = ${literal([{ role: "system", content: system }])} + messages`,
    "endif",
  ];
}

function addExamples(turns: Message[]): string[] {
  if (turns.length === 0) return [];
  const present = turns.map(
    ({ content }, index) => `messages[opening + ${index}]['content'] == ${literal(content)}`,
  );
  return [
    "set opening = 1 if messages and messages[0]['role'] == 'system' else 0",
    `if not (messages | length > opening + ${turns.length} and ${present.slice(0, 2).join(" and ")})`,
    `set messages = messages[:opening] + ${literal(turns)} + messages[opening:]`,
    "endif",
  ];
}

/** llama.cpp gives these values of its own, where training gave none. */
const injectedVariables = ["date_string", "datetime", "enable_thinking"];

function setVariables(chatTemplate: PromptSettings["chatTemplate"], template: string): string[] {
  const variables = typeof chatTemplate === "object" ? chatTemplate : {};
  const unset = injectedVariables.filter((name) => template.includes(name) && !(name in variables));
  const set = Object.entries(variables).filter(([name]) => /^[A-Za-z_]\w*$/.test(name));
  return [
    ...unset.map((name) => `set ${name} = unset_in_training`),
    ...set.map(([name, value]) => `set ${name} = ${literal(value)}`),
  ];
}

/** How turns are joined for a model that has no chat template: see `plainFormat` in text/turn-format.ts. */
const plainText = [
  "set plain = namespace(text='')",
  "for turn in messages",
  "if plain.text == ''",
  "set gap = ''",
  "elif turn['role'] != 'assistant'",
  String.raw`set gap = '\n\n'`,
  "elif plain.text.rstrip() != plain.text or turn['content'].lstrip() != turn['content']",
  "set gap = ''",
  "else",
  String.raw`set gap = ' ' if plain.text.endswith(':') or plain.text.endswith('=') else '\n'`,
  "endif",
  "set plain.text = plain.text + gap + turn['content']",
  "endfor",
];

/** Training prints one fixed date wherever a template asks for today's. */
function withFixedDate(template: string): string {
  return template.replace(/\bstrftime_now\(\s*(?:'[^']*'|"[^"]*")\s*\)/g, (call) =>
    literal(compileChatTemplate(`{{ ${call} }}`, {})([], { generationPrompt: false })),
  );
}

/** Messages that already hold the examples or the filled `promptTemplate` don't get them twice. */
export function chatTemplateOf(source: ExportSource): string {
  const { prompt, description, tokenizer } = source;
  const own = prompt.chatTemplate === false ? undefined : description.chatTemplate;
  const statements = [
    ...setVariables(prompt.chatTemplate, own ?? ""),
    ...fillQuestion(textAroundQuestion(prompt)),
    ...addSystem(prompt.system),
    ...addExamples(exampleTurns(prompt)),
    ...toolStatements(dialectOf(tokenizer, prompt)),
    ...(own === undefined ? plainText : []),
  ];
  const prelude = statements.map((statement) => `{%- ${statement} %}\n`).join("");
  if (own !== undefined) return prelude + ownTemplateMarker + withFixedDate(own);
  return `${prelude}{{- ${literal(addedTokenText(source, tokenizer.bosIds))} + plain.text }}${ownTemplateMarker}`;
}
