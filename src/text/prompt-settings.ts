// The user's prompt settings, and the turns that they make of a row. None of this needs a tokenizer.

import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { withoutUndefined } from "../base/objects.js";
import { withContext } from "../data/context.js";
import { asTurns } from "../data/messages.js";
import type { Message, Row } from "../data/types.js";
import { fillWithOptions, withOptions } from "./options.js";
import { columnOf, fillTemplate, placeholdersOf } from "./prompt-template.js";

const stopString = z.string().min(1, "a stop string can't be empty");

/** Fields to spread into a config's schema. */
export const promptSettingsShape = {
  system: z.string().optional().describe("The system message, for rows that bring none of their own."),
  examples: z
    .array(z.looseObject({ prompt: z.string(), answer: z.union([z.string(), z.number()]) }))
    .optional()
    .describe("Worked examples, shown as turns before each prompt."),
  promptTemplate: z
    .string()
    .refine(
      (template) => placeholdersOf(template).length > 0,
      "has no placeholder such as {prompt}, so every row would get the same text",
    )
    .optional()
    .describe("The user's turn, with {column} or {{column}} filled from the row."),
  chatTemplate: z
    .union([z.boolean(), z.record(z.string(), z.json())])
    .optional()
    .describe("Variables for the model's chat template, such as enable_thinking, or false for plain text."),
  stop: z
    .union([z.array(stopString), stopString])
    .optional()
    .describe("Strings that end a completion. They are cut from its text."),
};

export type PromptSettings = z.output<z.ZodObject<typeof promptSettingsShape>>;

type Example = NonNullable<PromptSettings["examples"]>[number];

/** An example goes through the template as a row would. Lacking the columns for that, it stands as written. */
function exampleQuestion(example: Example, template: string | undefined): string {
  if (template === undefined) return example.prompt;
  const [only = "", ...others] = placeholdersOf(template);
  const columns = others.length === 0 ? { [only]: example.prompt, ...example } : example;
  const complete = [only, ...others].every((name) => columnOf(columns, name) !== undefined);
  return complete ? fillTemplate(template, columns, () => "an example") : example.prompt;
}

/** The template rewrites the last user turn, whose text is its `{prompt}`. */
function ownTurns(row: Row, template: string | undefined, rowName: () => string): Message[] {
  const turns = asTurns(row.prompt);
  const last = turns.findLastIndex(({ role }) => role === "user");
  if (last < 0 && template !== undefined)
    throw new InputError(`promptTemplate rewrites the user's turn, and ${rowName()} has none`);
  const userText = (question: string): string =>
    template === undefined
      ? withOptions(row, question)
      : fillWithOptions(template, { ...row, prompt: question }, rowName);
  const written = turns.map((turn, index) =>
    index === last ? { ...turn, content: userText(turn.content) } : turn,
  );
  return withContext(row, written, template);
}

export function withSystem(turns: readonly Message[], { system }: PromptSettings): Message[] {
  return system === undefined || turns[0]?.role === "system"
    ? [...turns]
    : [{ role: "system", content: system }, ...turns];
}

/** The system message, the examples, then the row's own turns. */
export function messagesOf(row: Row, settings: PromptSettings): Message[] {
  const rowName = (): string => `the row with prompt ${JSON.stringify(row.prompt ?? "").slice(0, 60)}`;
  const turns = withSystem(ownTurns(row, settings.promptTemplate, rowName), settings);
  const examples = (settings.examples ?? []).flatMap((example) => [
    { role: "user", content: exampleQuestion(example, settings.promptTemplate) },
    { role: "assistant", content: String(example.answer) },
  ]);
  return turns.toSpliced(turns[0]?.role === "system" ? 1 : 0, 0, ...examples);
}

/** Throws an InputError for the first row that the template can't be filled from. `source` names the rows. */
export function checkPromptTemplate(
  settings: PromptSettings,
  rows: readonly Row[],
  source = "the data",
): void {
  for (const [index, row] of rows.entries()) {
    ownTurns(row, settings.promptTemplate, () => `row ${index + 1} of ${source}`);
  }
}

export const promptSettingsSchema = z.object(promptSettingsShape);

/** The prompt settings that are set in `config`, and no other key. */
export function promptSettingsOf(config: object): PromptSettings {
  const settings = parseInput(promptSettingsSchema, config, "prompt settings");
  return withoutUndefined(settings);
}
