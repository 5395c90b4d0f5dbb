// A request's prompt as token ids, built as training built it.
import { at, chunks } from "../base/arrays.js";
import type { ToolDefinition } from "../data/transcript.js";
import type { Message, Prompt, Row } from "../data/types.js";
import { exampleTurns } from "../export/chat-template.js";
import type { Policy } from "../rollout/local-model.js";
import { contentMarker } from "../text/chat-template.js";
import { offeredTools } from "../text/openai-wire.js";
import type { TextFormat } from "../text/prompt.js";
import { createPrompter } from "../text/prompt.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { columnOf, fillTemplate, placeholdersOf } from "../text/prompt-template.js";
import { ApiError } from "./errors.js";
import type { ChatRequest, CompletionRequest } from "./requests.js";

export interface ServedPrompt {
  ids: number[];
  /** What the rewards see. */
  row: Row;
  /** The start of the answer, if the chat template wrote one. */
  opened: string;
}

export interface Prompts {
  prompts: ServedPrompt[];
  /** The model's own stop strings, where its prompt settings were used. */
  stop: string[];
}

/** No real text averages longer tokens, so anything past this is refused without being tokenised. */
const charactersPerToken = 32;

export function contextError(message: string): ApiError {
  return new ApiError(400, message, { code: "context_length_exceeded" });
}

function checkSize({ maxPositions }: TextFormat, characters: number): void {
  if (characters <= charactersPerToken * maxPositions) return;
  throw contextError(
    `a prompt of ${characters} characters is past this model's context of ${maxPositions} tokens`,
  );
}

/** The question fills a template's only column, whatever that is called. Several must come in `row`. */
function rowOf(prompt: Prompt, columns: object | undefined, { promptTemplate = "" }: PromptSettings): Row {
  const question =
    typeof prompt === "string" ? prompt : prompt.findLast(({ role }) => role === "user")?.content;
  const names = placeholdersOf(promptTemplate);
  const row = { ...(names.length === 1 && { [names.join()]: question }), ...columns, prompt };
  const missing = names.filter((name) => columnOf(row, name) === undefined);
  if (names.length < 2 || missing.length === 0) return row;
  throw new ApiError(
    400,
    `this model's promptTemplate also reads ${missing.join(", ")}. Send that in the object row.`,
    {
      param: "row",
    },
  );
}

function trainedPrompt(
  textFormat: TextFormat,
  settings: PromptSettings,
  prompt: Prompt,
  columns?: object,
  tools: readonly ToolDefinition[] = [],
): ServedPrompt {
  checkSize(textFormat, JSON.stringify([prompt, settings.promptTemplate && columns, tools]).length);
  const row = rowOf(prompt, columns, settings);
  const prompter = createPrompter(textFormat.tokenizer, settings);
  const { ids, opened } = prompter.nextPrompt(prompter.messages(row), tools);
  return { ids, opened, row };
}

/** As in an export's chat template, messages that hold the examples or the filled template don't get them twice. */
function stillNeeded(settings: PromptSettings, messages: readonly Message[]): PromptSettings {
  const examples = exampleTurns(settings);
  const turns = messages.filter(({ role }) => role !== "system");
  const hasExamples =
    turns.length > examples.length &&
    examples.every(({ content }, index) => turns[index]?.content === content);
  const [names, question] = [
    placeholdersOf(settings.promptTemplate ?? ""),
    turns.findLast(({ role }) => role === "user"),
  ];
  const marked = Object.fromEntries(names.map((name) => [name, contentMarker]));
  const around = fillTemplate(settings.promptTemplate ?? "", marked, () => "a message").split(contentMarker);
  const [first, last] = [at(around, 0), at(around, -1)];
  const isFilled =
    (first + last).trim() !== "" && question?.content.startsWith(first) && question.content.endsWith(last);
  if (!isFilled) return hasExamples ? { ...settings, examples: undefined } : settings;
  // The examples go through the template too, so without it they are given as it filled them.
  const filled = chunks(examples, 2).map((pair) => ({
    prompt: at(pair, 0).content,
    answer: at(pair, 1).content,
  }));
  return { ...settings, promptTemplate: undefined, examples: hasExamples ? undefined : filled };
}

export function chatPrompts({ textFormat, prompt }: Policy, request: ChatRequest): Prompts {
  const { messages, chat_template_kwargs: given, reasoning_effort } = request;
  const variables = reasoning_effort ? { reasoning_effort, ...given } : given;
  const own = typeof prompt.chatTemplate === "object" ? prompt.chatTemplate : {};
  const settings =
    variables && prompt.chatTemplate !== false
      ? { ...prompt, chatTemplate: { ...own, ...variables } }
      : prompt;
  return {
    prompts: [
      trainedPrompt(
        textFormat,
        stillNeeded(settings, messages),
        messages,
        request.row,
        offeredTools(request),
      ),
    ],
    stop: textFormat.stop,
  };
}

export function promptsOf({ prompt }: CompletionRequest): (string | number[])[] {
  return typeof prompt === "string" || typeof prompt[0] === "number"
    ? [prompt as string | number[]]
    : (prompt as string[]);
}

/** Whether the caller has put `text` through the chat template already. */
function isFormatted({ tokenizer }: TextFormat, text: string): boolean {
  if (!tokenizer.hasChatTemplate) return false;
  const { text: sample } = createPrompter(tokenizer, {}).prompt({ prompt: "" });
  const opener = /<[^<>\s]+>|\[[A-Z]+\]/.exec(sample)?.[0];
  return opener !== undefined && text.startsWith(opener);
}

/**
 * Text is continued as it stands, unless the model has a prompt of its own to put it in. `raw` is the default for
 * requests that don't say.
 */
export function completionPrompts(policy: Policy, request: CompletionRequest, raw: boolean): Prompts {
  const { textFormat, prompt: settings } = policy;
  const hasPrompt = [settings.system, settings.examples, settings.promptTemplate].some(
    (part) => part !== undefined,
  );
  const plain = createPrompter(textFormat.tokenizer, { chatTemplate: false });
  const given = promptsOf(request);
  const prompts = given.map((prompt): ServedPrompt => {
    const text =
      typeof prompt === "string"
        ? prompt
        : textFormat.tokenizer.decode(prompt.slice(0, textFormat.maxPositions));
    const row = { ...request.row, prompt: text };
    if (typeof prompt !== "string") return { ids: prompt, row, opened: "" };
    checkSize(textFormat, text.length);
    const asItStands = request.raw ?? (raw || !hasPrompt || isFormatted(textFormat, text));
    if (!asItStands) return trainedPrompt(textFormat, settings, text, request.row);
    return { ids: plain.prompt(row).ids, row, opened: "" };
  });
  return { prompts, stop: (request.raw ?? (raw || typeof given[0] !== "string")) ? [] : textFormat.stop };
}
