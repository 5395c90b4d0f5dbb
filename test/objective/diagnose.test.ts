import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { resolveAlgorithm } from "../../src/objective/algorithm.js";
import { summariseDiagnostics } from "../../src/objective/diagnostic-summary.js";
import { diagnose } from "../../src/objective/diagnostics.js";
import { replay } from "../../src/replay/compare-schemes.js";
import { objectiveOf, outcome, processTerm, scored, twoTerms } from "./support.js";

const stored = range(20).map((step) => {
  const random = new Random("rewards", step);
  const group = (rate) =>
    range(4).map(() => twoTerms(Number(random.uniform() < rate), random.pick([0, 0.5, 1, 1]), 0.1));
  return { step, groups: [0.05, 0.5, 0.5, 0.95].map(group) };
});

function summarise(algorithm, terms) {
  const settings = resolveAlgorithm(algorithm);
  const history = stored.map(({ groups, step }) => ({
    step,
    note: "text",
    ...diagnose(groups, terms, settings),
  }));
  return summariseDiagnostics(history, terms, settings);
}

test("one step's figures, worked by hand", () => {
  const rows = [
    [
      [1, 1],
      [1, 1],
    ],
    [
      [0, 1],
      [0, 0],
    ],
    [
      [1, 1],
      [0, 0],
    ],
    [
      [0, 0],
      [0, 0],
    ],
  ];
  const groups = [
    ...rows.map((group) => group.map(([right, score]) => twoTerms(right, score, 0.5))),
    [scored(null)],
  ];
  expect(diagnose(groups, [outcome, processTerm(0.5)], resolveAlgorithm("dr-grpo"))).toMatchObject({
    "groups/judged": 4,
    "groups/all_right": 0.25,
    "groups/all_wrong": 0.5,
    "groups/mixed": 0.25,
    "groups/no_advantage": 0.5,
    "groups/no_advantage_all_right": 0.25,
    "groups/no_advantage_all_wrong": 0.25,
    "terms/outcome/separates": 0.25,
    "terms/process/separates": 0.25,
    "terms/process/contested": 0.25,
    "terms/process/spread": expect.closeTo(Math.SQRT1_2 / 2, 12),
    "terms/process/displacement": 0.25,
    "terms/process/influence": 1 / 3,
    "terms/process/response": 1,
  });
});

test("the diagnosed advantages are the trained ones, shuffle included", async () => {
  const terms = [outcome, processTerm(0.1, { shuffle: true })];
  const { groups } = stored[3];
  const trained = (await objectiveOf("grpo", { terms, seed: 9 })).advantages(groups, 3).groups.flat();
  const size = trained.reduce((total, { advantage }) => total + Math.abs(advantage) / trained.length, 0);
  expect(
    diagnose(groups, terms, resolveAlgorithm("grpo"), { seed: 9, step: 3 })["groups/advantage_size"],
  ).toBeCloseTo(size, 12);
});

test.each([
  ["grpo", [outcome, processTerm(0.5)], ["cancels"]],
  ["grpo", [outcome, processTerm(0.05)], ["cancels", "swamped"]],
  ["grpo", [outcome, processTerm(0)], []],
  ["grpo", [outcome], []],
  ["grpo", [{ ...outcome, weight: 5 }], ["cancels"]],
  ["grpo", [outcome, processTerm(0.5, { credit: { mode: "unscaled" } })], []],
  ["grpo", [outcome, processTerm(0.5, { credit: { mode: "process" } })], ["no-steps"]],
  [{ use: "grpo", advantage: { perTerm: true } }, [outcome, processTerm(0.3)], []],
  ["dr-grpo", [outcome, processTerm(0.5)], []],
  ["dr-grpo", [outcome, processTerm(0.01)], ["swamped"]],
  ["ppo", [outcome, processTerm(0.5)], []],
])("%j with %j warns of %j", (algorithm, terms, kinds) => {
  expect(summarise(algorithm, terms).warnings.map(({ kind }) => kind)).toEqual(kinds);
});

test("the summary gives its evidence and the fix in words", () => {
  const { sentences, warnings } = summarise("grpo", [
    outcome,
    processTerm(0.5),
    { name: "idle", weight: 1, outcome: false },
  ]);
  expect(sentences[0]).toMatch(/^Of 80 groups, [\d.]+% were all right/);
  expect(sentences[3]).toMatch(/idle .* never differed/);
  expect(warnings[0].message).toMatch(/process \(0\.5\) cancels.*credit: unscaled.*dr-grpo/);
  expect(
    summariseDiagnostics(
      [diagnose([[scored(null)]], [outcome], resolveAlgorithm("grpo"))],
      [outcome],
      resolveAlgorithm("grpo"),
    ).warnings,
  ).toEqual([]);
});

test("a replay shows the weight acting as a switch under grpo, and as a dial under dr-grpo", () => {
  const schemeOf = (use, gamma) => ({
    settings: resolveAlgorithm(use),
    terms: [outcome, processTerm(gamma)],
  });
  const under = (use, gamma) =>
    replay(stored, { original: schemeOf(use, 0), scheme: schemeOf(use, gamma), seed: 0 });
  const [none, little, much] = [0, 0.1, 1].map((gamma) => under("grpo", gamma));
  expect(none).toMatchObject({ shift: 0, flipped: 0 });
  expect(little.metrics["groups/no_advantage"]).toBeCloseTo(
    none.metrics["groups/no_advantage"] - none.metrics["terms/process/separates"],
    12,
  );
  expect(much.metrics["groups/no_advantage"]).toBeCloseTo(little.metrics["groups/no_advantage"], 1);
  expect(much.shift / little.shift).toBeLessThan(2);
  expect(under("dr-grpo", 1).shift / under("dr-grpo", 0.1).shift).toBeCloseTo(10, 9);
  expect(under("dr-grpo", 5).flipped).toBeGreaterThan(0.05);
});
