// From a valid spec to a reward that is ready to call, on the thread that suits it.
import { parse, resolve } from "node:path";
import { InputError, parseInput } from "../base/errors.js";
import { importUserModule, isModulePath } from "../base/module.js";
import { isRecord } from "../base/objects.js";
import type { BuiltIn, Check } from "./built-in.js";
import { ensemble, type Reward, route } from "./combine.js";
import { type Caller, directCaller, guardedCaller } from "./guard.js";
import { startPool } from "./pool.js";
import { builtIns } from "./registry.js";
import {
  ensembleOptions,
  type FullSpec,
  fullSpec,
  isEnsemble,
  isPlaceholder,
  memberSpecSchema,
  moduleOptions,
  ownOptions,
  type RewardSpec,
  routeOptions,
} from "./spec.js";
import type { GroupRewardFunction, RewardFunction } from "./types.js";

export interface Loading {
  extra: Readonly<Record<string, BuiltIn>>;
  /** Collects what must be called when scoring ends. */
  closers: (() => void | Promise<void>)[];
}

const defaultSeconds = 30;

function leaf(name: string, call: Caller, traits: Partial<Reward>): Reward {
  return {
    name,
    judge: async (inputs) =>
      (await call(inputs)).map((ruling) => ({ ...ruling, passed: (ruling.verdict.score ?? 0) >= 1 })),
    sameAnswer: traits.sameAnswer ?? ((first, second) => first.trim() === second.trim()),
    grouped: traits.grouped ?? false,
    costly: traits.costly ?? false,
  };
}

function loadFunction(use: RewardFunction | GroupRewardFunction, spec: FullSpec): Reward {
  const grouped = spec.group === true;
  const check: Check = grouped
    ? { scoreGroup: use as GroupRewardFunction }
    : { score: use as RewardFunction };
  // A function that is written in place takes the name of the key that holds it.
  const name = ["", "use", "default", "reward"].includes(use.name) ? "custom" : use.name;
  return leaf(name, guardedCaller(check, spec.timeout ?? defaultSeconds), { grouped });
}

async function loadModule(path: string, spec: FullSpec, loading: Loading): Promise<Reward> {
  const { group, workers } = parseInput(moduleOptions, spec, path);
  const { name } = parse(path);
  const job = { module: resolve(path), group, seconds: spec.timeout ?? defaultSeconds };
  const pool = workers > 0 ? await startPool(job, workers) : undefined;
  if (pool) {
    loading.closers.push(pool.close);
    return leaf(name, pool.call, { grouped: group });
  }
  const exported = (await importUserModule(path)).default;
  if (typeof exported === "function") return { ...loadFunction(exported as RewardFunction, spec), name };
  if (!isRecord(exported) || exported.use === undefined) {
    throw new InputError(`${path} must export a reward: export default ({ response, row }) => ...`);
  }
  const inner = parseInput(memberSpecSchema, exported, `the default export of ${path}`);
  return loadMember({ name, ...fullSpec(inner) } as RewardSpec, spec, loading);
}

async function loadBuiltIn(name: string, spec: FullSpec, loading: Loading): Promise<Reward> {
  const injected = Object.hasOwn(loading.extra, name) ? loading.extra[name] : undefined;
  const builtIn = injected ?? builtIns.get(name);
  if (!builtIn) {
    throw new InputError(
      `the ${name} reward runs a model, so it works in training and evaluation but not here`,
    );
  }
  const given = ownOptions(spec, builtIn.options);
  const valid = Object.keys(builtIn.options.shape);
  const unknown = Object.keys(given).find((key) => given[key] !== undefined && !valid.includes(key));
  if (unknown) throw new InputError(`${name} has no option ${unknown}. It takes: ${valid.join(", ")}`);
  const options = parseInput(builtIn.options, given, `reward ${name}`);
  const check = await builtIn.create(options);
  if (check.close) loading.closers.push(() => check.close?.());
  const grouped = "scoreGroup" in check;
  const traits = { grouped, sameAnswer: check.sameAnswer, costly: Boolean(injected || builtIn.paid) };
  const usual = builtIn.runs === "guarded" ? defaultSeconds : undefined;
  const seconds = valid.includes("timeout") ? undefined : (spec.timeout ?? usual);
  return leaf(name, seconds === undefined ? directCaller(check) : guardedCaller(check, seconds), traits);
}

/** A member has the time-out of the reward that holds it, unless it sets its own. */
function loadMember(member: RewardSpec, holder: FullSpec, loading: Loading): Promise<Reward> {
  return loadReward({ timeout: holder.timeout, ...fullSpec(member) }, loading);
}

function placeholderIn(value: unknown): string | undefined {
  if (isPlaceholder(value)) return String(value);
  const plain = Array.isArray(value) || (isRecord(value) && !("~standard" in value));
  return plain ? Object.values(value).map(placeholderIn).find(Boolean) : undefined;
}

async function loadUse(spec: FullSpec, loading: Loading): Promise<Reward> {
  const { use } = spec;
  if (typeof use === "function") return loadFunction(use, spec);
  if (isEnsemble(use)) {
    const members: Reward[] = [];
    for (const member of parseInput(ensembleOptions, spec, use).of) {
      members.push(await loadMember(member, spec, loading));
    }
    return ensemble(use, members);
  }
  if (use === "route") {
    const { column, cases, otherwise } = parseInput(routeOptions, spec, use);
    const loaded = new Map<string, Reward>();
    for (const [value, member] of Object.entries(cases)) {
      loaded.set(value, await loadMember(member, spec, loading));
    }
    return route(column, loaded, otherwise ? await loadMember(otherwise, spec, loading) : undefined);
  }
  const missing = placeholderIn(spec);
  if (missing) {
    throw new InputError(
      `a reward of this run can't be rebuilt from its folder (${missing.slice(1, -1)}). ` +
        "Give the rewards again: in code, or with --reward and a module.",
    );
  }
  return isModulePath(use) ? loadModule(use, spec, loading) : loadBuiltIn(use, spec, loading);
}

export async function loadReward(spec: FullSpec, loading: Loading): Promise<Reward> {
  const reward = await loadUse(spec, loading);
  const named = { ...reward, name: spec.name ?? reward.name };
  const { threshold } = spec;
  if (threshold === undefined) return named;
  return {
    ...named,
    judge: async (inputs) =>
      (await reward.judge(inputs)).map((judged) => {
        const { score, skipped } = judged.verdict;
        // The 0 of a call that failed passes no threshold, however low.
        return { ...judged, passed: score !== null && !skipped && !judged.fault && score >= threshold };
      }),
  };
}
