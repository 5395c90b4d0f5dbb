// Counts the calls that could not judge, threw or timed out, and tells when a reward is broken.
import { sum } from "../base/arrays.js";
import { placeOf } from "../data/layout.js";
import type { Row } from "../data/types.js";
import { questionOf } from "./prompt.js";
import { quoted } from "./rewards/marked.js";
import type { FaultKind, Ruling } from "./ruling.js";

export interface Fault {
  term: string;
  kind: FaultKind;
  message: string;
  row: Row;
  step: number;
}

export interface TermFaults extends Record<FaultKind, number> {
  term: string;
  /** Completions that the term was asked to score. */
  calls: number;
  /** The first few faults, one for each row and message. */
  examples: Fault[];
}

const keptExamples = 5;
const nearlyAll = 0.95;
/** A reward is judged on its latest groups, so that one which dies late in a run is caught too. */
const recentGroups = 32;
/** Bad gold fails a whole group, so a few groups prove nothing. */
const leastGroups = 4;
const leastGroupsOfWhole = 50;

export interface BrokenCheck {
  /** No more calls will come, so judge however few there were. */
  final?: boolean;
  /** Judge all the calls and not just the latest. Rows in a file's order may have their bad gold side by side. */
  whole?: boolean;
}

export function failuresOf(faults: Record<FaultKind, number>): number {
  return faults.nulls + faults.throws + faults.timeouts;
}

/** Whether nearly all of a term's calls failed, and there were enough to blame the reward and not some rows. */
export function isMostlyFaults(faults: TermFaults): boolean {
  return faults.calls >= 50 && failuresOf(faults) >= nearlyAll * faults.calls;
}

/** How a person can find a row: its file and line, and the start of its question. */
export function describeRow(row: Row): string {
  const question = questionOf(row.prompt);
  return [placeOf(row), question && quoted(question)].filter(Boolean).join(" ") || "a row";
}

export function describeFailures(faults: Record<FaultKind | "calls", number>): string {
  const kinds = [
    [faults.nulls, "could not be judged"],
    [faults.throws, "threw or gave no score"],
    [faults.timeouts, "timed out"],
  ] as const;
  const counts = kinds.filter(([count]) => count > 0).map(([count, what]) => `${count} ${what}`);
  return `of ${faults.calls} calls, ${counts.join(", ")}`;
}

/** One line on a term's faults. */
export function describeFaults(faults: TermFaults): string {
  const [first] = faults.examples;
  const example = first ? `. The first, on ${describeRow(first.row)}: ${first.message}` : "";
  return `reward ${faults.term}: ${describeFailures(faults)}${example}`;
}

export class FaultLog {
  readonly counts: TermFaults;
  #groups = 0;
  readonly #recent: { calls: number; failures: number }[] = [];
  readonly #onFault: ((fault: Fault) => void) | undefined;

  constructor(term: string, onFault: ((fault: Fault) => void) | undefined) {
    this.counts = { term, calls: 0, nulls: 0, throws: 0, timeouts: 0, examples: [] };
    this.#onFault = onFault;
  }

  /** Takes the calls made for one group. */
  record(calls: { ruling: Ruling; row: Row }[], step: number): void {
    if (calls.length === 0) return;
    const { counts } = this;
    let failures = 0;
    for (const { ruling, row } of calls) {
      if (!ruling.fault) continue;
      failures++;
      counts[ruling.fault]++;
      const message = ruling.verdict.reason ?? "the score is null";
      const fault = { term: counts.term, kind: ruling.fault, message, row, step };
      const isNew = !counts.examples.some((known) => known.row === row && known.message === message);
      if (counts.examples.length < keptExamples && isNew) counts.examples.push(fault);
      this.#onFault?.(fault);
    }
    counts.calls += calls.length;
    this.#groups++;
    if (this.#recent.push({ calls: calls.length, failures }) > recentGroups) this.#recent.shift();
  }

  isBroken({ final = false, whole = false }: BrokenCheck): boolean {
    // Each call to a reward that always hangs costs its whole time-out, so that is not left to run its course.
    const alwaysHangs = this.counts.timeouts === this.counts.calls;
    if (alwaysHangs && this.#groups >= leastGroups) return true;
    const [groups, least] = whole ? [this.#groups, leastGroupsOfWhole] : [this.#recent.length, leastGroups];
    if (groups < (final ? 1 : least)) return false;
    const counted = whole ? [{ calls: this.counts.calls, failures: failuresOf(this.counts) }] : this.#recent;
    return sum(counted.map((part) => part.failures)) >= nearlyAll * sum(counted.map((part) => part.calls));
  }
}
