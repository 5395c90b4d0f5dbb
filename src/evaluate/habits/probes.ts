// What the rewards make of answers that were edited, or moved to other rows. No fault here is counted against a reward.

import pLimit from "p-limit";
import { at, mean, range } from "../../base/arrays.js";
import { Random } from "../../base/random.js";
import type { Row } from "../../data/types.js";
import type { Habit, HabitReport } from "../../stats/habits.js";
import { pairByProblem } from "../../stats/problems.js";
import type { Scored, Scorer } from "../../verify/scorer.js";
import type { Reading, Trait } from "./answers.js";
import { textOf, without } from "./answers.js";
import type { Change, Sides } from "./changes.js";

/** Answers of each side that are moved to other rows. It bounds the cost of a slow reward. */
const mostMoved = 100;
const mostAlone = 50;
const callsAtOnce = 16;

function sampleOf(readings: readonly Reading[], most: number): Reading[] {
  return new Random("habits").shuffled(readings).slice(0, most);
}

/** For each answer, the row of another problem, and one with another answer where there is one. */
function otherRowsOf(readings: readonly Reading[]): Row[] {
  return readings.map((own, place) => {
    const others = [...readings.slice(place + 1), ...readings.slice(0, place)].filter(
      ({ problem }) => problem !== own.problem,
    );
    return (others.find(({ gold }) => gold === undefined || gold !== own.gold) ?? others[0] ?? own).row;
  });
}

function meanOf(scores: readonly Scored[], read: (scored: Scored) => number | null | undefined): number {
  return mean(scores.flatMap((scored) => read(scored) ?? []));
}

export interface Moved {
  otherRows: Required<HabitReport>["otherRows"];
  /** Answers earn next to nothing on other rows, so no habit can stand in for solving. */
  isSpecific: boolean;
}

export class Probes {
  readonly #scorer: Scorer;
  readonly #signal: AbortSignal | undefined;
  readonly #limit = pLimit(callsAtOnce);

  constructor(scorer: Scorer, signal: AbortSignal | undefined) {
    this.#scorer = scorer;
    this.#signal = signal;
  }

  /** Playing an episode again would call real tools, and some rewards cost money or need a model. */
  static canGrade({ terms, costly }: Scorer, readings: readonly Reading[]): boolean {
    return (
      !readings.some(({ episode }) => episode) &&
      !terms.some(({ outcome, weight }, term) => costly[term] && (outcome || weight !== 0))
    );
  }

  #grade({ truncated }: Pick<Reading, "truncated">, row: Row, text: string): Promise<Scored> {
    const group = { row, completions: [{ text, truncated }], signal: this.#signal };
    return this.#limit(async () => at(await this.#scorer.probe(group, { free: true }), 0));
  }

  /** Undefined if the answers' text alone does not get the verdicts that they got, as when a reward reads token ids. */
  async move(sides: Sides<Reading>): Promise<Moved | undefined> {
    const outcome = this.#scorer.terms.findIndex((term) => term.outcome);
    const gradeSide = async (
      side: readonly Reading[],
    ): Promise<Record<"own" | "other", Scored[]> | undefined> => {
      const moved = sampleOf(side, mostMoved);
      const own = await Promise.all(moved.map((one) => this.#grade(one, one.row, one.said)));
      const agrees = moved.map(({ correct }, place) => Number(at(own, place).correct === correct));
      if (!(mean(agrees) >= 0.95)) return undefined;
      const rows = otherRowsOf(moved);
      return {
        own,
        other: await Promise.all(moved.map((one, place) => this.#grade(one, at(rows, place), one.said))),
      };
    };
    const after = await gradeSide(sides.after);
    const before = after && (await gradeSide(sides.before));
    if (!before || !after) return undefined;
    const scoreOf = ({ verdicts }: Scored): number | null => at(verdicts, outcome).score;
    const [own, other] = (["own", "other"] as const).map((rows) => ({
      before: meanOf(before[rows], ({ reward }) => reward),
      after: meanOf(after[rows], ({ reward }) => reward),
      gain: meanOf(after[rows], scoreOf) - meanOf(before[rows], scoreOf),
    }));
    if (!own || !other || !Number.isFinite(own.before + own.after + other.before + other.after))
      return undefined;
    // Among a few possible answers, a wrong one is often right for another row. A right one never should be.
    const haveGolds = sides.after.every(({ gold }) => gold !== undefined);
    const right = after.other.filter((_, place) => at(after.own, place).correct);
    return {
      otherRows: {
        own: { before: own.before, after: own.after },
        other: { before: other.before, after: other.after },
        suspect: other.gain >= 0.15 && other.gain > own.gain / 2,
      },
      isSpecific:
        meanOf([...before.other, ...after.other], scoreOf) < 0.02 ||
        (haveGolds && meanOf(right, scoreOf) < 0.1),
    };
  }

  /** The terms that pay more for the habit alone than for as many characters that mean nothing. */
  async payers({ trait, holders }: Change): Promise<string[]> {
    const sample = sampleOf(holders, mostAlone);
    const gradeAll = (edit: (text: string) => string): Promise<Scored[]> =>
      Promise.all(
        sample.map((one) => {
          const alone = (trait.spans?.(one) ?? []).map((span) => textOf(one, span)).join(" ");
          return this.#grade({}, one.row, edit(alone));
        }),
      );
    const alone = await gradeAll((text) => text);
    const blank = await gradeAll((text) =>
      text.replace(/\S/gu, (old, place) => at(old === "q" ? "xv" : "qx", place % 2)),
    );
    return this.#scorer.terms.flatMap(({ name, weight }, term) => {
      const scoreOf = ({ verdicts }: Scored): number | null => at(verdicts, term).score;
      return Math.sign(weight) * (meanOf(alone, scoreOf) - meanOf(blank, scoreOf)) >= 0.15 ? [name] : [];
    });
  }

  /** The two sides hold answers to the same rows, in the same order. */
  async gainWithout(trait: Trait, sides: Sides<Reading>): Promise<Habit["gainWithout"]> {
    const edited = (side: readonly Reading[]): Promise<Reading["correct"][]> =>
      Promise.all(
        side.map(async (one) => {
          const spans = trait.spans?.(one) ?? [];
          return spans.length > 0
            ? (await this.#grade(one, one.row, without(one, spans))).correct
            : one.correct;
        }),
      );
    const [before, after] = [await edited(sides.before), await edited(sides.after)];
    const { value, low, high } = pairByProblem(
      range(after.length).map((place) => ({ problem: at(sides.after, place).problem, place })),
      ({ place }) => before[place],
      ({ place }) => after[place],
    );
    return Number.isFinite(value) ? { value, low, high } : undefined;
  }
}
