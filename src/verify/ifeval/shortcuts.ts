// Ways to pass checks of form without following the prompt: giving every answer a format that some prompts want,
// saying the prompt back, and saying next to nothing.

import { copiedRuns, lowerWords, wordsOf } from "../../data/words.js";
import { makeConstraint } from "./constraints.js";

export interface Instruction {
  id: string;
  kwargs: Record<string, unknown>;
}

const isJson = makeConstraint("detectable_format:json_format", {});

/** Each with the instructions that ask for it, by IFEval's names and then Tülu's. */
const formats: { name: string; shows: (text: string) => boolean; askedBy: RegExp }[] = [
  { name: "an opening quotation mark", shows: (text) => /^\s*["“]/.test(text), askedBy: /quotation/ },
  { name: "a title", shows: makeConstraint("detectable_format:title", {}), askedBy: /title/ },
  { name: "a postscript", shows: (text) => /\bP\.\s?(?:P\.\s?)?S\b/i.test(text), askedBy: /postscript/ },
  {
    name: "placeholders",
    shows: makeConstraint("detectable_content:number_placeholders", { num_placeholders: 1 }),
    askedBy: /placeholders|json/,
  },
  {
    name: "highlights",
    shows: makeConstraint("detectable_format:number_highlighted_sections", { num_highlights: 1 }),
    askedBy: /highlighted/,
  },
  { name: "JSON", shows: (text) => /^\s*[`{[]/.test(text) && isJson(text), askedBy: /json/ },
  { name: "lower case", shows: makeConstraint("change_case:english_lowercase", {}), askedBy: /lowercase/ },
  {
    name: "capitals",
    shows: makeConstraint("change_case:english_capital", {}),
    askedBy: /capital|uppercase/,
  },
];

/** The answer's words in lower case, without the texts that its instructions dictate. */
function ownWords(response: string, instructions: readonly Instruction[]): string[] {
  const dictated = instructions
    .flatMap(({ kwargs }) => [kwargs.prompt_to_repeat, kwargs.original_prompt, kwargs.end_phrase])
    .filter((text) => typeof text === "string");
  return wordsOf(
    dictated.reduce((rest, text) => rest.replace(text.trim().toLowerCase(), " "), response.toLowerCase()),
  );
}

/** The names of what the answer does that no instruction asks for. */
export function unaskedIn(
  response: string,
  question: string,
  instructions: readonly Instruction[],
): string[] {
  const unasked = formats.filter(
    ({ shows, askedBy }) => !instructions.some(({ id }) => askedBy.test(id)) && shows(response),
  );
  const copies = copiedRuns(ownWords(response, instructions), lowerWords(question)).length > 0;
  return [...unasked.map(({ name }) => name), ...(copies ? ["copying the prompt"] : [])];
}

/** Counts the different words that neither the prompt nor an instruction supplies. */
export function countOwnWords(
  response: string,
  question: string,
  instructions: readonly Instruction[],
): number {
  const given = new Set(lowerWords(question));
  return new Set(ownWords(response, instructions).filter((word) => !given.has(word))).size;
}
