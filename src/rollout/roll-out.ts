// Problems in, scored episodes out. Each group goes to the rewards as soon as it ends, while the rest are still
// being sampled.

import pLimit from "p-limit";
import { at, chunks, range } from "../base/arrays.js";
import type { SeedPart } from "../base/random.js";
import { deriveSeed } from "../base/random.js";
import { allowManyListeners } from "../base/signals.js";
import type { Row } from "../data/types.js";
import type { Scorer } from "../verify/scorer.js";
import type { Completion, Episode, GenerateOptions, GroupRequest, Sampling, Source } from "./types.js";

/** Keeps a reward's queue short when a whole store is scored at once. */
const groupsInUse = 64;

export interface RollOutOptions extends Sampling {
  /** The training step, for rewards to read. */
  step?: number;
  /** Called as each group is done. */
  onGroup?: () => void;
}

/** Seeds for a group of `count` completions, which depend on `key` alone. */
export function seedsFor(key: readonly SeedPart[], count: number): number[] {
  return range(count).map((index) => deriveSeed(...key, index));
}

/** Cuts requests into parts whose prompts and completions fit in memory together. */
export function inParts<Request extends GroupRequest>(requests: readonly Request[]): Request[][] {
  const groupSize = requests[0]?.seeds.length ?? 1;
  return chunks(requests, Math.max(1, Math.min(1024, Math.floor(8192 / groupSize))));
}

/** Calls `use` with each group as it ends, and resolves to the results in order. The first failure stops the rest. */
export async function generateGroups<Request extends GroupRequest, Result>(
  source: Source<Request>,
  requests: readonly Request[],
  { maxTokens, temperature, onGroup, ...options }: RollOutOptions,
  use: (completions: Completion[], request: Request) => Result | Promise<Result>,
): Promise<Result[]> {
  const failure = new AbortController();
  const fail = (error: unknown): undefined => void failure.abort(error);
  const signal = AbortSignal.any([failure.signal, options.signal ?? []].flat());
  allowManyListeners(signal);
  const limit = pLimit(groupsInUse);
  const results: Result[] = [];
  for (const part of inParts(requests)) {
    const first = results.length;
    const groups = part.map(({ seeds }) => ({ completions: [] as Completion[], missing: seeds.length }));
    const uses: Promise<void>[] = [];
    const useGroup = async (index: number): Promise<void> => {
      signal.throwIfAborted();
      results[first + index] = await use(at(groups, index).completions, at(part, index));
      onGroup?.();
    };
    const onCompletion: GenerateOptions["onCompletion"] = (index, seed, completion) => {
      const group = at(groups, index);
      group.completions[seed] = completion;
      if (--group.missing === 0) uses.push(limit(useGroup, index).catch(fail));
    };
    await source.generate(part, { maxTokens, temperature, signal, onCompletion }).catch(fail);
    await Promise.all(uses);
    signal.throwIfAborted();
  }
  return results;
}

/** Scores one problem's completions together. */
export async function scoreGroup(
  scorer: Scorer,
  row: Row,
  completions: readonly Completion[],
  { step, signal }: Pick<RollOutOptions, "step" | "signal">,
): Promise<Episode[]> {
  // A reward gets its own copies: what it does to them must not change what is trained on or stored.
  const shown = completions.map(({ text, ids, truncated, row: own, callIds, episode }) => ({
    text,
    tokenIds: ids && [...ids],
    truncated,
    row: own,
    episode: structuredClone(episode),
    calls: structuredClone(callIds),
  }));
  const scores = await scorer.scoreGroup({ row, completions: shown, step, signal });
  return completions.map((completion, index) => ({ ...completion, ...at(scores, index) }));
}

/** One group of episodes for each request, in order. */
export function rollOut(
  source: Source,
  scorer: Scorer,
  requests: readonly GroupRequest[],
  options: RollOutOptions,
): Promise<Episode[][]> {
  return generateGroups(source, requests, options, (completions, { row }) =>
    scoreGroup(scorer, row, completions, options),
  );
}
