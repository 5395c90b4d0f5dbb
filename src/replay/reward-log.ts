// Another trainer's log of rewards, in whatever layout: a line for each completion, each group or each step.

import { at, range } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { readEntries } from "../data/formats/file.js";
import type { Notes } from "../data/formats/types.js";
import { structured } from "../verify/cells.js";

type Fields = Record<string, unknown>;

export interface LoggedCompletion {
  step: unknown;
  /** Equal for the completions of one prompt in one step. */
  group: string;
  /** By column. Null where the reward did not apply. */
  scores: Record<string, number | null>;
}

export interface LogOptions {
  /** The columns that hold rewards. */
  terms?: readonly string[];
  /** The column that is equal within a group. */
  groupBy?: string;
  /** Or: this many completions in a row make a group. */
  groupSize?: number;
}

const stepColumns = ["step", "global_step", "training_step", "iteration", "iter", "batch", "batch_idx"];
/** Ids come before texts, since two groups of a step may share a prompt. */
const groupColumns = [
  "group",
  "group_id",
  "groupid",
  "group_idx",
  "group_index",
  "uid",
  "prompt_id",
  "prompt_idx",
  "prompt_index",
  "problem_id",
  "question_id",
  "example_id",
  "task_id",
  "prompt",
  "prompts",
  "input",
  "question",
  "problem",
];
const placeColumns = [...stepColumns, ...groupColumns];
const holder =
  /^(rewards?|scores?|terms|(reward|score)s?_?(terms|components|dict|breakdown|info|per_func))$/i;
const total = /^((total|final)_?)?(rewards?|scores?)$|^total$/i;
const bookkeeping = new RegExp(
  "(^|[_/])(ids?|idx|index|tokens|len|logps?|logprobs?|mask|time|timestamp|ms|seconds|std)$|advantage|" +
    "^(epoch|seed|rank|row|sample|rollout|generation|length|(completion|response|prompt|output)_length|kl|entropy|" +
    "loss|lr|temperature|level|difficulty|(is_)?truncated|answers?|gold|gts|ground_truth|target|label|expected|" +
    "pred|prediction|solution|completions?|responses?|outputs?)$",
  "i",
);

/** A column's name as the lists above have it, so that `Prompt ID` is `prompt_id`. */
function plain(name: string): string {
  return name
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
}

function isPlace(name: string): boolean {
  return placeColumns.includes(plain(name));
}

function mayBeReward(name: string): boolean {
  return !bookkeeping.test(plain(name)) && !isPlace(name);
}

/** The first of `wanted` that has a value. */
function columnOf(fields: Fields, wanted: readonly string[]): string | undefined {
  const held = Object.keys(fields).filter((name) => fields[name] != null && fields[name] !== "");
  const names = held.map(plain);
  return held[wanted.map((name) => names.indexOf(plain(name))).find((index) => index >= 0) ?? -1];
}

/** A spreadsheet may write 0,5 or 50%. `1,234` could be either of two numbers, so it is none. */
function numberIn(cell: string): number {
  const [, digits = "", percent] = /^(.*?)\s*(%?)$/s.exec(cell.trim().replace("−", "-")) ?? [];
  if (digits === "" || /^[-+]?[1-9]\d{0,2},\d{3}$/.test(digits)) return Number.NaN;
  return Number(digits.replace(",", ".")) / (percent ? 100 : 1);
}

/** Undefined for what is no score. A table's cells arrive as text. */
function scoreIn(value: unknown): number | null | undefined {
  if (isRecord(value)) return "score" in value ? scoreIn(value.score) : undefined;
  if (value === null || Number.isNaN(value)) return null;
  if (Array.isArray(value) || value === undefined) return undefined;
  if (typeof value === "string" && /^\s*(nan|none|null|n\/?a|#n\/a|-)?\s*$/i.test(value)) return null;
  if (typeof value === "string" && /^\s*(true|false)\s*$/i.test(value)) return Number(/t/i.test(value));
  const score = typeof value === "string" ? numberIn(value) : Number(value);
  return Number.isFinite(score) ? score : undefined;
}

function isCompletionList(value: unknown): value is Fields[] {
  const isScored = (item: unknown): boolean =>
    isRecord(item) &&
    !("role" in item) &&
    Object.entries(item).some(([key, inner]) => holder.test(key) || typeof inner === "number");
  return Array.isArray(value) && value.length > 0 && value.every(isScored);
}

/** Lifts rewards that are held by name, as in `rewards: { a: 1, b: 0 }`, to columns. They are then the only terms. */
function lifted(fields: Fields): { fields: Fields; named: string[] } {
  const held = Object.entries(fields).find(([key, value]) => holder.test(key) && isRecord(value));
  if (!held) return { fields, named: [] };
  const { [held[0]]: _, ...rest } = fields;
  return { fields: { ...rest, ...(held[1] as Fields) }, named: Object.keys(held[1] as Fields) };
}

/** The completions of one line. `several` is false if the line is itself one completion. */
function unpack(line: Fields, place: string): { completions: Fields[]; named: string[]; several: boolean } {
  const { fields, named } = lifted(line);
  const lists = Object.entries(fields).filter((entry): entry is [string, unknown[]] =>
    Array.isArray(entry[1]),
  );
  const [nestedKey = "", nested] =
    lists.find(([key, list]) => !/^(steps|credit)$/.test(key) && isCompletionList(list)) ?? [];
  const isScores = ([key, list]: [string, unknown[]]): boolean =>
    (named.length > 0 ? named.includes(key) : mayBeReward(key)) &&
    list.length > 0 &&
    list.flat().every((item) => scoreIn(item) !== undefined);
  const scored = lists.filter(isScores);
  const size = (nested ?? scored[0]?.[1])?.length;
  if (size === undefined) return { completions: [fields], named, several: false };
  const uneven = nested ? undefined : scored.find(([, list]) => list.length !== size);
  if (uneven) {
    throw new InputError(
      `${place}: ${at(scored, 0)[0]} has ${size} values and ${uneven[0]} has ${uneven[1].length}. Give one for each completion.`,
    );
  }
  const completions = range(size).map((index) => {
    const own = Object.entries(fields).flatMap(([key, value]): [string, unknown][] => {
      // A conversation is one prompt, however many turns it has.
      const isParallel =
        Array.isArray(value) && value.length === size && !(isRecord(value[0]) && "role" in value[0]);
      if (!isParallel) return isPlace(key) || typeof value === "string" ? [[key, value]] : [];
      const item: unknown = value[index];
      if (key === nestedKey) return holder.test(key) ? [[key, item]] : Object.entries(item as Fields);
      const isMatrix = Array.isArray(item) && holder.test(key);
      return isMatrix ? item.map((score, term) => [`reward-${term + 1}`, score]) : [[key, item]];
    });
    return lifted(Object.fromEntries(own));
  });
  const names = [...named, ...completions.flatMap((each) => each.named)];
  return { completions: completions.map((each) => each.fields), named: names, several: true };
}

/** Equal for values that differ only in their spacing. */
function text(value: unknown): string {
  const spelled = (inner: unknown): unknown =>
    typeof inner === "bigint" || typeof inner === "string"
      ? String(inner).trim().replace(/\s+/g, " ")
      : inner;
  return JSON.stringify(value, (_, inner) => spelled(inner));
}

/** `totals` names the columns that may be a sum of the others. */
export async function readRewardLog(
  file: string,
  { terms, groupBy, groupSize }: LogOptions,
): Promise<{ completions: LoggedCompletion[]; columns: string[]; totals: string[]; notes: string[] }> {
  const doubts = new Map<string, string>();
  const notes: Notes = { warn: (kind, message) => doubts.set(kind, doubts.get(kind) ?? message), skip() {} };
  const known = {
    isKnown: (name: string) =>
      isPlace(name) || /reward|score/i.test(name) || name === groupBy || terms?.includes(name) === true,
    isPrompt: () => false,
    isStructured: () => false,
  };
  const keys = groupBy === undefined ? groupColumns : [groupBy];
  const completions: LoggedCompletion[] = [];
  const groups = new Map<string, string>();
  const [numeric, textual] = [new Set<string>(), new Map<string, string>()];
  // In the file's order, even if a first row lacks a score: the first reward is the outcome by default.
  const written = new Set<string>();
  for await (const entries of readEntries(file, known, { notes })) {
    for (const { value, line } of entries) {
      const place = `${file}:${line}`;
      const cells = Object.entries(value as Fields).map(([key, cell]) => [
        key,
        holder.test(key) ? structured(cell) : cell,
      ]);
      const { named, several, ...unpacked } = unpack(Object.fromEntries(cells), place);
      const start = completions.length;
      for (const fields of unpacked.completions) {
        const key = columnOf(fields, keys);
        if (!key && !groupSize && (!several || groupBy !== undefined)) {
          throw new InputError(
            `${place}: nothing says which group this is in. Name one of ${Object.keys(fields).join(", ")} with --group-by, or give --group-size.`,
          );
        }
        const isTerm = (name: string): boolean =>
          terms?.includes(name) ??
          (named.length > 0 ? named.includes(name) || total.test(name) : mayBeReward(name) && name !== key);
        const scores = Object.entries(fields).flatMap(([name, cell]) => {
          const score = isTerm(name) ? scoreIn(cell) : null;
          if (score === undefined && !textual.has(name)) textual.set(name, place);
          written.add(name);
          if (typeof score === "number") numeric.add(name);
          return typeof score === "number" ? [[name, score]] : [];
        });
        const label = groupSize
          ? String(Math.floor(completions.length / groupSize))
          : text([several && start, key && fields[key]]);
        // Long prompts are held once.
        if (!groups.has(label)) groups.set(label, String(groups.size));
        const step = fields[columnOf(fields, stepColumns) ?? ""];
        completions.push({
          step: text(step),
          group: groups.get(label) as string,
          scores: Object.fromEntries(scores),
        });
      }
    }
  }
  const damaged = [...textual].find(([name]) => terms?.includes(name) ?? numeric.has(name));
  if (damaged) {
    throw new InputError(
      `${damaged[1]}: ${damaged[0]} is not a finite number. Mend it, or name the reward columns with --terms.`,
    );
  }
  const missing = terms?.find((name) => !numeric.has(name));
  if (missing !== undefined || numeric.size === 0) {
    throw new InputError(
      `${file} holds no rewards${missing === undefined ? "" : ` named ${missing}`}. ` +
        'A line is a group, such as {"rewards": {"math": [1, 0], "format": [1, 1]}}, or a completion with its group.',
    );
  }
  const columns = terms ? [...terms] : [...written].filter((name) => numeric.has(name));
  return {
    completions,
    columns,
    totals: terms ? [] : columns.filter((name) => total.test(name)),
    notes: [...doubts.values()],
  };
}
