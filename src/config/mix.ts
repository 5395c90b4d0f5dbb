// `data` as several named sets, each with a weight and rewards of its own.

import { z } from "zod";
import { isRecord } from "../base/objects.js";
import { divideSet, loadMix } from "../data/mix.js";
import { type DataSource, dataSourceSchema, defaultRewardOf } from "../data/source.js";
import { isSource, type SourceObject } from "../data/source-schema.js";
import type { LoadedData, LoadOptions } from "../data/split.js";
import { loadData } from "../data/split.js";
import { type RewardSpec, rewardSpecSchema } from "../verify/spec.js";
import { storableSpec } from "../verify/stored-spec.js";
import type { ProblemSettings } from "./problem-rules.js";
import { problemRules } from "./problem-rules.js";
import { promptColumns } from "./shared.js";

interface SetOptions {
  /** Its share of each step's rows is its weight over the sum of weights. Default 1. */
  weight?: number;
  /** Default: the config's `rewards`, or else its task's. */
  rewards?: RewardSpec[];
}

export type Mix = Record<string, DataSource | ((SourceObject | { data: DataSource }) & SetOptions)>;

export interface MixedSet extends SetOptions {
  name: string;
  data: DataSource;
  weight: number;
}

export function isMix(data: unknown): data is Mix {
  return isRecord(data) && !isSource(data) && Object.keys(data).length > 0;
}

const setSchema = z.strictObject({
  data: dataSourceSchema,
  weight: z.number().positive().default(1),
  rewards: z.array(rewardSpecSchema).min(1).optional(),
});

const mixSchema = z.record(z.string().regex(/^\w[\w.-]*$/), z.preprocess(divideSet, setSchema), {
  error: "a set's name is letters, digits, . - and _",
});

export const trainDataSchema = z.custom<DataSource | Mix>().superRefine((value, context) => {
  const issues = (isMix(value) ? mixSchema : dataSourceSchema).safeParse(value).error?.issues ?? [];
  for (const { message, path } of issues) context.addIssue({ code: "custom", message, path });
});

/** A set has `rewards` unless the config's own, `shared`, are to score it. */
export function setsOf(mix: Mix, shared: readonly RewardSpec[]): MixedSet[] {
  return Object.entries(mixSchema.parse(mix)).map(([name, set]) => {
    const task = shared.length === 0 ? defaultRewardOf(set.data) : undefined;
    return { name, ...set, rewards: set.rewards ?? (task ? [task] : undefined) };
  });
}

/** A run's rows, from one source or from a mix. */
export function loadSets(
  settings: ProblemSettings & { data: DataSource | Mix; rewards: readonly RewardSpec[] },
  given: Omit<LoadOptions, "data">,
): Promise<LoadedData> {
  const { data, rewards } = settings;
  // An environment or an agent may make the prompt itself, unless the row is also to be trained on as it stands.
  const needed = (columns: readonly string[] | undefined): string[] | undefined =>
    columns?.length === 1 && promptColumns(settings).length === 0 && /^prompt\b/.test(String(columns[0]))
      ? []
      : columns && [...columns];
  const options = {
    ...given,
    require: needed(given.require),
    evalRequire: needed(given.evalRequire),
    rules: problemRules(settings),
  };
  if (!isMix(data)) return loadData({ ...options, data });
  const sets = setsOf(data, rewards).map((set) => ({ ...set, rewards: set.rewards?.map(storableSpec) }));
  return loadMix(sets, options);
}
