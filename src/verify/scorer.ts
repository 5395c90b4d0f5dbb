// Scores completions with a list of rewards: weights, the outcome, gates, and the count of faults.

import { z } from "zod";
import { at, range } from "../base/arrays.js";
import { InputError, parseInput, RunError } from "../base/errors.js";
import { allowManyListeners } from "../base/signals.js";
import type { CallIds, EpisodeLog } from "../data/episode.js";
import type { Row } from "../data/types.js";
import { sumReward } from "../objective/reward.js";
import type { BuiltIn } from "./built-in.js";
import { type Reward, skipped, type TermResult } from "./combine.js";
import {
  environmentReward,
  isEnvironmentTerm,
  sparingFaults,
  termSpecSchema,
  underEnd,
} from "./episode-rewards.js";
import type { BrokenCheck } from "./faults.js";
import { describeFaults, type Fault, FaultLog, type TermFaults } from "./faults.js";
import { type Loading, loadReward } from "./load.js";
import { splitReasoning } from "./reasoning.js";
import { type FullSpec, fullSpec, outcomeIndex, type RewardSpec } from "./spec.js";
import type { RewardInput, Verdict } from "./types.js";

export interface Term {
  /** Unique within a scorer. */
  name: string;
  weight: number;
  threshold: number;
  outcome: boolean;
  credit?: unknown;
  shuffle?: boolean;
}

export interface ScorerCompletion {
  text: string;
  tokenIds?: readonly number[];
  truncated?: boolean;
  /** This completion's own columns, where it came from a file. The default is the group's row. */
  row?: Row;
  episode?: EpisodeLog | undefined;
  calls?: CallIds[] | undefined;
}

export interface Group {
  row: Row;
  completions: readonly ScorerCompletion[];
  step?: number;
  /** Aborting it makes the scoring reject with its reason. */
  signal?: AbortSignal;
}

export interface Scored {
  /** The weighted sum. Null if a term could not judge the row, or if none applies to it. */
  reward: number | null;
  /** Whether the outcome reached its threshold. Null if it could not judge the row, or does not apply. */
  correct: boolean | null;
  answer?: string;
  /** One for each term. */
  verdicts: Verdict[];
}

export interface Scorer {
  terms: readonly Term[];
  /** Some term scores a prompt's completions together. */
  grouped: boolean;
  /** For each term, whether it costs money or needs a model. */
  costly: readonly boolean[];
  /** One result for each completion, in order. Many calls may be in flight. */
  scoreGroup(group: Group): Promise<Scored[]>;
  /** Scores made-up completions, counting no faults. `free` skips the terms that cost money or need a model. */
  probe(group: Group, options: { free: boolean }): Promise<Scored[]>;
  /** Whether the outcome takes two extracted answers for the same. */
  sameAnswer(first: string, second: string): boolean;
  /** One entry for each term, kept up to date. */
  faults: readonly TermFaults[];
  /** Throws a RunError if nearly all of a term's calls failed. */
  check(options?: BrokenCheck): void;
  close(): Promise<void>;
}

export interface ScorerOptions {
  /** Built-ins that this folder can't import, by name. */
  extra?: Record<string, BuiltIn>;
  /** Called for every null, throw and time-out. */
  onFault?: (fault: Fault) => void;
}

interface Part {
  term: Term;
  reward: Reward;
  log: FaultLog;
  /** The index of the term that must pass. */
  gate: number | undefined;
}

const listSchema = z.object({ rewards: z.array(termSpecSchema).min(1, "give at least one reward") });

function namesOf(specs: FullSpec[], rewards: Reward[]): string[] {
  const chosen = specs.flatMap((spec) => spec.name ?? []);
  const repeated = chosen.find((name, index) => chosen.indexOf(name) !== index);
  if (repeated) throw new InputError(`two rewards are named "${repeated}": rename one`);
  const taken = new Set(chosen);
  return rewards.map((reward, index) => {
    if (at(specs, index).name) return reward.name;
    let name = reward.name;
    for (let count = 2; taken.has(name); count++) name = `${reward.name}-${count}`;
    taken.add(name);
    return name;
  });
}

function outcomeOf(specs: FullSpec[]): number {
  const marked = range(specs.length).filter((index) => at(specs, index).outcome);
  if (marked.length > 1) {
    throw new InputError("only one reward can be the outcome: join several with all, any or route");
  }
  const outcome = outcomeIndex(specs);
  if (outcome < 0) throw new InputError("one reward must be the outcome, but each has outcome: false");
  return outcome;
}

function gatesOf(specs: FullSpec[], names: string[], outcome: number): (number | undefined)[] {
  const gates = specs.map(({ gate }) => {
    if (typeof gate !== "string") return gate ? outcome : undefined;
    if (names.includes(gate)) return names.indexOf(gate);
    if (gate === "outcome") return outcome;
    throw new InputError(`gate: no reward is named "${gate}". The rewards are: ${names.join(", ")}`);
  });
  names.forEach((name, index) => {
    let next = gates[index];
    for (let hops = 0; next !== undefined && hops < gates.length; hops++) {
      if (next === index) throw new InputError(`gate: ${name} waits on itself. Gate it on another reward.`);
      next = gates[next];
    }
  });
  return gates;
}

const neverAborts = new AbortController().signal;

function inputsOf({ row, completions, step = 0, signal = neverAborts }: Group): RewardInput[] {
  // Every call in flight may listen to it.
  allowManyListeners(signal);
  return completions.map(({ text, tokenIds = [], truncated = false, row: own = row, episode, calls }) => {
    const { response } = splitReasoning(text);
    return {
      prompt: own.prompt ?? "",
      completion: text,
      response,
      row: own,
      tokenIds,
      truncated,
      step,
      signal,
      ...(episode && {
        messages: episode.messages,
        result: episode.result,
        end: episode.end,
        calls,
        turnRewards: episode.turns.map(({ reward = 0 }) => reward),
      }),
    };
  });
}

/** `called` is false where a gate or a route kept the reward from being asked. */
type Result = TermResult & { called?: false };

async function judgeBehindGate(
  reward: Reward,
  inputs: RewardInput[],
  gate: { name: string; results: Result[] },
): Promise<Result[]> {
  const open = gate.results.map(({ passed, verdict }) => passed || verdict.skipped === true);
  // A group form sees the whole group, or its comparisons would depend on the gate.
  const asked = range(inputs.length).filter((index) => reward.grouped || open[index]);
  const judged = open.includes(true) ? await reward.judge(asked.map((index) => at(inputs, index))) : [];
  const shut = { score: 0, reason: `${gate.name} did not pass` };
  return open.map((isOpen, index) =>
    isOpen ? at(judged, asked.indexOf(index)) : { verdict: { ...shut }, passed: false, called: false },
  );
}

/** Results by term, then by completion. */
function judgeAll(parts: Part[], inputs: RewardInput[], free: boolean): Promise<Result[][]> {
  const started: Promise<Result[]>[] = [];
  const judge = async ({ reward, gate }: Part): Promise<Result[]> => {
    if (free && reward.costly) return inputs.map(() => skipped("not called, since calls have a cost"));
    if (gate === undefined) return reward.judge(inputs);
    return judgeBehindGate(reward, inputs, { name: at(parts, gate).term.name, results: await start(gate) });
  };
  const start = (index: number): Promise<Result[]> => {
    started[index] ??= judge(at(parts, index));
    return started[index];
  };
  return Promise.all(parts.map((_, index) => start(index)));
}

function combine(parts: Part[], results: Result[], outcome: number): Scored {
  const verdicts = results.map((result) => result.verdict);
  // A term that is only watched, with weight 0, can't take a row out of training.
  const matters = (index: number): boolean =>
    index === outcome || at(parts, index).term.weight !== 0 || parts.some(({ gate }) => gate === index);
  const abstains = verdicts.some(({ score }, index) => score === null && matters(index));
  const judged = !abstains && verdicts.some((verdict) => !verdict.skipped);
  const total = sumReward(
    parts.map(({ term }) => term),
    (_, index) => at(verdicts, index).score,
  );
  const { verdict, passed } = at(results, outcome);
  return {
    reward: judged ? total : null,
    correct: verdict.score === null || verdict.skipped ? null : passed,
    ...(verdict.answer !== undefined && { answer: verdict.answer }),
    verdicts,
  };
}

async function loadParts(specs: FullSpec[], loading: Loading, options: ScorerOptions): Promise<Part[]> {
  const outcome = outcomeOf(specs);
  const rewards: Reward[] = [];
  for (const spec of specs)
    rewards.push(
      isEnvironmentTerm(spec) ? environmentReward(spec) : sparingFaults(await loadReward(spec, loading)),
    );
  const names = namesOf(specs, rewards);
  const gates = gatesOf(specs, names, outcome);
  return specs.map(({ weight = 1, threshold = 1, credit, shuffle }, index) => {
    const name = at(names, index);
    const forTrainer = { ...(credit !== undefined && { credit }), ...(shuffle !== undefined && { shuffle }) };
    const term = { name, weight, threshold, outcome: index === outcome, ...forTrainer };
    return { term, reward: at(rewards, index), log: new FaultLog(name, options.onFault), gate: gates[index] };
  });
}

/** Validates and loads the rewards. Throws an InputError if any of them can't work. */
export async function createScorer(
  specs: readonly RewardSpec[],
  options: ScorerOptions = {},
): Promise<Scorer> {
  const { rewards } = parseInput(listSchema, { rewards: specs }, "bad reward");
  const loading: Loading = { extra: options.extra ?? {}, closers: [] };
  const close = async (): Promise<void> => {
    await Promise.all(loading.closers.splice(0).map((closer) => closer()));
  };
  const parts = await loadParts(rewards.map(fullSpec), loading, options).catch(async (error) => {
    await close();
    throw error;
  });
  const outcome = parts.findIndex((part) => part.term.outcome);

  async function score(group: Group, mode: { free: boolean; counted: boolean }): Promise<Scored[]> {
    group.signal?.throwIfAborted();
    const inputs = inputsOf(group);
    if (inputs.length === 0) return [];
    const results: Result[][] = (await judgeAll(parts, inputs, mode.free)).map((judged, term) =>
      judged.map((result, index) =>
        underEnd(result, at(parts, term).term.weight, at(group.completions, index).episode),
      ),
    );
    group.signal?.throwIfAborted();
    for (const [term, { log }] of mode.counted ? parts.entries() : []) {
      const calls = at(results, term).map((ruling, index) => ({ ruling, row: at(inputs, index).row }));
      log.record(
        calls.filter(({ ruling }) => ruling.called !== false && !ruling.verdict.skipped),
        group.step ?? 0,
      );
    }
    return inputs.map((_, index) => {
      const own = results.map((byCompletion) => at(byCompletion, index));
      return combine(parts, own, outcome);
    });
  }

  return {
    terms: parts.map((part) => part.term),
    grouped: parts.some((part) => part.reward.grouped),
    costly: parts.map((part) => part.reward.costly),
    scoreGroup: (group) => score(group, { free: false, counted: true }),
    probe: (group, { free }) => score(group, { free, counted: false }),
    sameAnswer: at(parts, outcome).reward.sameAnswer,
    faults: parts.map((part) => part.log.counts),
    check(options = {}) {
      const broken = parts.find((part) => part.log.isBroken(options));
      if (broken) throw new RunError(`nearly all calls are failing for ${describeFaults(broken.log.counts)}`);
    },
    close,
  };
}
