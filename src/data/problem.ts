// What a problem is: what the model is shown, apart from case, spacing, and the shared system message and examples.
// Splits, overlap checks and intervals all go by this.

import { hash } from "node:crypto";
import { at, groupBy, range, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { canonicalJson } from "../base/json.js";
import type { ProblemTag } from "../stats/problems.js";
import { ColumnFinder } from "./columns.js";
import { placeOf } from "./layout.js";
import type { Message, Row } from "./types.js";
import { setColumn } from "./types.js";

export interface ProblemRules {
  /** The row's own turns as the model is shown them, and the cells that a template put into them. */
  show(row: Row): { turns: Message[]; cells?: unknown[] };
  /** Under tools, an environment or an agent, what the model is shown depends on more than the prompt. */
  interactive: boolean;
  splitBy?: string | undefined;
}

/** One row's identity. All but `rank` are short hashes. */
export interface Identity {
  problem: string;
  /** The problem, or with `splitBy` all that shares a value or a problem with it. */
  unit: string;
  /** Orders the split. It leaves out a template's wording, so that runs with different ones hold out the same rows. */
  rank: string;
  /** If a model's training left any of these marks, it was trained on this row. */
  tellingMarks: string[];
  /** The marks that training on this row leaves. */
  marks(): string[];
}

export const plainRules: ProblemRules = { show: (row) => ({ turns: turnsOf(row) }), interactive: false };

/** No model reads so much, and finding that out by tokenising would take minutes. */
const longestPrompt = 4_000_000;

export function turnsOf({ prompt }: Row): Message[] {
  return Array.isArray(prompt)
    ? prompt
    : typeof prompt === "string"
      ? [{ role: "user", content: prompt }]
      : [];
}

function normalised(text: string): string {
  return text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
}

function textOf(turns: readonly Message[]): string {
  return normalised(turns.map(({ content }) => content).join(" "));
}

function cellText(cell: unknown): string {
  return normalised(typeof cell === "object" && cell !== null ? canonicalJson(cell) : String(cell ?? ""));
}

function shortHash(text: string): string {
  return hash("sha256", text).slice(0, 14);
}

/** A row's prompt without its system message. Format 1 split by this, and its seeds and hashes rest on it. */
export function promptKey(row: Row): string {
  const turns = turnsOf(row);
  return turns.length > 0
    ? textOf(turns.filter(({ role }) => role !== "system"))
    : normalised(canonicalJson(row));
}

export function refuseHugePrompts(rows: readonly Row[], { show }: ProblemRules): void {
  for (const row of rows) {
    const length = sum(show(row).turns.map(({ content }) => content.length));
    if (length <= longestPrompt) continue;
    throw new InputError(
      `${placeOf(row) ?? "a row"}: the prompt has ${length} characters, and the most is ${longestPrompt}. Shorten or remove the row.`,
    );
  }
}

function read(
  row: Row,
  { show, interactive }: ProblemRules,
): { system: string; asked: Message[]; question: string; content: string } {
  const { turns, cells } = show(row);

  const asked = turns.filter(({ role }) => role !== "system");
  const unprompted = (): string =>
    cellText(!interactive && typeof row.text === "string" ? row.text : { ...row, [setColumn]: undefined });
  const question = turns.length > 0 ? textOf(asked) : unprompted();
  const earlier = textOf(asked.slice(0, -1));
  const content = cells ? [earlier, ...cells.map(cellText)].filter(Boolean).join(" ") : question;
  return { system: textOf(turns.filter(({ role }) => role === "system")), asked, question, content };
}

/** Joins rows that share a problem or a value of `splitBy`, directly or through others. */
function unitsOf(
  rows: readonly Row[],
  problems: readonly string[],
  splitBy: string,
): { units: string[]; values: string[] } {
  const values = rows.map((row) => {
    const value = new ColumnFinder(row).get(splitBy);
    if (value !== undefined && value !== null && value !== "") return shortHash(`splitBy ${cellText(value)}`);
    throw new InputError(
      `splitBy: ${placeOf(row) ?? "a row"} has no value in the column "${splitBy}". Give every row one.`,
    );
  });
  const leaders = new Map<string, string>();
  const leaderOf = (value: string): string => {
    let leader = value;
    while (leaders.has(leader)) leader = leaders.get(leader) as string;
    if (leader !== value) leaders.set(value, leader);
    return leader;
  };
  for (const places of groupBy(range(rows.length), (place) => problems[place]).values()) {
    const [first, ...others] = [...new Set(places.map((place) => leaderOf(at(values, place))))].sort();
    for (const other of others) leaders.set(other, first as string);
  }
  return { units: values.map(leaderOf), values };
}

/** The identities of one set of rows, in order. */
export function identify(rows: readonly Row[], rules: ProblemRules): Identity[] {
  const { interactive, splitBy } = rules;
  refuseHugePrompts(rows, rules);
  const readings = rows.map((row) => read(row, rules));
  const distinct = (key: "system" | "question"): number => new Set(readings.map((one) => one[key])).size;
  // Rows' own system messages are shared instructions, unless they vary more than the questions do.
  const systemTells = distinct("system") > distinct("question");
  const answerOf = (place: number): string => `\n${cellText(at(rows, place).answer)}`;
  const answersTo = interactive
    ? groupBy(range(rows.length), (place) => at(readings, place).question)
    : undefined;
  const sharedPrompts = new Set(
    [...(answersTo ?? [])]
      .filter(([, places]) => new Set(places.map(answerOf)).size > 1)
      .map(([question]) => question),
  );

  const identities = readings.map(({ system, asked, question, content }, place): Identity => {
    const context = systemTells ? `${system}\n` : "";
    const answer = interactive ? answerOf(place) : "";
    const forms = [...new Set([question, content])];
    const problem = shortHash(context + question + answer);
    // A log of an agent that was trained on may hold the prompt and no answer.
    const bare = interactive && !sharedPrompts.has(question) ? forms.map((form) => context + form) : [];
    return {
      problem,
      unit: problem,
      rank: context + content + answer,
      tellingMarks: [...forms.map((form) => context + form + answer), ...bare].map(shortHash),
      marks() {
        // Training on a conversation also teaches the answers to its earlier questions.
        const earlier = asked.flatMap(({ role }, turn) =>
          role === "user" && asked.length > 1
            ? [textOf(asked.slice(turn, turn + 1)), textOf(asked.slice(0, turn + 1))]
            : [],
        );
        const texts = [...forms, ...earlier].flatMap((form) =>
          system ? [form, `${system}\n${form}`] : [form],
        );
        const withAnswer = texts.map((text) => text + answerOf(place));
        return [...new Set(interactive ? withAnswer : [...texts, ...withAnswer])].map(shortHash);
      },
    };
  });
  if (splitBy === undefined) return identities;
  const { units, values } = unitsOf(
    rows,
    identities.map(({ problem }) => problem),
    splitBy,
  );
  return identities.map((identity, place) => ({
    ...identity,
    unit: at(units, place),
    rank: at(units, place),
    tellingMarks: [...identity.tellingMarks, at(values, place)],
    marks: () => [...identity.marks(), at(values, place)],
  }));
}

/** What training on `rows` leaves, by which a later measurement knows them. */
export function marksOf(rows: readonly Row[], rules: ProblemRules): Set<string> {
  return new Set(identify(rows, rules).flatMap((identity) => identity.marks()));
}

export function tagRows(
  rows: readonly Row[],
  rules: ProblemRules,
  trained: ReadonlySet<string>,
): ProblemTag[] {
  return identify(rows, rules).map(({ unit, tellingMarks }) => ({
    problem: unit,
    ...(tellingMarks.some((mark) => trained.has(mark)) && { trainedOn: true }),
  }));
}

/** The rows whose training would spoil none of the `heldOut` identities. */
export function withoutHeldOut(
  rows: readonly Row[],
  rules: ProblemRules,
  heldOut: readonly Identity[],
): Row[] {
  const telling = new Set(heldOut.flatMap(({ tellingMarks }) => tellingMarks));
  if (telling.size === 0) return [...rows];
  const identities = identify(rows, rules);
  return rows.filter(
    (_, place) =>
      !at(identities, place)
        .marks()
        .some((mark) => telling.has(mark)),
  );
}
