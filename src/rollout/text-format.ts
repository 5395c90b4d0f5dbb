import { InputError } from "../base/errors.js";
import { toJson } from "../base/json.js";
import { placeOf } from "../data/layout.js";
import type { Row } from "../data/types.js";
import { readArchitecture } from "../model/families/index.js";
import type { ModelFiles } from "../model/source.js";
import type { TextFormat } from "../text/prompt.js";
import { createPrompter } from "../text/prompt.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { stopStrings } from "../text/stop.js";
import { loadTokenizer } from "../text/tokenizer.js";

export function loadTextFormat(
  { folder, tokenizerFolder }: ModelFiles,
  settings: PromptSettings,
): TextFormat {
  const tokenizer = loadTokenizer(tokenizerFolder);
  const { maxPositions } = readArchitecture(folder);
  return {
    tokenizer,
    prompter: createPrompter(tokenizer, settings),
    stop: stopStrings(settings.stop),
    maxPositions,
  };
}

/** A token is at least a byte, so most rows need no tokenising to be checked. The margin is for the chat template. */
export function mayOverflow({ maxPositions }: TextFormat, content: unknown): boolean {
  return Buffer.byteLength(toJson(content)) + 256 >= maxPositions;
}

/** Refuses a row whose prompt leaves the model no room to answer. */
export function checkPromptLengths(textFormat: TextFormat, rows: readonly Row[]): void {
  const { prompter, maxPositions } = textFormat;
  for (const row of rows) {
    if (!mayOverflow(textFormat, prompter.messages(row))) continue;
    const { length } = prompter.prompt(row).ids;
    if (length < maxPositions) continue;
    throw new InputError(
      `${placeOf(row) ?? "a row"}: the prompt takes ${length} tokens, and this model reads at most ${maxPositions}. ` +
        "Shorten or remove the row.",
    );
  }
}
