// Rewards that were earned once, from a run or from another trainer's log, with the scheme that weighed them.

import { at, groupBy, range, sum } from "../base/arrays.js";
import { InputError, parseInput } from "../base/errors.js";
import { ownRewards } from "../config/content.js";
import { isMix } from "../config/mix.js";
import type { Settings } from "../config/train.js";
import { type AlgorithmSpec, resolveAlgorithm } from "../objective/algorithm.js";
import { creditSchema } from "../objective/credit.js";
import { isDensity } from "../objective/diagnostic-summary.js";
import type { OnlineSettings } from "../objective/presets.js";
import { sumReward } from "../objective/reward.js";
import type { Completion, Metrics, Term } from "../objective/types.js";
import { RunReader } from "../store/run-reader.js";
import type { RolloutRecord, RunManifest } from "../store/run-records.js";
import { scoresOf } from "../store/stored-scores.js";
import type { RewardOptions } from "../verify/spec.js";
import { fullSpec, outcomeIndex } from "../verify/spec.js";
import type { Scheme, StoredStep } from "./compare-schemes.js";
import { type LoggedCompletion, type LogOptions, readRewardLog } from "./reward-log.js";

export interface StoredRewards {
  steps: StoredStep[];
  original: Scheme;
  seed: number;
  /** What was taken for granted in reading a log. */
  notes: string[];
}

/** What a run records of itself, and another trainer's log does not. */
export interface LogDescription extends LogOptions {
  /** Default: grpo. */
  algorithm?: AlgorithmSpec;
  /** The weights that it was trained with, by reward. Default: those that give its total, or else 1. */
  trainedWith?: Record<string, number>;
  outcome?: string;
  /** The outcome's score from which a completion is correct. Default: 1. */
  threshold?: number;
}

function onlineSettings(spec: AlgorithmSpec, source: string): OnlineSettings {
  const settings = resolveAlgorithm(spec);
  if (settings.kind === "online") return settings;
  throw new InputError(`${source}: ${settings.use} samples nothing, so it has no advantages to replay`);
}

export function checkTermNames(names: Iterable<string>, terms: readonly { name: string }[]): void {
  const known = terms.map(({ name }) => name);
  const unknown = [...names].find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new InputError(`no reward is named ${unknown}. The rewards are ${known.join(", ")}`);
}

function completionOf({ tokens, truncated, reward, correct, terms }: RolloutRecord): Completion {
  return { length: tokens, truncated, reward, correct, ...scoresOf(terms) };
}

/** A run's terms. In a mix the sets' outcomes make one, and each set's other rewards follow under its name. */
function termSpecs(config: Settings): RewardOptions[] {
  if (!isMix(config.data)) return config.rewards.map(fullSpec);
  const lists = [["", config.rewards] as const, ...ownRewards(config)]
    .filter(([, rewards]) => rewards.length > 0)
    .map(([set, rewards]) => ({ set, specs: rewards.map(fullSpec) }));
  const outcomes = lists.map(({ specs }) => at(specs, outcomeIndex(specs)));
  const weights = new Set(outcomes.map(({ weight = 1 }) => weight));
  const others = lists.flatMap(({ set, specs }) =>
    specs
      .toSpliced(outcomeIndex(specs), 1)
      .map((spec) => ({ ...spec, name: spec.name && set ? `${set}.${spec.name}` : spec.name })),
  );
  return [
    {
      ...at(outcomes, 0),
      name: "outcome",
      outcome: true,
      weight: weights.size === 1 ? at([...weights], 0) : 1,
    },
    ...others,
  ];
}

/** `names` are the terms in a rollout, which lists them in the config's order, as they were named on loading. */
export function termsOfRun(config: RunManifest["config"], names: readonly string[]): Term[] {
  const specs = termSpecs(config as unknown as Settings);
  const unclaimed = names.filter((name) => !specs.some((spec) => spec.name === name));
  return specs.map(({ name, weight = 1, credit, shuffle }, index) => ({
    name: name ?? unclaimed.shift() ?? "",
    weight,
    outcome: index === outcomeIndex(specs),
    credit: parseInput(creditSchema.optional(), credit, "the run's credit"),
    shuffle,
  }));
}

export function rewardsOfRun(folder: string): StoredRewards {
  const run = new RunReader(folder);
  const { config } = run.manifest();
  const settings = onlineSettings(config.algorithm as AlgorithmSpec, folder);
  const steps = run.metrics().map(({ step, ...line }) => ({
    step,
    logged: Object.fromEntries(Object.entries(line).filter(([key]) => isDensity(key))) as Metrics,
    groups: [...groupBy(run.rollouts(step), ({ group }) => group).values()].map((group) =>
      group.map(completionOf),
    ),
  }));
  const first = steps.find(({ groups }) => groups.length > 0)?.groups[0]?.[0];
  if (!first) throw new InputError(`${folder} has stored no rollouts yet`);
  const terms = termsOfRun(config, Object.keys(first.scores));
  return { steps, original: { terms, settings }, seed: Number(config.seed), notes: [] };
}

/** The weights by which `parts` add up to `total` in every completion, if there are any: least squares. */
function weightsOf(log: readonly LoggedCompletion[], parts: string[], total: string): number[] | undefined {
  const product = (a: string, b: string): number =>
    sum(log.map(({ scores }) => (scores[a] ?? 0) * (scores[b] ?? 0)));
  const rows = parts.map((a) => [...parts, total].map((b) => product(a, b)));
  for (const pivot of range(parts.length)) {
    const lead = at(at(rows, pivot), pivot);
    // A column that repeats earlier ones takes no weight.
    const unit = at(rows, pivot).map((value) => (lead > 1e-9 * log.length ? value / lead : 0));
    for (const [index, row] of rows.entries())
      rows[index] =
        index === pivot ? unit : row.map((value, column) => value - at(row, pivot) * at(unit, column));
  }
  const weights = rows.map((row) => Number(at(row, -1).toFixed(4)) || 0);
  const fits = ({ scores }: LoggedCompletion): boolean =>
    Math.abs(
      sum(parts.map((name, index) => at(weights, index) * (scores[name] ?? 0))) - (scores[total] ?? 0),
    ) < 2e-3;
  return log.every(fits) ? weights : undefined;
}

export async function rewardsOfLog(file: string, options: LogDescription): Promise<StoredRewards> {
  const { algorithm = "grpo", trainedWith = {}, threshold = 1 } = options;
  const settings = onlineSettings(algorithm, "algorithm");
  const { completions, columns, totals, notes: doubts } = await readRewardLog(file, options);
  const parts = columns.filter((name) => !totals.includes(name));
  const total = totals.find((name) => weightsOf(completions, parts, name));
  const fitted = total === undefined ? undefined : weightsOf(completions, parts, total);
  const names =
    parts.length > 0 && fitted
      ? parts
      : columns.filter((name) => !/^(total|final)/i.test(name) || name === columns[0]);
  const outcome =
    options.outcome ?? names.find((name) => /(^|[\W_])(acc|correct|outcome)/i.test(name)) ?? at(names, 0);
  const terms = names.map(
    (name, index): Term => ({
      name,
      weight: trainedWith[name] ?? fitted?.[index] ?? 1,
      outcome: name === outcome,
    }),
  );
  checkTermNames([outcome, ...Object.keys(trainedWith)], terms);

  const completionOf = ({ scores }: LoggedCompletion): Completion => ({
    length: 1,
    truncated: false,
    scores,
    reward: names.some((name) => scores[name] != null) ? sumReward(terms, ({ name }) => scores[name]) : null,
    correct: scores[outcome] == null ? null : scores[outcome] >= threshold,
  });
  const steps = [...groupBy(completions, ({ step }) => step).values()].map((batch, index) => ({
    step: index + 1,
    groups: [...groupBy(batch, ({ group }) => group).values()].map((group) => group.map(completionOf)),
  }));
  const sizes = [...new Set(steps.flatMap(({ groups }) => groups.map(({ length }) => length)))].sort(
    (a, b) => a - b,
  );
  if (at(sizes, -1) < 2) {
    throw new InputError(
      `${file}: every group has one completion. Name the column that a prompt's completions share with --group-by, or give --group-size.`,
    );
  }
  const notes = [
    ...doubts,
    `Read groups of ${sizes.length > 1 ? `${sizes[0]} to ` : ""}${at(sizes, -1)} in ${steps.length} step(s), as ${settings.use} would weigh them.`,
    `The reward is ${terms.map(({ name, weight }) => `${weight} × ${name}`).join(" + ")}` +
      `${fitted && parts.length > 0 ? `, by the column ${total}` : ""}, and ${outcome} is the outcome.`,
    ...totals
      .filter((name) => names.includes(name) && names.length > 1)
      .map(
        (name) =>
          `No weights give the column ${name} from the others, so it counts as a reward of its own. ` +
          "If it is a total, list the rewards with --terms.",
      ),
  ];
  return { steps, original: { terms, settings }, seed: 0, notes };
}
