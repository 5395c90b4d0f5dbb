// What a config, a flag or a program may write for one reward, and its validation.
import { z } from "zod";
import { isModulePath } from "../base/module.js";
import { isRecord, pick } from "../base/objects.js";
import type { Row } from "../data/types.js";
import { builtIns, injectedNames } from "./registry.js";
import type { GroupRewardFunction, RewardFunction } from "./types.js";

/** The options that every reward takes. */
export interface RewardOptions {
  /** Its name in logs, and for `gate`. */
  name?: string;
  /** Its factor in the sum of rewards. Default 1. */
  weight?: number;
  /** The score at which it passes. Default 1. */
  threshold?: number;
  /** Makes this the reward that decides correctness. By default the first one does. */
  outcome?: boolean;
  /** Scores 0 unless another reward passes: the outcome (`true`), or the one with this name. */
  gate?: boolean | string;
  /** Seconds that one call may take. */
  timeout?: number;
  /** How training credits this reward's step scores. */
  credit?: unknown;
  /** A control for training: permutes this reward's values within each group. */
  shuffle?: boolean;
}

/** A built-in's name, a module's path, a function, or one of these as `use` beside its options. */
export type RewardSpec<R = Row> =
  | string
  | RewardFunction<R>
  | (RewardOptions & { use: RewardFunction<R>; group?: false })
  | (RewardOptions & { use: GroupRewardFunction<R>; group: true })
  | (RewardOptions & { use: string; [option: string]: unknown });

/** A spec in its long form. */
export type FullSpec = RewardOptions & {
  use: string | RewardFunction | GroupRewardFunction;
  [option: string]: unknown;
};

const ensembleNames = ["all", "any", "majority", "min"] as const;
export type EnsembleName = (typeof ensembleNames)[number];

export function isEnsemble(use: unknown): use is EnsembleName {
  return ensembleNames.some((name) => name === use);
}

export function fullSpec(spec: RewardSpec): FullSpec {
  return typeof spec === "object" ? { ...spec } : { use: spec };
}

const memberShape = {
  name: z.string().min(1).optional(),
  threshold: z.number().optional(),
  timeout: z.number().positive().max(86_400).optional(),
};
export const termShape = {
  ...memberShape,
  weight: z.number().optional(),
  outcome: z.boolean().optional(),
  gate: z.union([z.boolean(), z.string().min(1)]).optional(),
  credit: z.unknown().optional(),
  shuffle: z.boolean().optional(),
};

/** The options of a spec that are for its built-in. One that declares `timeout` keeps its own time. */
export function ownOptions(spec: FullSpec, schema: z.ZodObject): Record<string, unknown> {
  const isOwn = (key: string): boolean =>
    key !== "use" && (Object.hasOwn(schema.shape, key) || !Object.hasOwn(termShape, key));
  return Object.fromEntries(Object.entries(spec).filter(([key]) => isOwn(key)));
}

/** Stands in a stored spec for what can't or mustn't be written down. */
export function placeholder(what: string): string {
  return `<not stored: ${what}>`;
}

export function isPlaceholder(value: unknown): boolean {
  return typeof value === "string" && value.startsWith("<not stored: ");
}

function specSchema(shape: z.ZodRawShape): z.ZodType<RewardSpec, RewardSpec> {
  return z.custom<RewardSpec>().superRefine((value, context) => {
    for (const issue of issuesOf(value, shape)) context.addIssue({ ...issue });
  });
}

/** One of a config's `rewards`. Parsing checks it and leaves it as it is. */
export const rewardSpecSchema = specSchema(termShape);
/** A reward inside an ensemble or a route, or one that a module exports. */
export const memberSpecSchema = specSchema(memberShape);

export const ensembleOptions = z.object({ of: z.array(memberSpecSchema).min(1) });
export const routeOptions = z.object({
  column: z.string().min(1),
  cases: z.record(z.string(), memberSpecSchema),
  otherwise: memberSpecSchema.optional(),
});
const functionOptions = z.object({ group: z.boolean().default(false) });
export const moduleOptions = functionOptions.extend({ workers: z.int().min(0).max(64).default(1) });

function optionsOf(use: unknown): z.ZodObject | undefined {
  if (typeof use !== "string") return functionOptions;
  if (isEnsemble(use)) return ensembleOptions;
  if (use === "route") return routeOptions;
  return isModulePath(use) ? moduleOptions : builtIns.get(use)?.options;
}

function problem(message: string, ...path: string[]): z.core.$ZodIssue {
  return { code: "custom", message, path };
}

function issuesOf(value: unknown, shape: z.ZodRawShape): z.core.$ZodIssue[] {
  const spec = isRecord(value) ? value : { use: value };
  const { use } = spec;
  if (typeof use !== "string" && typeof use !== "function") {
    return [problem("a reward is a name, a module's path, a function, or { use: ONE_OF_THESE, ...options }")];
  }
  const common = z.object(shape).safeParse(spec).error?.issues ?? [];
  if (isPlaceholder(use) || (typeof use === "string" && injectedNames.includes(use))) return common;
  const schema = optionsOf(use);
  if (!schema) {
    const names = [...builtIns.keys(), ...injectedNames, ...ensembleNames, "route"].join(", ");
    return [
      problem(`no reward is named "${use}". Give the path of a .ts or .js module, or one of: ${names}`),
    ];
  }
  const valid = [...new Set([...Object.keys(schema.shape), ...Object.keys(shape)])];
  const label = typeof use === "string" ? use : "a function";
  const unknown = Object.keys(spec)
    .filter((key) => key !== "use" && spec[key] !== undefined && !valid.includes(key))
    .map((key) =>
      Object.hasOwn(termShape, key)
        ? problem("belongs on the reward in the list of rewards, not on one inside it", key)
        : problem(`${label} has no such option. It takes: ${valid.join(", ")}`, key),
    );
  if (unknown.length > 0 || common.length > 0) return [...unknown, ...common];
  const own = ownOptions(spec as FullSpec, schema);
  return Object.values(own).some(isPlaceholder) ? [] : (schema.safeParse(own).error?.issues ?? []);
}

/** The index of the outcome among a config's rewards. */
export function outcomeIndex(specs: readonly { outcome?: boolean }[]): number {
  const marked = specs.findIndex((spec) => spec.outcome);
  return marked >= 0 ? marked : specs.findIndex((spec) => spec.outcome !== false);
}

/** Options that change what a reward adds to training, or how it is run, and never which answers pass. */
const besideGrading = ["name", "weight", "outcome", "credit", "shuffle", "workers", "concurrency"];

/** What decides correctness. Accuracies can be compared only where this is the same. */
export function graderOf(rewards: readonly RewardSpec[]): RewardSpec | undefined {
  const specs = rewards.map(fullSpec);
  const outcome = specs[outcomeIndex(specs)];
  if (!outcome) return undefined;
  // Partial credit can pass only a threshold under 1.
  const ignored = (outcome.threshold ?? 1) < 1 ? besideGrading : [...besideGrading, "partial"];
  return pick(outcome, (key) => !ignored.includes(key)) as RewardSpec;
}
