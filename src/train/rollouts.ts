// A step's groups of scored episodes: from the policy, from its 8-bit copy or from a server; on one rank or many.

import { at, range } from "../base/arrays.js";
import { deriveSeed } from "../base/random.js";
import type { Model } from "../engine/model.js";
import { mapOverRanks, shareOf } from "../engine/ranks.js";
import type { OnlineSettings } from "../objective/presets.js";
import type { Metrics, OnlineObjective } from "../objective/types.js";
import { rollOut, seedsFor } from "../rollout/roll-out.js";
import { tokenSource } from "../rollout/token-source.js";
import type { SampleSource } from "../sampler/types.js";
import type { Scorer } from "../verify/scorer.js";
import type { StepOrder } from "./curriculum.js";
import type { TrainingEpisode } from "./episode.js";
import { forTraining } from "./episode.js";
import type { MethodContext } from "./method.js";
import type { SamplerServer } from "./sampler-server.js";

export interface RolloutParts {
  objective: OnlineObjective;
  algorithm: OnlineSettings;
  scorer: Scorer;
  policy: Model;
  server?: SamplerServer;
}

export interface StepRollouts {
  /** The groups to train on. */
  groups: TrainingEpisode[][];
  /** Those that dynamic sampling left out. */
  dropped: TrainingEpisode[][];
  metrics: Metrics;
}

/** A row to sample: its number among the training rows, and its place in the step, which seeds its draws. */
type Slot = Pick<TrainingEpisode, "index" | "group">;

type SampledGroups = ReturnType<typeof forTraining>[][];

export class Rollouts {
  readonly #context: MethodContext;
  readonly #parts: RolloutParts;
  /** This rank's share of later steps, which a server samples meanwhile, with the step that asked for it. */
  readonly #ahead = new Map<number, { groups: Promise<SampledGroups>; askedAt: number }>();

  constructor(context: MethodContext, parts: RolloutParts) {
    this.#context = context;
    this.#parts = parts;
  }

  /** With dynamic sampling, groups that can teach nothing are replaced, for a bounded number of rounds. */
  async sample(step: number, order: StepOrder): Promise<StepRollouts> {
    const { settings, rows, ranks, textFormat, reporter } = this.#context;
    const { algorithm, objective, server, policy } = this.#parts;
    const started = performance.now();
    const early = this.#ahead.get(step);
    this.#ahead.delete(step);
    await early?.groups;
    const probe = at(rows, order.rowAt(0));
    const served = await server?.publish(
      step,
      textFormat.prompter.prompt(
        probe.prompt === undefined && !settings.promptTemplate ? { prompt: "Hello" } : probe,
      ).ids,
      reporter.signal,
    );
    const sampler = served?.source ?? policy;

    const result: StepRollouts = { groups: [], dropped: [], metrics: {} };
    const isFull = (): boolean => result.groups.length === settings.promptsPerStep;
    const rounds = algorithm.dynamicSampling ? algorithm.dynamicSampling.maxRounds : 1;
    for (let round = 0; round < rounds && !isFull(); round++) {
      const slots = this.#slots(order, round * settings.promptsPerStep);
      const sampled = await mapOverRanks(
        ranks,
        slots,
        (share) => early?.groups ?? this.#rollOut(sampler, step, share),
      );
      for (const [place, slot] of slots.entries()) {
        const group = at(sampled, place).map((episode) => ({
          ...episode,
          ...slot,
          row: at(rows, slot.index),
        }));
        (!isFull() && objective.keeps(group) ? result.groups : result.dropped).push(group);
      }
    }
    if (served) {
      this.#sampleAhead(sampler, step, order);
      result.metrics = {
        "sampling/staleness": step - (early?.askedAt ?? step),
        "sampling/drift": served.drift,
      };
    }
    result.metrics.sample_time = (performance.now() - started) / 1000;
    return result;
  }

  /** A step's worth of rows, from its place `first`. `skipped` places of the order belong to steps before this one. */
  #slots(order: StepOrder, first: number, skipped = 0): Slot[] {
    return range(this.#context.settings.promptsPerStep).map((offset) => ({
      index: order.rowAt(skipped + first + offset),
      group: first + offset,
    }));
  }

  /** Under dynamic sampling or a curriculum, a step's rows are unknown until the step before has ended. */
  #sampleAhead(sampler: SampleSource, now: number, order: StepOrder): void {
    const { settings, ranks } = this.#context;
    if (this.#parts.algorithm.dynamicSampling || settings.curriculum) return;
    const last = Math.min(settings.steps, now + (settings.samplerServer?.staleness ?? 0));
    for (let step = now + 1; step <= last; step++) {
      if (this.#ahead.has(step)) continue;
      const slots = this.#slots(order, 0, (step - now) * settings.promptsPerStep);
      const groups = this.#rollOut(sampler, step, shareOf(ranks, slots));
      // Its step awaits it, unless the run ends first.
      groups.catch(() => {});
      this.#ahead.set(step, { groups, askedAt: now });
    }
  }

  async #rollOut(sampler: SampleSource, step: number, slots: Slot[]): Promise<SampledGroups> {
    const { settings, rows, textFormat, reporter, episodes } = this.#context;
    const { scorer, server, policy } = this.#parts;
    const int8 = settings.samplerPrecision === "int8";
    // In 16 bits, the policy's own sampler rounds differently from its training pass.
    const differsFromTrainer = int8 || server || policy.info.precision !== "fp32";
    const requests = slots.map(({ index, group }) => ({
      row: at(rows, index),
      seeds: seedsFor([settings.seed, "train", step, group], settings.groupSize),
      groupSeed: deriveSeed(settings.seed, "environment", step, group),
    }));
    const source = tokenSource(sampler, textFormat, { int8, episodes });
    const groups = await rollOut(source, scorer, requests, { ...settings, step, signal: reporter.signal });
    return groups.map((group) =>
      group.map((episode) => {
        const own = forTraining(episode, scorer.terms, textFormat);
        // The loss corrects for that difference, and logs it.
        return differsFromTrainer ? { ...own, sampled: Float64Array.from(own.sample.logp) } : own;
      }),
    );
  }
}
