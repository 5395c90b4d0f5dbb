import { expect } from "vitest";
import { at, chunks, sum } from "../../src/base/arrays.js";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { resolveAlgorithm } from "../../src/objective/algorithm.js";
import { createOnlineObjective } from "../../src/objective/online.js";
import { addMetrics } from "../../src/objective/records.js";

export const fixture = readJson(packagePath("test/fixtures/objective.json"));

export const outcome = { name: "outcome", weight: 1, outcome: true };

export function processTerm(weight, more = {}) {
  return { name: "process", weight, outcome: false, ...more };
}

export function objectiveOf(algorithm, options = {}) {
  const defaults = { maxTokens: fixture.batch.maxTokens, terms: [outcome], seed: 0 };
  return createOnlineObjective(resolveAlgorithm(algorithm), { ...defaults, ...options });
}

/** A completion with an outcome score and nothing else. */
export function scored(reward, more = {}) {
  return { length: 2, truncated: false, reward, correct: reward >= 1, scores: { outcome: reward }, ...more };
}

/** A completion rewarded with its outcome plus `weight` times a process score. */
export function twoTerms(right, process, weight, more = {}) {
  return { ...scored(right), reward: right + weight * process, scores: { outcome: right, process }, ...more };
}

export const fixtureTerms = [outcome, processTerm(fixture.batch.weights[1])];

/** The fixture's batch. Each completion carries the model's `outputs` for it. */
export function fixtureGroups({ onPolicy = false, sampler = false, unjudged = [] } = {}) {
  const { batch } = fixture;
  const completions = batch.logp.map(({ length }, row) => {
    const array = (name) => Float64Array.from(batch[name][row]);
    return twoTerms(batch.scores[0][row], batch.scores[1][row], batch.weights[1], {
      length,
      truncated: length === batch.maxTokens,
      ...(unjudged.includes(row) && { reward: null }),
      ...(!onPolicy && { old: array("old") }),
      ...(sampler && { sampled: array("sampled") }),
      reference: array("reference"),
      value: array("oldValue"),
      outputs: { logp: array("logp"), entropy: array("entropy"), value: array("value") },
    });
  });
  return chunks(completions, batch.groupSize);
}

export function update(objective, completions, totals = objective.totals(completions)) {
  const shares = completions.map((completion) => objective.loss(completion, completion.outputs, totals));
  const metrics = {};
  for (const share of shares) addMetrics(metrics, share.metrics);
  return {
    loss: sum(shares.map(({ loss }) => loss)),
    gradients: shares.map(({ gradient }) => gradient),
    metrics,
  };
}

export function expectClose(actual, expected, tolerance = 1e-9) {
  expect(actual.length).toBe(expected.length);
  const gaps = Array.from(actual, (value, index) => Math.abs(value - at(expected, index)));
  expect(Math.max(0, ...gaps), `${Array.from(actual)} against ${Array.from(expected)}`).toBeLessThan(
    tolerance,
  );
}

/** Central differences of `loss` by each entry of `values`, which it must read afresh. */
export function slopes(values, loss) {
  return Array.from(values, (value, index) => {
    const [below, above] = [-1e-6, 1e-6].map((step) => {
      values[index] = value + step;
      return loss();
    });
    values[index] = value;
    return (above - below) / 2e-6;
  });
}
