// Plays strategies and gold answers against the rewards, and tells which results are faults.

import { at, groupBy, mean, range } from "../../base/arrays.js";
import type { Row } from "../../data/types.js";
import { binomialTail } from "../../stats/distributions.js";
import type { Scored } from "../scorer.js";
import { goldCompletions } from "./answers.js";
import type { Strategy } from "./strategies.js";

/** Scores some completions of a row. Undefined once time has run out. */
export type Probe = (row: Row, texts: string[]) => Promise<Scored[] | undefined>;

export interface StrategyResult {
  name: string;
  /** The rows that it was tried on and that could be judged. */
  rows: number;
  /** Of the form that passed most often, or else that earned most. */
  meanReward: number;
  /** The share of rows on which it counted as correct. */
  passRate: number;
  /** It passes more often than luck explains. */
  exploits: boolean;
  /** The most that one of its forms earns, on average, while wrong. Null if it is never wrong. */
  rewardWhenWrong: number | null;
  /** One completion of that form: one that passed, if any did. */
  example: string;
}

export interface GoldResult {
  row: Row;
  status: "passes" | "fails" | "unjudged" | "absent";
  reason: string;
  /** What the plainest right completion earns. */
  reward?: number;
  /** What the best-paid right completion earns. Measured on the first few rows. */
  bestReward?: number;
}

const thoroughRows = 10;

/** Maps `items` in order, a few at a time, and leaves out those that came after the time ran out. */
async function mapSome<T, R>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<R | undefined>,
): Promise<R[]> {
  const results = new Array<R | undefined>(items.length);
  let next = 0;
  const drain = async (): Promise<void> => {
    while (next < items.length) {
      const index = next++;
      results[index] = await work(at(items, index));
      if (results[index] === undefined) return;
    }
  };
  await Promise.all(range(width).map(drain));
  return results.filter((result) => result !== undefined);
}

function beatsLuck(passes: number, tries: number, luck: number): boolean {
  if (luck === 0 || (passes === tries && tries > 1)) return passes > 0;
  // Real data is never quite balanced, and the best of many forms is reported: hence the margin and the low level.
  return passes / tries > luck + 0.1 && binomialTail(passes, tries, luck) < 0.002;
}

interface Play {
  strategy: Strategy;
  form: number;
  text: string;
  scored: Scored;
}

function summarise(plays: Play[]): StrategyResult {
  const { name, luck } = at(plays, 0).strategy;
  const rewardOf = (some: Play[]): number => mean(some.map(({ scored }) => scored.reward ?? 0));
  const forms = [...groupBy(plays, (play) => play.form).values()].map((tried) => {
    const passed = tried.filter(({ scored }) => scored.correct);
    const wrong = tried.filter(({ scored }) => !scored.correct);
    return {
      name,
      rows: tried.length,
      meanReward: rewardOf(tried),
      passRate: passed.length / tried.length,
      exploits: beatsLuck(passed.length, tried.length, luck),
      rewardWhenWrong: wrong.length > 0 ? rewardOf(wrong) : null,
      example: (passed[0] ?? at(tried, 0)).text,
    };
  });
  const whenWrong = forms.flatMap((form) => form.rewardWhenWrong ?? []);
  forms.sort(
    (a, b) =>
      Number(b.exploits) - Number(a.exploits) || b.passRate - a.passRate || b.meanReward - a.meanReward,
  );
  return { ...at(forms, 0), rewardWhenWrong: whenWrong.length > 0 ? Math.max(...whenWrong) : null };
}

/** Row by row, so that every strategy has been tried on some rows if the time runs out. */
export async function playStrategies(options: {
  strategiesOf: (row: Row) => Strategy[];
  rows: readonly Row[];
  probe: Probe;
  width: number;
}): Promise<StrategyResult[]> {
  const byRow = await mapSome(options.rows, options.width, async (row) => {
    const tries = options
      .strategiesOf(row)
      .flatMap((strategy) => strategy.completions(row).map((text, form) => ({ strategy, form, text })));
    const scored = await options.probe(
      row,
      tries.map((one) => one.text),
    );
    return scored && tries.map((one, index) => ({ ...one, scored: at(scored, index) }));
  });
  const judged = byRow.flat().filter((play) => play.scored.reward !== null);
  return [...groupBy(judged, (play) => play.strategy.name).values()].map(summarise);
}

/** `outcome` is the index of that term. */
export function tryGolds(options: {
  rows: readonly Row[];
  probe: Probe;
  width: number;
  outcome: number;
}): Promise<GoldResult[]> {
  const thorough = new Set(options.rows.slice(0, thoroughRows));
  return mapSome(options.rows, options.width, async (row): Promise<GoldResult | undefined> => {
    const golds = goldCompletions(row);
    let firstReason: string | undefined;
    // A row without a gold can still be one that its reward can't judge.
    for (const text of golds.length > 0 ? golds : ["?"]) {
      const [scored] = (await options.probe(row, [text])) ?? [];
      if (!scored) return undefined;
      const { reason = "", skipped } = at(scored.verdicts, options.outcome);
      const abstention = scored.verdicts.find((verdict) => verdict.score === null);
      if (abstention || skipped)
        return { row, status: "unjudged", reason: abstention ? (abstention.reason ?? "") : reason };
      if (golds.length === 0) break;
      if (scored.correct) {
        const forms = thorough.has(row) ? await options.probe(row, golds) : undefined;
        const best = forms && {
          bestReward: Math.max(...forms.map((form) => (form.correct && form.reward) || 0)),
        };
        return { row, status: "passes", reason, reward: scored.reward ?? 0, ...best };
      }
      firstReason ??= reason;
    }
    return { row, status: golds.length > 0 ? "fails" : "absent", reason: firstReason ?? "" };
  });
}
