import { z } from "zod";
import { urlSchema } from "../base/endpoint.js";
import { incidental, input } from "./keys.js";

/** `true` stands for the options' defaults. */
function optional<Options extends z.ZodObject>(
  options: Options,
): z.ZodDefault<z.ZodUnion<readonly [z.ZodBoolean, Options]>> {
  const keys = Object.keys(options.shape).join(", ");
  return z.union([z.boolean(), options], `expected true, false or { ${keys} }`).default(false);
}

export const earlyStoppingSchema = z.strictObject({
  /** By default accuracy, or loss where the run has none. */
  measure: z.enum(["accuracy", "reward", "agreement", "loss"]).optional(),
  /** Evaluations in a row without a new best, after which the run stops. */
  patience: z.int().min(1).default(3),
  /** A smaller gain than this is not a new best. */
  minGain: z.number().min(0).default(0),
  /** The held-out set to choose on. By default the one named `validation`, or else half of the first. */
  set: z.string().min(1).optional(),
});

export const probeSchema = z.strictObject({
  /** By default, the built-in general text. */
  file: z.string().min(1).optional(),
});

export const curriculumSchema = z.strictObject({
  /** Fresh rows that compete for each place in a step. */
  candidates: z.int().min(1).max(64).default(4),
  /** Rows that agree in these columns are taken to be about as hard as each other. */
  by: z.array(z.string()).optional(),
});

const mlflowUrl = urlSchema(
  "http://HOST:5000",
  "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and _PASSWORD",
);
const mlflowSchema = z.union(
  [
    mlflowUrl,
    z.strictObject({ url: mlflowUrl, experiment: z.string().min(1).max(500).optional() }),
    z.literal(false),
  ],
  "expected the server's address, { url, experiment } or false",
);

/** Undefined if the run is not tracked. */
export function mlflowOptionsOf(
  setting: z.output<typeof mlflowSchema> | undefined,
): { url: string; experiment: string } | undefined {
  if (!setting) return undefined;
  const { url, experiment } = typeof setting === "string" ? { url: setting, experiment: undefined } : setting;
  return { url, experiment: experiment ?? (process.env.MLFLOW_EXPERIMENT_NAME || "rlvr-ts") };
}

/** Fields to spread into the training config's schema. */
export const watchSettingsShape = {
  earlyStopping: optional(earlyStoppingSchema).describe(
    "Keep the weights that do best on validation rows, and stop when none do better: true, or { measure, patience, minGain, set }.",
  ),
  forgettingProbe: input(
    "probe",
    optional(probeSchema).describe(
      "Measure perplexity and calibration on general text at each evaluation: true, or { file } for your own text.",
    ),
  ),
  curriculum: optional(curriculumSchema).describe(
    "Prefer prompts that are sometimes solved: true, or { candidates, by }.",
  ),
  stopWithoutSignal: incidental(
    z
      .int()
      .min(0)
      .default(25)
      .describe("Stop a longer run if this many first steps give no signal at all. 0: never."),
  ),
  tensorboard: incidental(z.boolean().default(true).describe("Write TensorBoard event files into the run.")),
  mlflow: incidental(
    mlflowSchema.optional().describe("An MLflow server to log to: its URL, or {url, experiment}."),
  ),
};

/** Undefined if the setting is off. */
export function optionsOf<Options extends z.ZodObject>(
  schema: Options,
  setting: boolean | z.output<Options>,
): z.output<Options> | undefined {
  return setting === false ? undefined : schema.parse(setting === true ? {} : setting);
}
