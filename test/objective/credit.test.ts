import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { creditSchema, shuffleTerms } from "../../src/objective/credit.js";
import { expectClose, objectiveOf, outcome, processTerm, twoTerms } from "./support.js";

async function advantagesOf(algorithm, term, rows) {
  const objective = await objectiveOf(algorithm, { terms: [outcome, term], maxTokens: 64 });
  const group = rows.map(([right, score, more]) => twoTerms(right, score, term.weight, more));
  return objective.advantages([group], 1).groups[0].flatMap(({ advantages }) => [...advantages]);
}

const credited = (credit, weight = 0.5) => processTerm(weight, { credit: creditSchema.parse(credit) });
const steps = (...spans) => ({
  length: 4,
  steps: { process: spans.map(([start, end, score]) => ({ start, end, score })) },
});

describe("credit", () => {
  // Under dr-grpo the outcome alone gives 1/3, 1/3 and −2/3.
  const rows = [
    [1, 0.5, steps([0, 1, 1], [1, 3, 0])],
    [1, 1, steps([1, 2, 1])],
    [0, 0, steps([0, 4, 1])],
  ];
  const beyondOutcome = async (credit) =>
    (await advantagesOf("dr-grpo", credited(credit), rows)).map(
      (value, index) => value - (index < 8 ? 1 / 3 : -2 / 3),
    );

  test.each([
    ["per-token", [0.25, -0.25, -0.25, 0, 0, 0.25, 0, 0, 0, 0, 0, 0]],
    [
      { mode: "per-token", gated: false },
      [0.125, -0.375, -0.375, 0, 0, 0.125, 0, 0, 0.125, 0.125, 0.125, 0.125],
    ],
    [{ mode: "per-token", centred: false }, [0.5, 0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0, 0]],
    [{ mode: "per-token", gated: false, centred: false }, [0.5, 0, 0, 0, 0, 0.5, 0, 0, 0.5, 0.5, 0.5, 0.5]],
    ["unscaled", [0, 0, 0, 0, 0.25, 0.25, 0.25, 0.25, -0.25, -0.25, -0.25, -0.25]],
  ])("%j", async (credit, expected) => {
    expectClose(await beyondOutcome(credit), expected);
  });

  test("process supervision sums the standardised steps from a token's own onward", async () => {
    // Scores 1, 0, 1, 1 have a mean of 0.75 and a deviation of 0.5.
    const sums = [-1, -1.5, -1.5, 0, 0.5, 0.5, 0, 0, 0.5, 0.5, 0.5, 0.5];
    expectClose(
      await beyondOutcome("process"),
      sums.map((value) => 0.5 * value),
      1e-3,
    );
  });

  test.each(["per-token", "process", "unscaled"])(
    "%s gives exact zeros where all scores agree",
    async (mode) => {
      const same = range(3).map((row) => [1, 0.2, steps([0, 1 + row, 0.2], [3, 9, 0.2])]);
      expect((await advantagesOf("grpo", credited(mode), same)).some(Boolean)).toBe(false);
    },
  );

  test("options belong to the per-token mode alone", () => {
    expect(creditSchema.safeParse({ mode: "scalar", gated: true }).success).toBe(false);
    expect(creditSchema.safeParse("tokens").error.issues[0].message).toMatch(/per-token/);
  });
});

describe("where a group's outcomes agree", () => {
  const scores = fc
    .array(fc.constantFrom(0, 0.25, 0.5, 0.75, 1), { minLength: 2, maxLength: 8 })
    .filter((values) => new Set(values).size > 1);
  const weight = fc.double({ min: 0.1, max: 10, noNaN: true });
  const check = (holds) =>
    fc.assert(
      fc.asyncProperty(fc.constantFrom(0, 1), scores, weight, (right, values, gamma) =>
        holds(
          values.map((value) => [right, value]),
          gamma,
        ),
      ),
      { seed: 1, numRuns: 60 },
    );

  test("group scaling cancels the weight", () =>
    check(async (rows, gamma) => {
      expectClose(
        await advantagesOf("grpo", processTerm(gamma), rows),
        await advantagesOf("grpo", processTerm(1), rows),
        0.03,
      );
    }));

  test("no scaling, or unscaled credit, makes the weight a dial", () =>
    check(async (rows, gamma) => {
      const scaled = (await advantagesOf("dr-grpo", processTerm(1), rows)).map((value) => gamma * value);
      expectClose(await advantagesOf("dr-grpo", processTerm(gamma), rows), scaled);
      expectClose(await advantagesOf("grpo", credited("unscaled", gamma), rows), scaled);
    }));
});

describe("the shuffle control", () => {
  const terms = [outcome, processTerm(0.5, { shuffle: true })];
  const stepScores = (group) => group.flatMap((one) => one.steps.process.map(({ score }) => score));
  const fixed = (one) => [
    one.correct,
    one.scores.outcome,
    one.steps.process.map(({ start, end }) => [start, end]),
  ];

  test("keeps each group's values, and all that is not the term's", () => {
    const score = fc.integer({ min: 0, max: 8 }).map((eighths) => eighths / 8);
    const row = fc.tuple(fc.constantFrom(0, 1), score, fc.array(score, { maxLength: 4 }));
    const holds = (rows, seed) => {
      const group = rows.map(([right, own, spans]) =>
        twoTerms(right, own, 0.5, steps(...spans.map((value, at) => [at, at + 1, value]))),
      );
      const shuffled = shuffleTerms(group, terms, [seed]);
      expect(shuffled.map(({ scores }) => scores.process).sort()).toEqual(rows.map(([, own]) => own).sort());
      expect(stepScores(shuffled).sort()).toEqual(stepScores(group).sort());
      expect(shuffled.map(fixed)).toEqual(group.map(fixed));
      for (const { reward, scores } of shuffled) expect(reward).toBe(scores.outcome + 0.5 * scores.process);
    };
    fc.assert(fc.property(fc.array(row, { maxLength: 8 }), fc.nat(), holds), { seed: 1 });
  });

  test("cuts the link to content, and repeats for a seed and step", async () => {
    const objective = await objectiveOf("dr-grpo", { terms });
    const groups = range(2).map(() => range(4).map((row) => twoTerms(0, Number(row === 0), 0.5)));
    const favoured = (step) =>
      objective
        .advantages(groups, step)
        .groups.map((group) => group.findIndex(({ advantage }) => advantage > 0));
    const draws = range(400).map(favoured);
    expect(draws[5]).toEqual(favoured(5));
    for (const count of [draws.filter(([a]) => a === 0).length, draws.filter(([a, b]) => a === b).length]) {
      expect(Math.abs(count - 100)).toBeLessThan(30);
    }
  });
});
