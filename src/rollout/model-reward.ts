// The `model` reward: a trained reward model, outcome model or process model scores the completions.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Row } from "../data/types.js";
import { scalarHeadFile } from "../model/network.js";
import type { Sequence } from "../model/packing.js";
import type { PerToken } from "../model/pass.js";
import type { ModelFiles } from "../model/source.js";
import { chancesAt, solutionScore } from "../objective/offline.js";
import type { StepReduction } from "../objective/presets.js";
import { findModel } from "../store/find-model.js";
import { isRun, RunReader } from "../store/run-reader.js";
import type { DeviceSettings } from "../tensor/device.js";
import type { TextFormat } from "../text/prompt.js";
import type { Check } from "../verify/built-in.js";
import { spansOf, splitLines } from "../verify/steps/lint-steps.js";
import type { RewardInput, Verdict } from "../verify/types.js";
import { openPolicy } from "./local-model.js";
import { encodeSolution, tokensEndingAt } from "./solution.js";

export type ModelRewardOptions = { model: string; kind?: string; reduce?: StepReduction };

/** `key` is where the config names the model. */
export function checkScalarHead({ adapter, folder }: ModelFiles, key: string): void {
  if (existsSync(join(adapter ?? folder, scalarHeadFile))) return;
  throw new InputError(
    `${key}: ${adapter ?? folder} has no ${scalarHeadFile}. Name a run of the algorithm reward-model, orm or prm.`,
  );
}

interface Algorithm {
  use?: string;
  reduce?: StepReduction;
  head?: boolean;
}

function trainedAs(
  { model, kind, reduce }: ModelRewardOptions,
  own: Algorithm,
): { kind: string; reduce: StepReduction } {
  const settled = kind ?? own.use;
  if (!settled)
    throw new InputError(`reward model: ${model} is not a run, so set kind: reward-model, orm or prm`);
  if (reduce && settled !== "prm")
    throw new InputError(`reward model: reduce is for a prm, and this is ${settled}`);
  return { kind: settled, reduce: reduce ?? own.reduce ?? "min" };
}

/** The row's own `steps` if the completion is made of them, and otherwise its lines. */
function stepsOf(completion: string, { steps }: Row): { start: number; end: number }[] {
  const own = Array.isArray(steps) && steps.join("\n") === completion;
  return (own ? spansOf(steps.map(String)) : splitLines(completion)).map(({ start, end }) => ({
    start,
    end,
  }));
}

/** What doesn't fit is cut before the closing token, at which a whole solution is scored. */
function fitted({ prompt, completion }: Sequence, { maxPositions }: TextFormat): Sequence {
  const room = maxPositions - prompt.length;
  return {
    prompt,
    completion:
      completion.length > room ? completion.toSpliced(room - 1, completion.length - room) : completion,
  };
}

export async function openModelReward(
  options: ModelRewardOptions,
  { device, threads, precision }: Partial<DeviceSettings>,
): Promise<Check> {
  const algorithm = (
    isRun(options.model) ? new RunReader(options.model).manifest().config.algorithm : {}
  ) as Algorithm;
  const scalarHead = algorithm.head !== false;
  if (scalarHead) checkScalarHead(await findModel(options.model), "reward model");
  const { kind, reduce } = trainedAs(options, algorithm);
  const { model, textFormat, prompt } = await openPolicy({
    model: options.model,
    scalarHead,
    device,
    threads,
    precision,
  });

  function verdictOf({ completion, row }: RewardInput, whole: Sequence, outputs: PerToken): Verdict {
    const read = (outputs.value ?? outputs.logp) as Float64Array;
    const last = read.length - 1;
    const cut = read.length < whole.completion.length ? `, from its first ${read.length} tokens` : "";
    if (kind === "reward-model")
      return { score: at(read, last), reason: `the reward model gave ${at(read, last).toFixed(3)}${cut}` };
    if (kind === "orm") {
      const score = at(chancesAt(outputs, [last]), 0);
      return { score, reason: `right with probability ${score.toFixed(3)}${cut}` };
    }
    const spans = stepsOf(completion, row);
    const tokens = tokensEndingAt(
      textFormat,
      whole,
      completion,
      spans.map(({ end }) => end),
    );
    const scores = chancesAt(
      outputs,
      tokens.map((token) => Math.min(token, last)),
    );
    const lowest = scores.indexOf(solutionScore(scores, "min"));
    return {
      score: solutionScore(scores, reduce),
      reason:
        lowest < 0
          ? "no steps"
          : `step ${lowest + 1} of ${scores.length} is the weakest, at ${at(scores, lowest).toFixed(3)}${cut}`,
      steps: spans.map((span, step) => ({ ...span, score: at(scores, step) })),
    };
  }

  return {
    // A group shares its prompt's pass. Groups are never batched together, or the last bits would depend on timing.
    async scoreGroup(inputs) {
      if (prompt.promptTemplate === undefined && inputs.some(({ row }) => row.prompt == null))
        return inputs.map(() => ({ score: null, reason: "the row has no prompt" }));
      const wholes = inputs.map(({ row, completion }) => encodeSolution(textFormat, row, completion));
      if (wholes.some((whole) => whole.prompt.length >= textFormat.maxPositions)) {
        return inputs.map(() => ({
          score: null,
          reason: `the prompt is over the model's ${textFormat.maxPositions} tokens`,
        }));
      }
      const outputs = await model.measure(
        wholes.map((whole) => fitted(whole, textFormat)),
        { read: scalarHead ? "scores" : "tokens", signal: inputs[0]?.signal },
      );
      return inputs.map((input, index) => verdictOf(input, at(wholes, index), at(outputs, index)));
    },
    close: () => model.close(),
  };
}
