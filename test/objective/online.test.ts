import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mean, sum } from "../../src/base/arrays.js";
import { onlinePresets } from "../../src/objective/presets.js";
import {
  expectClose,
  fixture,
  fixtureGroups,
  fixtureTerms,
  objectiveOf,
  scored,
  slopes,
  twoTerms,
  update,
} from "./support.js";

const mixes = [
  ...Object.keys(onlinePresets),
  { use: "grpo", kl: { estimator: "k2" }, entropyBonus: 0.02, clip: false },
  { use: "grpo", kl: { estimator: "plain-k3" }, maskTruncated: true },
  { use: "gspo", kl: { weight: 0.1, against: "old" } },
  { use: "ppo", kl: { in: "loss" }, critic: { discount: 0.9 }, aggregation: "completion-mean" },
];

async function weighed(algorithm, options = {}) {
  const objective = await objectiveOf(algorithm, { terms: fixtureTerms });
  const { groups, metrics } = objective.advantages(fixtureGroups(options), 1);
  return { objective, completions: groups.flat(), metrics };
}

describe(`agrees with TRL ${fixture.trl}, and with autograd for ppo`, () => {
  test.each(Object.entries(fixture.online))("%s", async (_, expected) => {
    const { objective, completions, metrics: weighing } = await weighed(expected.algorithm, expected);
    // TRL holds rewards in float32, and still reports an advantage for a row that it masks.
    const advantages = expected.advantages.map((value, row) => (completions[row].counted ? value : 0));
    expectClose(
      completions.map(({ advantage }) => advantage),
      advantages,
      1e-5,
    );
    // TRL keeps unjudged rows in its denominators, so only the advantages can agree.
    if (expected.unjudged.length > 0) return;

    const { loss, gradients, metrics } = update(objective, completions);
    expect(loss).toBeCloseTo(expected.loss, 5);
    for (const [output, rows] of Object.entries(expected.gradient)) {
      expectClose(
        gradients.flatMap((gradient) => [...gradient[output]]),
        rows.flat(),
        1e-6,
      );
    }
    for (const [name, value] of Object.entries(expected.metrics)) {
      expect({ ...weighing, ...metrics }[name], name).toBeCloseTo(value, 5);
    }
    if (!expected.onPolicy && expected.algorithm.loss === undefined) {
      expect(metrics["clip_ratio/low_mean"]).toBeGreaterThan(0);
      expect(metrics["clip_ratio/high_mean"]).toBeGreaterThan(0);
      expect(gradients.some(({ logp }) => logp.some((slope) => slope !== 0))).toBe(true);
    }
  });

  test("the overlong penalty", async () => {
    const objective = await objectiveOf({ use: "reinforce", overlong: { tokens: 3 } });
    const { groups, metrics } = objective.advantages(
      [fixture.batch.logp.map(({ length }) => scored(0, { length }))],
      1,
    );
    const centre = mean(fixture.overlong);
    expectClose(
      groups[0].map(({ advantage }) => advantage),
      fixture.overlong.map((value) => value - centre),
    );
    expect(metrics.overlong_penalty).toBeCloseTo(-centre, 12);
  });
});

describe.each(mixes)("%j", (algorithm) => {
  test("the gradient is the loss's finite difference", async () => {
    const { objective, completions } = await weighed(algorithm, { sampler: true });
    const totals = objective.totals(completions);
    for (const completion of completions) {
      const share = () => objective.loss(completion, completion.outputs, totals);
      for (const [output, values] of Object.entries(completion.outputs)) {
        const claimed = share().gradient[output] ?? values.map(() => 0);
        expectClose(
          claimed,
          slopes(values, () => share().loss),
          1e-7,
        );
      }
    }
  });

  test("the result does not depend on how rows are spread over ranks", async () => {
    const { objective, completions } = await weighed(algorithm);
    const whole = update(objective, completions);
    const ranks = [completions.slice(0, 1), completions.slice(1, 8), [], completions.slice(8)];
    const totals = Object.fromEntries(
      ["completions", "tokens", "activeTokens"].map((key) => [
        key,
        sum(ranks.map((rows) => objective.totals(rows)[key])),
      ]),
    );
    const parts = ranks.map((rows) => update(objective, rows, totals));
    expect(parts.flatMap(({ gradients }) => gradients)).toEqual(whole.gradients);
    expect(sum(parts.map(({ loss }) => loss))).toBeCloseTo(whole.loss, 12);
  });

  test("an inactive row has no gradient", async () => {
    const { objective, completions } = await weighed(algorithm, { unjudged: [2] });
    const { gradients } = update(objective, completions);
    const idle = gradients.filter((_, row) => !completions[row].active);
    expect(idle.length).toBeGreaterThan(0);
    expect(
      idle.flatMap((gradient) => Object.values(gradient).flatMap((values) => [...values])).some(Boolean),
    ).toBe(false);
  });

  test("an unjudged row changes nothing for the others, whatever it holds", async () => {
    const { objective, completions } = await weighed(algorithm);
    const broken = new Float64Array([Number.NaN, Number.NEGATIVE_INFINITY]);
    const extra = scored(null, { old: broken, reference: broken, value: broken, outputs: { logp: broken } });
    const groups = [...fixtureGroups().map((group) => [extra, ...group]), [extra, extra]];
    const padded = objective.advantages(groups, 1).groups.flat();
    const result = update(objective, padded);
    const expected = update(objective, completions);
    expect(result.gradients.filter((_, row) => padded[row].reward !== null)).toEqual(expected.gradients);
    expect([result.loss, result.metrics]).toEqual([expected.loss, expected.metrics]);
  });
});

test("a constant group has exact zeros, and stays in the denominators", async () => {
  const specs = [
    "dr-grpo",
    "dapo",
    "gspo",
    "rloo",
    "reinforce",
    { use: "dapo", advantage: { perTerm: true } },
  ];
  const objectives = await Promise.all(specs.map((spec) => objectiveOf(spec, { maxTokens: 64 })));
  const rewards = fc.oneof(fc.constant(0.2), fc.double({ min: -1e6, max: 1e6, noNaN: true }));
  const holds = (reward, size) => {
    for (const objective of objectives) {
      const [group] = objective.advantages([Array.from({ length: size }, () => scored(reward))], 1).groups;
      expect(group.some(({ active, advantages }) => active || advantages.some(Boolean))).toBe(false);
      expect(objective.totals(group)).toEqual({ completions: size, tokens: 2 * size, activeTokens: 0 });
    }
  };
  fc.assert(fc.property(rewards, fc.integer({ min: 1, max: 13 }), holds), { seed: 1, numRuns: 40 });
  expect(objectives[1].advantages([[scored(0.1 + 0.2), scored(0.3)]], 1).groups[0][0].active).toBe(false);
});

test("a masked completion stays in the baseline and leaves the denominators", async () => {
  const objective = await objectiveOf({ use: "dr-grpo", maskTruncated: true });
  const [group] = objective.advantages([[scored(1), scored(0, { length: 6, truncated: true })]], 1).groups;
  expect(group.map(({ advantage }) => advantage)).toEqual([0.5, 0]);
  expect(objective.totals(group)).toEqual({ completions: 1, tokens: 2, activeTokens: 2 });
});

test("an overflowing ratio or a missing sampler log-prob gives no NaN", async () => {
  const objective = await objectiveOf("dapo");
  const row = { old: Float64Array.of(-900, -1), sampled: Float64Array.of(-900, Number.NaN) };
  const outputs = { logp: Float64Array.of(-1, -1) };
  const groups = [[scored(1, { ...row, outputs }), scored(0, { outputs })], [scored(0, { ...row, outputs })]];
  const { loss, gradients } = update(objective, objective.advantages(groups, 1).groups.flat());
  expect([loss, ...gradients.flatMap(({ logp }) => [...logp])].every(Number.isFinite)).toBe(true);
});

test.each([
  ["grpo", 10],
  ["dr-grpo", 1],
])(
  "under %s a short wrong answer's tokens are punished %d times as hard as a long one's",
  async (use, bias) => {
    const objective = await objectiveOf({ use, kl: 0 }, { maxTokens: 64 });
    const row = (reward, length) =>
      scored(reward, { length, outputs: { logp: new Float64Array(length).fill(-1) } });
    const [group] = objective.advantages([[row(1, 20), row(0, 5), row(0, 50)]], 1).groups;
    const [, short, long] = update(objective, group).gradients.map(({ logp }) => logp[0]);
    expect(long).toBeGreaterThan(0);
    expect(short / long).toBeCloseTo(bias, 10);
  },
);

test.each([
  ["k3", "policy"],
  ["k2", "policy"],
  ["plain-k3", "reference"],
])("%s in the loss has, on average, the gradient of the KL from the %s", async (estimator, from) => {
  const objective = await objectiveOf({ use: "reinforce", kl: { weight: 1, estimator } });
  const logits = [0.3, -1, 1.2];
  const reference = [0.5, 0.3, 0.2];
  const policy = () => logits.map((logit) => Math.exp(logit) / sum(logits.map(Math.exp)));
  const kl = (p, q) => sum(p.map((chance, token) => chance * Math.log(chance / q[token])));
  const exact = slopes(logits, () => (from === "policy" ? kl(policy(), reference) : kl(reference, policy())));
  const chances = policy();
  const coefficients = chances.map((chance, token) => {
    const logs = {
      reference: Float64Array.of(Math.log(reference[token])),
      outputs: { logp: Float64Array.of(Math.log(chance)) },
    };
    const [group] = objective.advantages([[scored(0, { length: 1, ...logs })]], 1).groups;
    return chance * update(objective, group).gradients[0].logp[0];
  });
  expectClose(
    coefficients.map((own, token) => own - chances[token] * sum(coefficients)),
    exact,
    1e-8,
  );
});

test("dynamic sampling drops a group by its outcomes, not by its shaped rewards", async () => {
  const dapo = await objectiveOf("dapo", { terms: fixtureTerms });
  expect(fixtureGroups().map(dapo.keeps)).toEqual([true, false, false]);
  expect(dapo.keeps([scored(1), scored(null)])).toBe(false);
  expect(dapo.keeps([0.2, 0.7].map((reward) => twoTerms(0, reward, 1, { correct: null })))).toBe(true);
  expect(fixtureGroups().every((await objectiveOf("grpo")).keeps)).toBe(true);
});

test("only what a preset uses is asked for", async () => {
  const asked = async (algorithm) => {
    const { forAdvantages, ...needs } = (await objectiveOf(algorithm)).needs;
    return [needs, forAdvantages].map((flags) => Object.keys(flags).filter((name) => flags[name]));
  };
  expect(await asked("dr-grpo")).toEqual([[], []]);
  expect(await asked("grpo")).toEqual([["reference"], []]);
  expect(await asked({ use: "gspo", entropyBonus: 0.1, kl: { weight: 1, against: "old" } })).toEqual([
    ["old", "entropy"],
    [],
  ]);
  expect(await asked("ppo")).toEqual([
    ["reference", "old", "value"],
    ["reference", "old", "value"],
  ]);
});
