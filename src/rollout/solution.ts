// A written solution as a model reads it. Training a scorer and using one share this, so that both read the
// head at the same tokens.
import type { Row } from "../data/types.js";
import type { Sequence } from "../model/packing.js";
import type { TextFormat } from "../text/prompt.js";

export function encodeSolution({ prompter }: TextFormat, row: Row, text: string): Sequence {
  return { prompt: prompter.prompt(row).ids, completion: prompter.completionIds(row, text) };
}

/** For each offset in `text`, the completion's token that holds the last character before it. */
export function tokensEndingAt(
  { tokenizer }: TextFormat,
  { completion }: Sequence,
  text: string,
  offsets: number[],
): number[] {
  const spans = tokenizer.offsets(completion);
  // The chat template may have added to the text's start, or taken from it, so count from the end.
  const shift = tokenizer.decode(completion).length - text.length;
  return offsets.map((offset) =>
    Math.max(
      0,
      spans.findIndex(([, end]) => end >= offset + shift),
    ),
  );
}
