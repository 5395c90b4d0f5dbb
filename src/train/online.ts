// One step of reinforcement learning. Which algorithm it is, only the objective knows.

import { at, range } from "../base/arrays.js";
import { Random } from "../base/random.js";
import type { Model } from "../engine/model.js";
import { mapOverRanks, shareOf } from "../engine/ranks.js";
import { isJudged } from "../objective/estimators.js";
import type { OnlineSettings } from "../objective/presets.js";
import { addMetrics } from "../objective/records.js";
import type { Advantages, Metrics, Needs, OnlineObjective, Outputs } from "../objective/types.js";
import type { StepOrder } from "./curriculum.js";
import type { TrainingEpisode } from "./episode.js";
import { byEpisode, bySequence } from "./episode-passes.js";
import type { MethodContext } from "./method.js";
import { sumMetrics } from "./method.js";
import type { Rollouts } from "./rollouts.js";
import { updateAt } from "./schedule.js";

export interface Learner {
  context: MethodContext;
  algorithm: OnlineSettings;
  objective: OnlineObjective;
  rollouts: Rollouts;
  policy: Model;
  reference?: Model;
  critic?: Model;
}

/** Every group of a step, in the order sampled. One that dynamic sampling dropped has no advantages. */
export type LoggedGroups = (TrainingEpisode & Partial<Advantages>)[][];

type Batch = (TrainingEpisode & Advantages)[];

export async function reinforce(
  learner: Learner,
  step: number,
  order: StepOrder,
): Promise<{ groups: LoggedGroups; metrics: Metrics }> {
  const { objective, rollouts, context } = learner;

  // Sample a group of episodes for each prompt, and reward them.
  const sampled = await rollouts.sample(step, order);

  // Turn rewards into advantages. Only a critic, or a KL in the reward, needs the models for that.
  const judged = sampled.groups.flat().filter(isJudged);
  await addLogProbs(learner, judged, objective.needs.forAdvantages);
  const { groups, metrics } = objective.advantages(sampled.groups, step);

  // The ratio needs the old policy's log-probs, and a KL in the loss the reference's.
  const withSignal = groups.flat().filter(({ active }) => active);
  await addLogProbs(learner, withSignal, objective.needs);

  // Update. Once the weights have begun to move, the step can no longer be abandoned.
  const minibatches = minibatchesOf(learner, groups, step);
  for (const [index, minibatch] of minibatches.entries()) {
    const signal = index === 0 ? context.reporter.signal : undefined;
    addMetrics(metrics, await update(learner, minibatch, step, signal), 1 / minibatches.length);
  }

  const all = [...groups, ...sampled.dropped].sort((a, b) => at(a, 0).group - at(b, 0).group);
  return { groups: all, metrics: { ...metrics, ...sampled.metrics } };
}

/** One optimiser step. Episodes whose gradient is sure to be zero skip the pass, and stay in the denominators. */
async function update(
  learner: Learner,
  episodes: Batch,
  step: number,
  signal: AbortSignal | undefined,
): Promise<Metrics> {
  const { objective, policy, critic } = learner;
  const { settings, ranks, passes } = learner.context;
  const totals = objective.totals(episodes);
  const withSignal = episodes.filter(({ active }) => active);
  const reading = { temperature: settings.temperature, trainsEntropy: objective.needs.entropy };

  const own = await passes.accumulate({
    models: critic ? [policy, critic] : [policy],
    items: shareOf(ranks, withSignal),
    sequencesOf: ({ sequences }) => sequences,
    signal,
    async backpropagate(batch, recording) {
      const pass = { ...recording, ...reading };
      const logProbs = await byEpisode(batch, (calls) => policy.forward(calls, { ...pass, read: "tokens" }));
      const values =
        critic && (await byEpisode(batch, (calls) => critic.forward(calls, { ...pass, read: "values" })));
      // With ratio = exp(logp − old logp), the loss is −min(ratio × advantage, clip(ratio) × advantage), plus any KL.
      const losses = batch.map((episode, index) =>
        objective.loss(episode, { ...logProbs[index], ...values?.[index] } as Outputs, totals),
      );
      const gradients = bySequence(
        batch,
        losses.map(({ gradient }) => gradient),
      );
      await policy.backward(gradients);
      await critic?.backward(gradients);
      return losses;
    },
  });

  const metrics = await sumMetrics(ranks, own);
  metrics.grad_norm = await policy.update(updateAt(step, settings));
  if (critic) metrics["critic/grad_norm"] = await critic.update(updateAt(step, settings));
  return metrics;
}

/** Fills in what is wanted and still missing, from the models as they are before this step's updates. */
async function addLogProbs(
  learner: Learner,
  episodes: TrainingEpisode[],
  wanted: Needs["forAdvantages"],
): Promise<void> {
  const { policy, reference, critic } = learner;
  const { settings, reporter, ranks } = learner.context;
  // Unless they are marked as another's, the sampler's log-probs are the policy's own, to rounding.
  if (wanted.old) {
    for (const episode of episodes)
      if (!episode.sampled) episode.old ??= Float64Array.from(episode.sample.logp);
  }
  const models = { old: policy, reference, value: critic };
  for (const field of ["old", "reference", "value"] as const) {
    const model = models[field];
    if (!model || !wanted[field]) continue;
    const missing = episodes.filter((episode) => !episode[field]);
    const read = field === "value" ? "values" : "tokens";
    const outputs = await mapOverRanks(ranks, missing, (share) =>
      byEpisode(share, (calls) =>
        model.measure(calls, { read, temperature: settings.temperature, signal: reporter.signal }),
      ),
    );
    for (const [index, { logp, value }] of outputs.entries()) at(missing, index)[field] = logp ?? value;
  }
}

/** Each is one optimiser step. Groups stay whole where there are enough, since they share their prompt. */
function minibatchesOf({ algorithm, context }: Learner, groups: Batch[], step: number): Batch[] {
  const { epochs, minibatches } = algorithm.updates;
  const units = groups.length >= minibatches ? groups : groups.flat().map((episode) => [episode]);
  const count = Math.max(1, Math.min(minibatches, units.length));
  return range(epochs).flatMap((epoch) => {
    const order =
      count > 1 ? new Random(context.settings.seed, "updates", step, epoch).shuffled(units) : units;
    return range(count).map((part) => order.filter((_, index) => index % count === part).flat());
  });
}
