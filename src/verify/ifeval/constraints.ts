import { z } from "zod";
import { InputError, parseInput } from "../../base/errors.js";
import { escapeRegExp } from "../../base/regexp.js";
import { isInLanguage, LANGUAGES } from "./language.js";
import {
  count,
  countCapitalWords,
  countSentences,
  countWords,
  isLowerCase,
  isUpperCase,
  trimCharacters,
  WORD_CHARACTER,
} from "./text.js";

export type Constraint = (text: string) => boolean;
export type ConstraintMaker = (id: string, kwargs: unknown) => Constraint;

export const amount = z
  .union([z.number(), z.bigint(), z.string().min(1)])
  .transform(Number)
  .pipe(z.int().min(0));
export const phrase = z.string().trim().min(1);
const relation = z.enum(["less than", "at least", "at most", "more than", "exactly"]);

function compare(found: number, how: z.output<typeof relation>, wanted: number): boolean {
  if (found === wanted) return how === "at least" || how === "at most" || how === "exactly";
  return (found < wanted ? ["less than", "at most"] : ["at least", "more than"]).includes(how);
}

/** Keys that the constraint doesn't use are ignored: Parquet gives every row every key, as null. */
export function rule<Shape extends z.ZodRawShape>(
  shape: Shape,
  holds: (text: string, kwargs: z.output<z.ZodObject<Shape>>) => boolean,
): ConstraintMaker {
  const schema = z.object(shape);
  return (id, kwargs) => {
    const parsed = parseInput(schema, kwargs, `kwargs of ${id}`);
    return (text) => holds(text, parsed);
  };
}

function occurrences(text: string, part: string): number {
  return text.toLowerCase().split(part.toLowerCase()).length - 1;
}

/** The parts between dividers, or none if two dividers have nothing between them. */
export function divided(text: string, divider: string): string[] {
  const parts = text.split(divider).map((part) => part.trim());
  return parts.slice(1, -1).includes("") ? [] : parts.filter(Boolean);
}

function countHighlights(text: string): number {
  const spans = [/\*[^\n*]*\*/g, /\*\*[^\n*]*\*\*/g].flatMap((pattern) => text.match(pattern) ?? []);
  return spans.filter((span) => /[^\s*]/.test(span)).length;
}

function hasTitle(line: string): boolean {
  const start = line.indexOf("<<");
  return start >= 0 && /[^\s<>]/.test(line.slice(start, Math.max(start, line.lastIndexOf(">>"))));
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text.trim().replace(/^```(?:json)?|```$/gi, ""));
    return true;
  } catch {
    return false;
  }
}

function hasPostscript(text: string, marker: string): boolean {
  // "P. S." is as good as "P.S.".
  return new RegExp(escapeRegExp(marker).replace(/\\\.(?!$)/g, "\\.\\s?"), "i").test(text);
}

function firstWord(paragraph: string): string {
  return /^['"]*([^\s.,?!'"]*)/.exec(paragraph.trim())?.[1]?.toLowerCase() ?? "";
}

const RULES: Record<string, ConstraintMaker> = {
  "keywords:existence": rule({ keywords: z.array(phrase).min(1) }, (text, { keywords }) =>
    keywords.every((keyword) => occurrences(text, keyword) > 0),
  ),
  "keywords:frequency": rule({ keyword: phrase, frequency: amount, relation }, (text, kwargs) =>
    compare(occurrences(text, kwargs.keyword), kwargs.relation, kwargs.frequency),
  ),
  "keywords:forbidden_words": rule({ forbidden_words: z.array(phrase).min(1) }, (text, kwargs) => {
    const words = kwargs.forbidden_words.map(escapeRegExp).join("|");
    return !new RegExp(`(?<!${WORD_CHARACTER})(?:${words})(?!${WORD_CHARACTER})`, "iu").test(text);
  }),
  "keywords:letter_frequency": rule(
    { letter: phrase, let_frequency: amount, let_relation: relation },
    (text, kwargs) => compare(occurrences(text, kwargs.letter), kwargs.let_relation, kwargs.let_frequency),
  ),
  "language:response_language": rule({ language: z.enum(Object.keys(LANGUAGES)) }, (text, { language }) =>
    isInLanguage(text, language),
  ),
  "length_constraints:number_sentences": rule({ num_sentences: amount, relation }, (text, kwargs) =>
    compare(countSentences(text), kwargs.relation, kwargs.num_sentences),
  ),
  "length_constraints:number_paragraphs": rule(
    { num_paragraphs: amount },
    (text, kwargs) => divided(text, "***").length === kwargs.num_paragraphs,
  ),
  "length_constraints:number_words": rule({ num_words: amount, relation }, (text, kwargs) =>
    compare(countWords(text), kwargs.relation, kwargs.num_words),
  ),
  "length_constraints:nth_paragraph_first_word": rule(
    { num_paragraphs: amount, nth_paragraph: amount, first_word: phrase },
    (text, kwargs) => {
      const paragraphs = text.split(/\r?\n\r?\n/).filter((paragraph) => paragraph.trim());
      const word = firstWord(paragraphs[kwargs.nth_paragraph - 1] ?? "");
      return paragraphs.length === kwargs.num_paragraphs && word === kwargs.first_word.toLowerCase();
    },
  ),
  "detectable_content:number_placeholders": rule(
    { num_placeholders: amount },
    (text, kwargs) => count(text, /\[[^[\]\n]*\]/g) >= kwargs.num_placeholders,
  ),
  "detectable_content:postscript": rule({ postscript_marker: phrase }, (text, kwargs) =>
    hasPostscript(text, kwargs.postscript_marker),
  ),
  "detectable_format:number_bullet_lists": rule(
    { num_bullets: amount },
    (text, kwargs) => count(text, /^[ \t]*(?:\*[^*]|-)/gm) === kwargs.num_bullets,
  ),
  "detectable_format:constrained_response": rule({}, (text) => /My answer is (?:yes|no|maybe)\./.test(text)),
  "detectable_format:number_highlighted_sections": rule(
    { num_highlights: amount },
    (text, kwargs) => countHighlights(text) >= kwargs.num_highlights,
  ),
  "detectable_format:multiple_sections": rule(
    { section_spliter: phrase, num_sections: amount },
    (text, kwargs) =>
      count(text, new RegExp(`${escapeRegExp(kwargs.section_spliter)}\\s?\\d`, "g")) >= kwargs.num_sections,
  ),
  "detectable_format:json_format": rule({}, isJson),
  "detectable_format:title": rule({}, (text) => text.split("\n").some(hasTitle)),
  "combination:two_responses": rule({}, (text) => {
    const parts = divided(text, "******");
    return parts.length === 2 && parts[0] !== parts[1];
  }),
  "combination:repeat_prompt": rule({ prompt_to_repeat: phrase }, (text, kwargs) =>
    text.trim().toLowerCase().startsWith(kwargs.prompt_to_repeat.toLowerCase()),
  ),
  "startend:end_checker": rule({ end_phrase: phrase }, (text, kwargs) =>
    trimCharacters(text.trim(), '"').toLowerCase().endsWith(kwargs.end_phrase.toLowerCase()),
  ),
  "startend:quotation": rule({}, (text) => /^".*"$/s.test(text.trim())),
  "change_case:capital_word_frequency": rule(
    { capital_frequency: amount, capital_relation: relation },
    (text, kwargs) => compare(countCapitalWords(text), kwargs.capital_relation, kwargs.capital_frequency),
  ),
  "change_case:english_capital": rule({}, (text) => isUpperCase(text) && isInLanguage(text, "en")),
  "change_case:english_lowercase": rule({}, (text) => isLowerCase(text) && isInLanguage(text, "en")),
  "punctuation:no_comma": rule({}, (text) => !text.includes(",")),
};

/** Throws an InputError for an unknown instruction or unusable arguments. */
export function makeConstraint(id: string, kwargs: unknown): Constraint {
  const make = Object.hasOwn(RULES, id) ? RULES[id] : undefined;
  if (!make) throw new InputError(`${JSON.stringify(id)} is not one of IFEval's 25 instructions`);
  return make(id, kwargs);
}
