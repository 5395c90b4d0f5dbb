import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { dataSourceSchema } from "../data/source.js";
import { evalDataSchema } from "../data/split.js";
import { rewardSpecSchema } from "../verify/spec.js";
import { agentKeyOf, withPatchDefault } from "./episodes.js";
import { input, strictSchema } from "./keys.js";
import {
  checkTemperature,
  fallbackRewards,
  serverSchema,
  sharedShape,
  withRunDefaults,
} from "./measuring.js";

const count = z.int().min(1);
const name = z.string().min(1);

export const evalConfigShape = {
  ...sharedShape,
  data: sharedShape.data.describe("A file, a hub data set, or task:NAME. Default: a run's held-out rows."),
  completions: input(
    "data",
    dataSourceSchema.optional().describe("Rows that already have a completion, in place of a model."),
  ),
  evalSize: count.optional().describe("The most rows of each set. Default: all."),
  samples: z
    .int()
    .min(0)
    .max(4096)
    .default(0)
    .describe("Samples for each problem, for pass@k, voting, best-of-N, calibration and diversity."),
  noveltySamples: z
    .int()
    .min(0)
    .max(4096)
    .default(256)
    .describe(
      "The most baseline samples of a problem that it has not solved, to tell sharpened from new. 0: no further ones.",
    ),
  splitBy: z
    .string()
    .min(1)
    .optional()
    .describe("A column whose values are the unit of every interval. Default: a run's own."),
  budgets: z
    .union([z.boolean(), count, z.array(count).max(32)], "expected true or token counts, as in [32, 64]")
    .optional()
    .describe(
      "Token budgets at which to force an answer, as in [32, 64]. true: maxTokens, halved three times.",
    ),
  forceAnswer: name
    .default("\n\nThe final answer is")
    .describe("The text that forces an answer at a budget."),
  by: z
    .union([name, z.array(name)])
    .optional()
    .describe("Columns to divide the results by, such as level."),
  baseline: input(
    "model",
    z
      .union([name, z.boolean(), serverSchema])
      .optional()
      .describe(
        "A model, a run, a server (its URL, or {url, model}) or a file of completions. Default: a run's starting model.",
      ),
  ),
  longMaxTokens: count
    .optional()
    .describe(
      "A larger cap for both models, to tell format from substance. Default: 4 × maxTokens, or 256 more if less.",
    ),
  evalData: evalDataSchema.optional().describe("Further sets, by name, to look for forgetting on."),
  evalRewards: input(
    "rewards by set",
    z
      .record(name, z.union([z.array(rewardSpecSchema).min(1), rewardSpecSchema]))
      .optional()
      .describe("Rewards for those sets, by name. Default: a task's own, and otherwise rewards."),
  ),
  generalText: input(
    "file",
    z
      .union([name, z.boolean()])
      .optional()
      .describe("A text file for perplexity, or true for the built-in text. Default: true with a baseline."),
  ),
  out: name.optional().describe("The evaluation's folder. Default: in the run, or under runs/."),
};

const evalConfigSchema = strictSchema(evalConfigShape);

export type EvalConfig = z.input<typeof evalConfigSchema>;
/** `rewards` are only the caller's own, since a run may have others for each of its sets. */
export type EvalSettings = Omit<z.output<typeof evalConfigSchema>, "budgets"> & { budgets: number[] };

function budgetsOf({ budgets = false, maxTokens }: z.output<typeof evalConfigSchema>): number[] {
  if (budgets === false) return [];
  const listed =
    budgets === true ? [8, 4, 2, 1].map((part) => Math.ceil(maxTokens / part)) : [budgets].flat();
  const largest = Math.max(...listed);
  if (largest <= maxTokens) return [...new Set(listed)].sort((a, b) => a - b);
  throw new InputError(
    `budgets: ${largest} is over maxTokens, which is ${maxTokens}. Add --max-tokens ${largest}.`,
  );
}

export function resolveEvalConfig(given: EvalConfig): EvalSettings {
  const parsed = parseInput(
    evalConfigSchema,
    withPatchDefault({ ...withRunDefaults(given), rewards: given.rewards }),
    "bad config",
  );
  const { model, endpoint, data, completions } = parsed;
  const generates = model !== undefined || endpoint !== undefined;
  const budgets = budgetsOf(parsed);
  checkTemperature(parsed);
  if (!generates && (completions ?? data) === undefined) {
    throw new InputError(
      "say what to evaluate: a run, --model MODEL, --endpoint URL, or a file as --completions FILE",
    );
  }
  if (completions !== undefined && (generates || data !== undefined)) {
    throw new InputError(
      "completions holds the problems and the answers, so leave out model, endpoint and data",
    );
  }
  if (!generates && (budgets.length > 0 || parsed.evalData !== undefined)) {
    throw new InputError("budgets and evalData need a model or an endpoint, and not a file of completions");
  }
  if (generates && parsed.samples < 2 && (parsed.orm ?? parsed.prm) !== undefined) {
    throw new InputError("orm and prm pick among samples. Add --samples N, with N of 2 or more.");
  }
  const agentKey = agentKeyOf(parsed);
  if (agentKey && !generates)
    throw new InputError(`${agentKey}: episodes need a model or an endpoint, and not a file of completions`);
  if (agentKey && (budgets.length > 0 || parsed.longMaxTokens !== undefined))
    throw new InputError(
      `budgets and longMaxTokens continue one completion, so leave them out with ${agentKey}`,
    );
  // Without a model, the rows must bring their completions.
  return generates
    ? { ...parsed, budgets, rewards: parsed.rewards ?? fallbackRewards(parsed) }
    : { ...parsed, budgets, completions: completions ?? data, data: undefined };
}

export function longCapOf({ longMaxTokens, maxTokens }: EvalSettings): number {
  return longMaxTokens ?? Math.min(4 * maxTokens, maxTokens + 256);
}
