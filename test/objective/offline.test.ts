import { describe, expect, test } from "vitest";
import { range, sum } from "../../src/base/arrays.js";
import { resolveAlgorithm } from "../../src/objective/algorithm.js";
import { chancesAt, createOfflineObjective, solutionScore } from "../../src/objective/offline.js";
import { expectClose, fixture, fixtureGroups, slopes } from "./support.js";

const objectiveOf = (use) => createOfflineObjective(resolveAlgorithm(use));

function examplesOf(use) {
  const rows = fixtureGroups()
    .flat()
    .map((sequence, row) => {
      const positions =
        use === "orm" ? [sequence.length - 1] : range(sequence.length).filter((token) => token % 3 !== 1);
      return {
        ...sequence,
        row,
        labels: positions.map((position) => ({ position, correct: (row + position) % 2 === 1 })),
      };
    });
  return objectiveOf(use).layout === "pair"
    ? range(6).map((row) => [rows[row], rows[row + 6]])
    : rows.map((row) => [row]);
}

describe.each(Object.entries(fixture.offline))("%s", (use, expected) => {
  const objective = objectiveOf(use);
  const examples = examplesOf(use);
  const output = objective.needs.value ? "value" : "logp";
  const lossOf = (example) =>
    objective.loss(
      example,
      example.map(({ outputs }) => outputs),
      objective.total(examples),
    );

  test("agrees with TRL, or with PyTorch where TRL has no such trainer", () => {
    const shares = examples.map(lossOf);
    expect(sum(shares.map(({ loss }) => loss))).toBeCloseTo(expected.loss, 7);
    for (const [index, example] of examples.entries()) {
      for (const [side, { row }] of example.entries()) {
        expectClose(shares[index].gradients[side][output], expected.gradient[output][row], 1e-7);
      }
    }
    for (const [name, value] of Object.entries(expected.metrics)) {
      expect(sum(shares.map(({ metrics }) => metrics[name])), name).toBeCloseTo(value, 6);
    }
  });

  test("the gradient is the loss's finite difference", () => {
    for (const example of examples) {
      for (const [side, { outputs }] of example.entries()) {
        expectClose(
          lossOf(example).gradients[side][output],
          slopes(outputs[output], () => lossOf(example).loss),
          1e-7,
        );
      }
    }
  });
});

test.each(["sft", "dpo", "ln-dpo", "simpo"])("%s treats a masked token as absent", (use) => {
  const objective = objectiveOf(use);
  const run = (example) =>
    objective.loss(
      example,
      example.map(({ outputs }) => outputs),
      objective.total([example]),
    );
  const [plain] = examplesOf(use);
  const padded = plain.map(({ length, reference, outputs }) => ({
    length: length + 1,
    mask: [0, ...range(length).map(() => 1)],
    reference: Float64Array.of(Number.NaN, ...reference),
    outputs: { logp: Float64Array.of(Number.NEGATIVE_INFINITY, ...outputs.logp) },
  }));
  expect(run(padded).loss).toBe(run(plain).loss);
  expect([...run(padded).gradients[0].logp]).toEqual([0, ...run(plain).gradients[0].logp]);
});

test("a huge margin leaves the loss and gradient finite", () => {
  const pair = [{ length: 1 }, { length: 1 }];
  const { loss, gradients } = objectiveOf("reward-model").loss(
    pair,
    [-1e4, 1e4].map((score) => ({ value: Float64Array.of(score) })),
    1,
  );
  expect([loss, gradients[0].value[0], gradients[1].value[0]]).toEqual([2e4, -1, 1]);
});

test("a solution's score is the min, product or last of its steps", () => {
  expect(["min", "product", "last"].map((reduce) => solutionScore([0.5, 0.25, 0.75], reduce))).toEqual([
    0.25, 0.09375, 0.75,
  ]);
  expect(solutionScore([], "product")).toBe(0);
});

describe("a scorer with no head", () => {
  const objective = objectiveOf({ use: "prm", head: false });
  const labels = [true, false, false].map((correct, step) => ({ position: 2 * step + 1, correct }));
  const example = [{ length: 7, labels }];
  const outputs = { logp: Float64Array.from([0.5, 0.8, 0.9, 0.5, 0.99, 1, 0.7], Math.log) };
  const lossOf = () => objective.loss(example, [outputs], objective.total([example]));

  test("takes a step's probability as its chance of being right, up to the first wrong step", () => {
    expectClose(chancesAt(outputs, [1, 3, 5]), [0.4, 0.45, 0.99], 1e-12);
    expect(lossOf().loss).toBeCloseTo(-(Math.log(0.4) + Math.log(0.55)) / 2, 5);
  });

  test("the gradient is the loss's finite difference", () => {
    expectClose(
      lossOf().gradients[0].logp,
      slopes(outputs.logp, () => lossOf().loss),
      1e-6,
    );
  });

  test("certainty of a wrong text leaves the loss finite", () => {
    const wrong = [{ length: 1, labels: [{ position: 0, correct: false }] }];
    expect(objective.loss(wrong, [{ logp: Float64Array.of(0) }], 1).loss).toBeLessThan(20);
  });
});
