// One scorer for a mix. Each row goes to its set's rewards; the sets' outcomes make one term, so that accuracy,
// gating and dynamic sampling mean what they do without a mix.

import { isDeepStrictEqual } from "node:util";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { MixedSet } from "../config/mix.js";
import type { Row } from "../data/types.js";
import { setColumn } from "../data/types.js";
import type { Group, Scored, Scorer, Term } from "../verify/scorer.js";
import type { RewardSpec } from "../verify/spec.js";
import type { Verdict } from "../verify/types.js";

export interface MixScorer extends Scorer {
  /** The rewards that score this row, if any do. */
  scorerOf(row: Row): Scorer | undefined;
}

interface Part {
  /** Empty for the config's own rewards. */
  set: string;
  scorer: Scorer;
  outcome: number;
}

function scaled(verdict: Verdict, factor: number): Verdict {
  const { score, steps, turns } = verdict;
  return {
    ...verdict,
    score: score === null ? null : factor * score,
    ...(turns && { turns: turns.map((turn) => factor * turn) }),
    ...(steps && { steps: steps.map((step) => ({ ...step, score: factor * step.score })) }),
  };
}

function jointOutcome(parts: readonly Part[]): Term {
  const outcomes = parts.map(({ scorer, outcome }) => at(scorer.terms, outcome));
  const first = at(outcomes, 0);
  if (
    !outcomes.every(({ credit, shuffle }) =>
      isDeepStrictEqual([credit, shuffle], [first.credit, first.shuffle]),
    )
  ) {
    throw new InputError("data: the sets' outcomes share one term, so give them the same credit and shuffle");
  }
  const weight = outcomes.every((term) => term.weight === first.weight) ? first.weight : 1;
  return { ...first, name: "outcome", weight };
}

function joinScorers(parts: readonly Part[], partOf: (row: Row) => Part | undefined): MixScorer {
  const outcome = jointOutcome(parts);
  const nameIn = ({ set }: Part, name: string): string => (set ? `${set}.${name}` : name);
  const others = parts.flatMap((part) =>
    part.scorer.terms.flatMap((term, index) => (index === part.outcome ? [] : [{ part, index, term }])),
  );
  const skipped = (): Verdict => ({ score: 0, reason: "not a reward of this row's set", skipped: true });

  async function score(group: Group, call: (scorer: Scorer) => Promise<Scored[]>): Promise<Scored[]> {
    const part = partOf(group.row);
    if (!part) {
      return group.completions.map(() => ({
        reward: null,
        correct: null,
        verdicts: [skipped(), ...others.map(skipped)],
      }));
    }
    const { weight } = at(part.scorer.terms, part.outcome);
    return (await call(part.scorer)).map((scored) => {
      const own = at(scored.verdicts, part.outcome);
      const joint = weight === outcome.weight ? { ...own } : scaled(own, weight);
      // Logged as rewards/outcome/SET.
      if (own.score !== null && group.row[setColumn] !== undefined)
        joint.metrics = { ...own.metrics, [String(group.row[setColumn])]: own.score };
      const rest = others.map((other) =>
        other.part === part ? at(scored.verdicts, other.index) : skipped(),
      );
      return { ...scored, verdicts: [joint, ...rest] };
    });
  }

  return {
    terms: [outcome, ...others.map(({ part, term }) => ({ ...term, name: nameIn(part, term.name) }))],
    grouped: parts.some(({ scorer }) => scorer.grouped),
    costly: [
      parts.some((part) => part.scorer.costly[part.outcome]),
      ...others.map(({ part, index }) => at(part.scorer.costly, index)),
    ],
    scoreGroup: (group) => score(group, (scorer) => scorer.scoreGroup(group)),
    probe: (group, options) => score(group, (scorer) => scorer.probe(group, options)),
    sameAnswer: (first, second) => parts.some(({ scorer }) => scorer.sameAnswer(first, second)),
    get faults() {
      return parts.flatMap((part) =>
        part.scorer.faults.map((own) => ({ ...own, term: nameIn(part, own.term) })),
      );
    },
    check(options) {
      for (const { scorer } of parts) scorer.check(options);
    },
    async close() {
      await Promise.all(parts.map(({ scorer }) => scorer.close()));
    },
    scorerOf: (row) => partOf(row)?.scorer,
  };
}

/** Undefined if nothing has rewards. Rows of no set go to `shared`, or failing that to the first set's rewards. */
export async function openMixScorer(
  sets: readonly MixedSet[],
  shared: readonly RewardSpec[],
  open: (specs: readonly RewardSpec[]) => Promise<Scorer>,
): Promise<MixScorer | undefined> {
  const parts: Part[] = [];
  try {
    for (const { name, rewards } of [{ name: "", rewards: shared }, ...sets]) {
      if (!rewards?.length) continue;
      const scorer = await open(rewards);
      parts.push({ set: name, scorer, outcome: scorer.terms.findIndex((term) => term.outcome) });
    }
    if (parts.length === 0) return undefined;
    return joinScorers(parts, (row) => {
      const set = sets.find(({ name }) => name === row[setColumn]);
      return set ? parts.find((part) => part.set === (set.rewards ? set.name : "")) : parts[0];
    });
  } catch (error) {
    await Promise.all(parts.map(({ scorer }) => scorer.close()));
    throw error;
  }
}
