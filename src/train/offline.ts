// Training on fixed examples: demonstrations, preference pairs, or labelled solutions.
import { at, mean, range, sum } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import type { Model } from "../engine/model.js";
import { shareOf } from "../engine/ranks.js";
import type { PerToken } from "../model/pass.js";
import { chancesAt, createOfflineObjective, untilWrong } from "../objective/offline.js";
import { type OfflineSettings, trainsScorer } from "../objective/presets.js";
import type { Metrics } from "../objective/types.js";
import { mayOverflow } from "../rollout/text-format.js";
import { checkExample, type Example, encodeExample, isExample, shapeOf } from "./examples.js";
import type { MethodSetUp } from "./method.js";
import { sumMetrics } from "./method.js";
import { updateAt } from "./schedule.js";

/** Cuts the outputs of `examples.flat()` back into one list for each example. */
function byExample(examples: readonly Example[], outputs: readonly PerToken[]): PerToken[][] {
  let next = 0;
  return examples.map((example) => example.map(() => at(outputs, next++)));
}

/** A tie counts half. An untrained scorer ties on every row, and is no worse than a coin. */
function agreementOf(example: Example, outputs: readonly PerToken[], metrics: Metrics): number | undefined {
  const margin = metrics.margin ?? metrics["rewards/margins"];
  if (margin !== undefined) return (Math.sign(margin) + 1) / 2;
  const labels = at(outputs, 0).value ? at(example, 0).labels : untilWrong(at(example, 0));
  if (!labels?.length) return undefined;
  const chances = chancesAt(
    at(outputs, 0),
    labels.map(({ position }) => position),
  );
  return mean(
    labels.map(({ correct }, place) => (Math.sign(at(chances, place) - 0.5) * (correct ? 1 : -1) + 1) / 2),
  );
}

export function planOffline(algorithm: OfflineSettings, trainingRows: readonly Row[]): MethodSetUp {
  const objective = createOfflineObjective(algorithm);
  const read = objective.needs.value ? "scores" : "tokens";
  for (const row of trainingRows) checkExample(algorithm, row);

  return async ({ settings, rows, rowAt, textFormat, reporter: { signal }, open, ranks, passes }) => {
    // A row that is too long, or that the chat template can't show, is refused now and not at its step.
    const shapes = new Set<string>();
    for (const row of rows) {
      const shape = shapeOf(row);
      if (!shapes.has(shape) || mayOverflow(textFormat, [settings.system, settings.examples, row]))
        encodeExample(algorithm, row, textFormat);
      shapes.add(shape);
    }
    const policy = await open({ trained: true, scalarHead: objective.needs.value });
    const reference: Model | undefined = objective.needs.reference
      ? await open({ trained: false })
      : undefined;

    const encode = (row: Row): Example => encodeExample(algorithm, row, textFormat);

    async function withReference(examples: Example[]): Promise<Example[]> {
      const sequences = examples.flat();
      const outputs = (await reference?.measure(sequences, { read: "tokens", signal })) ?? [];
      for (const [index, { logp }] of outputs.entries()) at(sequences, index).reference = logp;
      return examples;
    }

    return {
      models: { policy },
      generates: !trainsScorer(algorithm.use),

      async step(step) {
        const first = (step - 1) * settings.promptsPerStep;
        const all = range(settings.promptsPerStep).map((offset) => encode(at(rows, rowAt(first + offset))));
        const total = objective.total(all);
        const examples = await withReference(shareOf(ranks, all));
        const own = await passes.accumulate({
          models: [policy],
          items: examples,
          sequencesOf: (example) => example,
          signal,
          async backpropagate(batch, recording) {
            const outputs = await policy.forward(batch.flat(), { ...recording, read });
            const shares = byExample(batch, outputs).map((output, index) =>
              objective.loss(at(batch, index), output, total),
            );
            await policy.backward(shares.flatMap((share) => share.gradients));
            return shares;
          },
        });
        const tokens = sum(examples.flat().map(({ length }) => length));
        const metrics = await sumMetrics(ranks, { "completions/tokens": tokens, ...own });
        metrics.grad_norm = await policy.update(updateAt(step, settings));
        return {
          metrics: { ...metrics, epoch: (first + settings.promptsPerStep) / rows.length },
          rollouts: [],
          state: null,
        };
      },

      async measure(heldOut) {
        const usable = heldOut.filter((row) => isExample(algorithm, row));
        const examples = await withReference(usable.map(encode));
        const outputs = byExample(examples, await policy.measure(examples.flat(), { read, signal }));
        const measures = examples.map((example, index) => {
          const { loss, metrics } = objective.loss(example, at(outputs, index), objective.total([example]));
          return [
            at(usable, index),
            { loss, agreement: agreementOf(example, at(outputs, index), metrics) },
          ] as const;
        });
        const byRow = new Map(measures);
        return heldOut.map((row) => byRow.get(row) ?? {});
      },
    };
  };
}
