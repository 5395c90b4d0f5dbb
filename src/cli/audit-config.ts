// Reads what the audit needs from a training config: the data and rewards of each stage.

import { z } from "zod";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { agentKeyOf, episodeSettingsOf, episodeSettingsShape, withPatchDefault } from "../config/episodes.js";
import type { Config } from "../config/keys.js";
import { namesConfig, readConfig } from "../config/read.js";
import { divideSet } from "../data/mix.js";
import { columnsSchema, dataSourceSchema } from "../data/source.js";
import { isSource } from "../data/source-schema.js";
import { evalDataSchema } from "../data/split.js";
import { onlinePresets } from "../objective/presets.js";
import { planStages } from "../pipeline/plan.js";
import { promptSettingsOf, promptSettingsShape } from "../text/prompt-settings.js";
import { termSpecSchema } from "../verify/episode-rewards.js";

/** The keys that only training reads are let through unchecked. */
export const auditSchema = z.object({
  data: dataSourceSchema,
  evalData: evalDataSchema.optional(),
  rewards: z.preprocess((given) => [given].flat(), z.array(termSpecSchema)).optional(),
  columns: columnsSchema.optional(),
  attacks: dataSourceSchema.optional(),
  sample: z.int().min(1).optional(),
  ...promptSettingsShape,
  ...episodeSettingsShape,
});

/** Each set of a mix, under its own rewards. Rows that a stage has yet to sample can't be audited. */
function setsToAudit(stage: Record<string, unknown>): Record<string, unknown>[] {
  const sets =
    isRecord(stage.data) && !isSource(stage.data) ? Object.values(stage.data).map(divideSet) : [stage];
  return sets
    .map(({ data, rewards }) => ({ ...stage, data, rewards: rewards ?? stage.rewards }))
    .filter(({ data }) => !String(isRecord(data) ? data.file : data).startsWith("stage:"));
}

/** One set of options for each stage and data set that has rewards. Undefined if `path` holds rows. */
export function auditsInConfig(path: string): Config[] | undefined {
  if (!namesConfig(path)) return undefined;
  const config = readConfig(path);
  const stages = config.stages === undefined ? [] : planStages(config);
  const rewarded = stages.filter(
    ({ makes, method }) => makes === "data" || Object.hasOwn(onlinePresets, method),
  );
  const sets = (rewarded.length > 0 ? rewarded.map((stage) => stage.config) : [config]).flatMap(setsToAudit);
  if (sets.length === 0)
    throw new InputError(`${path}: all its rows come from stages. Audit a data file instead.`);
  return sets.map((set) => {
    const { data, evalData, rewards, columns, promptTemplate } = set;
    const played = agentKeyOf(set) && { ...episodeSettingsOf(set), ...promptSettingsOf(set) };
    return withPatchDefault({ data, evalData, rewards, columns, promptTemplate, ...played }) as Config;
  });
}
