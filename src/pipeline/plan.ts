// A config with `stages`, as a list of whole configs: the top-level keys are every stage's defaults.

import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { mapValues, pick, withoutUndefined } from "../base/objects.js";
import type { Config } from "../config/keys.js";
import { strictSchema } from "../config/keys.js";
import type { FormatName, SampleConfig } from "../config/sample.js";
import { sampleConfigShape } from "../config/sample.js";
import { type TrainConfig, trainConfigShape } from "../config/train.js";
import { algorithmSchema } from "../objective/algorithm.js";
import { trainsScorer } from "../objective/presets.js";

/** `null` drops a default. */
type Overrides<Keys> = { [Key in Exclude<keyof Keys, "out">]?: Keys[Key] | null };

/** A stage trains, or with `sample` it writes data for later ones. */
export type StageConfig = { name?: string } & (
  | Overrides<TrainConfig>
  | (Overrides<SampleConfig> & { sample: Overrides<SampleConfig> })
);

export type PipelineConfig = Partial<TrainConfig> & { stages: StageConfig[] };

export interface Stage {
  name: string;
  /** Its folder inside the pipeline's. */
  folder: string;
  /** What it leaves: a model that answers, a model that scores, or rows. */
  makes: "policy" | "scorer" | "data";
  /** The algorithm's name, or `sample`. */
  method: string;
  formats: FormatName[];
  /** Other stages still stand in it as `stage:NAME`. */
  config: Config;
  /** The keys that it takes from the top level. */
  inherits: string[];
}

/** The name of the pipeline's starting model. */
export const baseName = "base";

const stagesSchema = z.object({
  stages: z
    .array(
      z.looseObject({
        name: z
          .string()
          .regex(/^\w[\w.-]{0,59}$/, "a stage's name is up to 60 letters, digits, . - and _")
          .optional(),
        sample: z.looseObject({}, "expected the keys of rlvr sample, as in { format: sft }").optional(),
        out: z.undefined("a stage's folder lies in the pipeline's, so set out at the top only").optional(),
      }),
      "expected a list of stages",
    )
    .min(1, "give at least one stage"),
});

const topLevelKeys = strictSchema(
  mapValues({ stages: undefined, ...trainConfigShape }, () => z.unknown().optional()),
);

/** The pipeline's keys that stages inherit. */
export function defaultsOf(config: Config): Config {
  const { stages: _, out: __, ...defaults } = withoutUndefined(config);
  parseInput(topLevelKeys, defaults, "bad config");
  return defaults;
}

function kindOf(config: Config, samples: boolean, what: string): Pick<Stage, "makes" | "method" | "formats"> {
  if (samples) {
    const { format } = parseInput(z.object({ format: sampleConfigShape.format }), config, what);
    return { makes: "data", method: "sample", formats: [format].flat() };
  }
  const { use } = parseInput(
    z.object({ algorithm: algorithmSchema.prefault("dr-grpo") }),
    config,
    what,
  ).algorithm;
  return { makes: trainsScorer(use) ? "scorer" : "policy", method: use, formats: [] };
}

export function planStages(config: Config): Stage[] {
  const { model: base, revision, ...defaults } = defaultsOf(config);
  const firstSeed = parseInput(z.object({ seed: trainConfigShape.seed }), defaults, "bad config").seed;
  const stages: Stage[] = [];
  for (const [index, { name: given, sample, ...keys }] of parseInput(
    stagesSchema,
    config,
    "bad config",
  ).stages.entries()) {
    const own = withoutUndefined({ ...keys, ...sample });
    const kind = kindOf({ ...defaults, ...own }, sample !== undefined, `stage ${given ?? index + 1}`);
    const isTaken = (name: string): boolean =>
      name === baseName || stages.some((stage) => stage.name === name);
    const name = given ?? (isTaken(kind.method) ? `${kind.method}-${index + 1}` : kind.method);
    if (isTaken(name))
      throw new InputError(`stages: the name ${name} is taken. Give stage ${index + 1} another.`);

    const inherited = pick(defaults, (key) =>
      // A scorer is measured on pairs or labels, which the pipeline's held-out problems don't have.
      sample ? Object.hasOwn(sampleConfigShape, key) : kind.makes === "policy" || key !== "evalData",
    );
    const previous = stages.findLast(({ makes }) => makes === "policy")?.name ?? baseName;
    const model = own.model ?? (own.endpoint === undefined ? `stage:${previous}` : undefined);
    const start =
      model === `stage:${baseName}` ? { model: base, revision: own.revision ?? revision } : { model };
    // Two stages on one data set would otherwise begin with the same rows.
    const seed = own.seed ?? firstSeed + index;
    const whole = pick({ ...inherited, ...own, ...start, seed }, (_, value) => value != null);
    const inherits = Object.keys(inherited).filter((key) => !Object.hasOwn(own, key));
    stages.push({ name, folder: `${index + 1}-${name}`, ...kind, config: whole, inherits });
  }
  return stages;
}
