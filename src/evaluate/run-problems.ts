// The rows that a run held out. Where it did not keep them, they are found again from its config and checked against
// those that it evaluated.

import { InputError } from "../base/errors.js";
import { downloadEvents, type Reporter } from "../base/progress.js";
import { sourcesIn } from "../config/inputs.js";
import { isMix, loadSets, setsOf } from "../config/mix.js";
import { problemRules } from "../config/problem-rules.js";
import type { Settings } from "../config/train.js";
import { earlyStoppingSchema, optionsOf } from "../config/watching.js";
import { promptInFirstRelease } from "../data/first-release.js";
import type { ProblemRules } from "../data/problem.js";
import { promptKey } from "../data/problem.js";
import { defaultRewardOf } from "../data/source.js";
import type { LoadedData, LoadOptions } from "../data/split.js";
import { heldOutFilter, readEvalSets } from "../data/split.js";
import type { Row } from "../data/types.js";
import { setColumn } from "../data/types.js";
import { splitValidation } from "../data/validation.js";
import { isRun, RunReader } from "../store/run-reader.js";
import { messagesOf, type PromptSettings } from "../text/prompt-settings.js";
import { isPlaceholder, type RewardSpec } from "../verify/spec.js";
import { evaluatedPrompts } from "./lineage.js";

export interface HeldOutSet {
  name: string;
  rows: Row[];
  /** Those of its set in a mix, or else the run's, or else its task's. */
  rewards: RewardSpec[] | undefined;
}

/** The keys of a run's stored config that decide its rows. */
type RunConfig = Pick<
  Settings,
  "data" | "evalData" | "evalSize" | "columns" | "rewards" | "earlyStopping" | "splitBy"
> &
  PromptSettings;

const advice = "Name the problems with --data.";

/** With evalData, the training rows decide nothing, and need not be there any more. */
async function splitAgain(
  config: RunConfig,
  options: Omit<LoadOptions, "data">,
): Promise<Pick<LoadedData, "train" | "evalSets">> {
  return config.evalData
    ? { train: [], evalSets: await readEvalSets(config.evalData, options) }
    : loadSets(config, options);
}

function withRewards({ data, rewards: shared }: RunConfig, name: string, rows: Row[]): HeldOutSet {
  const mixed = isMix(data) ? setsOf(data, shared) : [];
  const own = mixed.find((set) => set.name === name);
  if (own) for (const row of rows) row[setColumn] = name;
  return { name, rows, rewards: own?.rewards ?? (shared.length > 0 ? shared : mixed[0]?.rewards) };
}

/** Never the rows that early stopping chose the weights on, nor rows that a changed file has put among them. */
export async function heldOutSets(
  folder: string,
  require: string[],
  reporter: Reporter,
): Promise<HeldOutSet[]> {
  const run = new RunReader(folder);
  const { config: stored, firstReleaseSplit } = run.manifest();
  const config = stored as unknown as RunConfig;
  const kept = run.heldOutSets();
  if (kept) return Object.entries(kept).map(([name, rows]) => withRewards(config, name, rows));
  const split = { rules: problemRules(config), firstReleaseSplit };
  const recorded = run.evaluations().filter(({ step }) => step === 0);
  const sources = sourcesIn({ data: config.evalData ?? config.data });
  if (recorded.length === 0 && config.evalData === undefined && !sources.every(defaultRewardOf))
    throw new InputError(`${folder} trained on all its rows, and held none out. ${advice}`);
  if (sources.some(isPlaceholder))
    throw new InputError(`the rows of ${run.folder} were given in code. ${advice}`);

  const { train, evalSets: all } = await splitAgain(config, {
    ...config,
    ...downloadEvents(reporter),
    ...split,
    evaluate: true,
    require: [],
    evalRequire: require,
  });
  const stopping = optionsOf(earlyStoppingSchema, config.earlyStopping ?? false);
  const { sets, validation } = stopping
    ? splitValidation(all, stopping.set, split)
    : { sets: all, validation: undefined };
  if (recorded.length === 0)
    return Object.entries(sets).map(([name, rows]) => withRewards(config, name, rows));

  const tests = recorded.filter(({ set }) => set !== validation);
  return tests.map(({ set: name, rows: count }) => {
    const seen = new Set(run.evaluatedRows(0, name).map(({ prompt }) => promptKey({ prompt })));
    // Rows that the first release misread split another way now.
    const rows = [...(sets[name] ?? []), ...train].filter((row) =>
      [row.prompt, promptInFirstRelease(row)].some((prompt) =>
        seen.has(promptKey({ prompt: prompt ?? messagesOf(row, config) })),
      ),
    );
    if (rows.length === 0)
      throw new InputError(`the data of ${folder} no longer has the rows of ${name}. ${advice}`);
    if (rows.length < count)
      reporter.onWarning?.(
        `the run's data has changed, and only ${rows.length} of the ${count} rows of ${name} are left`,
      );
    return withRewards(config, name, rows);
  });
}

/** How many of `rows` would spoil what the run `model` was evaluated on. 0 for any other model. */
export function countHeldOut(model: string | undefined, rows: readonly Row[], rules: ProblemRules): number {
  if (model === undefined || !isRun(model)) return 0;
  const run = new RunReader(model);
  const kept = run.heldOutSets();
  const filter = kept
    ? heldOutFilter(Object.values(kept), { rules: problemRules(run.manifest().config) }, rules)
    : heldOutFilter([evaluatedPrompts(run)], {}, rules);
  return rows.length - filter([...rows]).length;
}
