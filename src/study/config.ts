// A study as its author writes it, and the checks that need no data.

import { dirname, parse, resolve } from "node:path";
import { z } from "zod";
import { at, range } from "../base/arrays.js";
import { InputError, parseInput } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { resolveConfigPaths } from "../config/inputs.js";
import { strictSchema } from "../config/keys.js";
import { configFileOf, readConfig, recipePrefix } from "../config/read.js";
import type { TrainConfig } from "../config/train.js";
import type { Design } from "./records.js";

export type RunConfig = Record<string, unknown>;

const mostSeeds = 1000;
const mostCells = 10_000;

const name = z.union([z.string().min(1), z.number()], "expected an arm's name").transform(String);
const endpoint = z.string().min(1);
const checker = z.enum(["trace", "steps"]);
const seeds = z.union(
  [z.int().min(1).max(mostSeeds), z.array(z.int()).min(1).max(mostSeeds)],
  "expected a count or a list of whole numbers",
);
const keys = z.custom<Partial<TrainConfig>>(isRecord, "expected the keys of a training config");

const predictionSchema = z
  .strictObject({
    arm: name,
    against: name.optional(),
    endpoint: endpoint.optional(),
    min: z.number().optional(),
    max: z.number().optional(),
    because: z.string().optional(),
  })
  .refine(({ min, max }) => min !== undefined || max !== undefined, "give its band as min, max or both")
  .refine(({ min = -Infinity, max = Infinity }) => min <= max, "min is above max");

const shape = {
  question: z.string().optional(),
  base: z.union([z.string().min(1), keys], "expected a training config, or the path of one").default({}),
  arms: z.record(z.string(), keys.nullable(), "name each arm, with the keys in which it differs from base"),
  control: name.optional(),
  seeds: seeds.default(3),
  freshSeeds: seeds.optional(),
  primary: endpoint.default("accuracy"),
  endpoints: z.array(endpoint).default([]),
  checker: z
    .union([checker, z.record(z.string(), checker)], "expected trace or steps, for all arms or by arm")
    .default("trace"),
  contrasts: z
    .array(z.strictObject({ arm: name, against: name.optional(), candidate: z.boolean().default(false) }))
    .min(1)
    .optional(),
  predictions: z.array(predictionSchema).default([]),
  out: z.string().min(1).optional(),
};

export const studySchema = strictSchema(shape, "Training keys go under base, and a study's own are");

export type StudyConfig = z.input<typeof studySchema>;

/** A design whose arms are still configs to train, without a seed or a folder. */
export interface StudySettings extends Design {
  out: string | undefined;
}

/** Inputs are found from the file's folder. By default the study goes to runs/, under the file's name. */
export function readStudyFile(file: string): StudyConfig {
  const config = readConfig(file);
  const { base, arms, out = `runs/${parse(configFileOf(file)).name}` } = config;
  const from = dirname(configFileOf(file));
  const located = (part: unknown): unknown => (isRecord(part) ? resolveConfigPaths(part, from) : part);
  const each = isRecord(arms) && Object.entries(arms).map(([arm, changes]) => [arm, located(changes)]);
  return {
    ...config,
    base: typeof base === "string" && !base.startsWith(recipePrefix) ? resolve(from, base) : located(base),
    arms: each ? Object.fromEntries(each) : arms,
    out,
  } as StudyConfig;
}

function refuse(message: string): never {
  throw new InputError(`bad study: ${message}`);
}

function repeatIn<T>(items: readonly T[]): T | undefined {
  return items.find((item, index) => items.indexOf(item) !== index);
}

function settleSeeds(given: z.output<typeof studySchema>): Pick<Design, "seeds" | "freshSeeds"> {
  const first = typeof given.seeds === "number" ? range(given.seeds) : given.seeds;
  // Far from the first seeds, so that adding to those does not move these.
  const from = 1000 * (Math.floor(Math.max(0, ...first) / 1000) + 1);
  const { freshSeeds = Math.max(2, first.length) } = given;
  const fresh = typeof freshSeeds === "number" ? range(freshSeeds).map((seed) => from + seed) : freshSeeds;
  const repeat = repeatIn([...first, ...fresh]);
  if (repeat !== undefined) refuse(`the seed ${repeat} stands twice in seeds and freshSeeds. Use each once.`);
  if (fresh.length < 2) refuse("freshSeeds: one seed can confirm nothing. Give two or more.");
  return { seeds: first, freshSeeds: fresh };
}

function settleArms({ base, arms }: z.output<typeof studySchema>): Design["arms"] {
  const names = Object.keys(arms);
  if (names.length < 2) refuse("arms: give a control and at least one arm to compare with it");
  const odd = names.find((arm) => !/^[\p{L}\p{N}][\p{L}\p{N}_.=-]{0,59}$/u.test(arm));
  if (odd !== undefined)
    refuse(`arms: ${JSON.stringify(odd)} names folders, so use up to 60 letters, digits and . _ = -`);
  // A recipe that serves as the base may well have a seed and a folder of its own.
  const { seed: _, out: __, ...recipe } = typeof base === "string" ? readConfig(base) : {};
  const shared = typeof base === "string" ? recipe : base;
  return Object.fromEntries(
    names.map((arm) => {
      const config = resolveConfigPaths({ ...shared, ...arms[arm] }, ".");
      if (config.seed !== undefined) refuse(`arm ${arm} has a seed. List the study's seeds under seeds.`);
      if (config.out !== undefined) refuse(`arm ${arm} has an out. Give out once, beside arms.`);
      if (config.earlyStopping)
        refuse(
          `arm ${arm} has earlyStopping, but endpoints are read after a fixed number of steps. Turn it off.`,
        );
      if (config.stages)
        refuse(`arm ${arm} has stages. Train the earlier stages once, and name that run as the arm's model.`);
      return [arm, config];
    }),
  );
}

export function resolveStudy(config: unknown): StudySettings {
  const given = parseInput(studySchema, config, "bad study");
  const { question, primary, checker, out } = given;
  const arms = settleArms(given);
  const names = Object.keys(arms);
  // An object lists whole-number keys first, so which arm was written first is lost.
  if (given.control === undefined && names.some((arm) => /^\d+$/.test(arm)))
    refuse("control: some arms are named by numbers, so say which arm is the control");
  const control = given.control ?? at(names, 0);
  const others = names.filter((arm) => arm !== control).map((arm) => ({ arm, candidate: false }));
  const contrasts = (given.contrasts ?? others).map((each) => ({ against: control, ...each }));
  const predictions = given.predictions.map((each) => ({ ...each, endpoint: each.endpoint ?? primary }));

  const named = [control, ...(typeof checker === "string" ? [] : Object.keys(checker))];
  for (const { arm, against } of [
    ...named.map((arm) => ({ arm, against: undefined })),
    ...contrasts,
    ...predictions,
  ]) {
    const unknown = [arm, against].find((one) => one !== undefined && !names.includes(one));
    if (unknown !== undefined) refuse(`no arm is named ${unknown}. The arms are ${names.join(", ")}`);
    if (arm === against) refuse(`${arm} is compared with itself. Set against to another arm.`);
  }
  const repeat = repeatIn(contrasts.map(({ arm, against }) => `${arm} against ${against}`));
  if (repeat) refuse(`contrasts: ${repeat} is listed twice`);
  const settled = settleSeeds(given);
  if (names.length * settled.seeds.length > mostCells)
    refuse(`it has over ${mostCells} cells. Use fewer arms or seeds.`);
  const endpoints = [...new Set([primary, ...given.endpoints, ...predictions.map((each) => each.endpoint)])];
  return { question, arms, ...settled, primary, endpoints, checker, contrasts, predictions, out };
}
