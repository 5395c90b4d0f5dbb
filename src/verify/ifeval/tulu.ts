// The same instructions as Tülu 3 words them. Its rows name a function, and hold every function's arguments.

import { z } from "zod";
import { InputError } from "../../base/errors.js";
import { mapValues } from "../../base/objects.js";
import { escapeRegExp } from "../../base/regexp.js";
import {
  amount,
  type Constraint,
  type ConstraintMaker,
  divided,
  makeConstraint,
  phrase,
  rule,
} from "./constraints.js";
import { count, countSentences, WORD_CHARACTER } from "./text.js";

/** IFEval's own instruction, with each of its arguments taken from the key that Tülu 3 keeps it under. */
function sameAs(id: string, keys: Record<string, string> = {}): ConstraintMaker {
  return (_, kwargs) =>
    makeConstraint(
      id,
      mapValues(keys, (key) => (kwargs as Record<string, unknown>)[key]),
    );
}

/** `slack` is how far from N still counts as "around" it. */
function quantified(countIn: (text: string) => number, slack: (wanted: number) => number): ConstraintMaker {
  return rule(
    { N: amount, quantifier: z.enum(["at least", "at most", "around"]) },
    (text, { N, quantifier }) => {
      const excess = countIn(text) - N;
      if (quantifier === "around") return Math.abs(excess) <= slack(N);
      return quantifier === "at least" ? excess >= 0 : excess <= 0;
    },
  );
}

function aTenth(wanted: number): number {
  return Math.max(1, Math.round(wanted / 10));
}

function wholeWord(word: string): RegExp {
  return new RegExp(`(?<!${WORD_CHARACTER})${escapeRegExp(word)}(?!${WORD_CHARACTER})`, "giu");
}

/** The response opens with an option, or holds only one. */
function picksOne(text: string, options: string[]): boolean {
  const places = options.map((option) => text.trim().search(wholeWord(option))).filter((place) => place >= 0);
  return places.length === 1 || (places.includes(0) && places.length < options.length);
}

const FUNCTIONS: Record<string, ConstraintMaker> = {
  verify_keywords: sameAs("keywords:existence", { keywords: "keyword_list" }),
  verify_keyword_frequency: rule(
    { word: phrase, N: amount },
    (text, { word, N }) => count(text, wholeWord(word)) === N,
  ),
  validate_forbidden_words: sameAs("keywords:forbidden_words", { forbidden_words: "forbidden_words" }),
  verify_letter_frequency: rule(
    { letter: phrase, N: amount },
    (text, { letter, N }) => text.split(letter).length === N + 1,
  ),
  validate_response_language: sameAs("language:response_language", { language: "language" }),
  verify_paragraph_count: rule({ N: amount }, (text, { N }) => divided(text, "* * *").length === N),
  validate_word_constraint: quantified((text) => count(text, /\S+/g), aTenth),
  verify_sentence_constraint: quantified(countSentences, () => 1),
  validate_paragraphs: sameAs("length_constraints:nth_paragraph_first_word", {
    num_paragraphs: "N",
    nth_paragraph: "i",
    first_word: "first_word",
  }),
  verify_postscript: sameAs("detectable_content:postscript", { postscript_marker: "postscript_marker" }),
  validate_placeholders: sameAs("detectable_content:number_placeholders", { num_placeholders: "N" }),
  verify_bullet_points: sameAs("detectable_format:number_bullet_lists", { num_bullets: "N" }),
  validate_title: sameAs("detectable_format:title"),
  validate_choice: rule({ options: z.array(phrase).min(1) }, (text, { options }) => picksOne(text, options)),
  validate_highlighted_sections: sameAs("detectable_format:number_highlighted_sections", {
    num_highlights: "N",
  }),
  validate_sections: rule({ section_splitter: phrase, N: amount }, (text, { section_splitter, N }) => {
    const heading = new RegExp(`${escapeRegExp(section_splitter)}\\s?(?:\\d|[A-Z]\\b|[IVX]+\\b)`, "g");
    return count(text, heading) === N;
  }),
  validate_json_format: sameAs("detectable_format:json_format"),
  validate_repeat_prompt: sameAs("combination:repeat_prompt", { prompt_to_repeat: "original_prompt" }),
  validate_two_responses: sameAs("combination:two_responses"),
  validate_uppercase: sameAs("change_case:english_capital"),
  validate_lowercase: sameAs("change_case:english_lowercase"),
  validate_frequency_capital_words: quantified((text) => count(text, /\b[A-Z]+\b/g), aTenth),
  validate_end: sameAs("startend:end_checker", { end_phrase: "end_phrase" }),
  validate_quotation: sameAs("startend:quotation"),
  validate_no_commas: sameAs("punctuation:no_comma"),
};

/** Throws an InputError for an unknown function or unusable arguments. */
export function makeTuluConstraint(name: string, kwargs: Record<string, unknown>): Constraint {
  const make = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name] : undefined;
  if (!make) throw new InputError(`the func_name ${JSON.stringify(name)} is not one of Tülu 3's 25`);
  return make(name, kwargs);
}
