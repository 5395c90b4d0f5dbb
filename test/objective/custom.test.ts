import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { mean } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { resolveAlgorithm } from "../../src/objective/algorithm.js";
import { dataFile } from "../support/data-file.js";
import { expectClose, fixture, fixtureGroups, fixtureTerms, objectiveOf, scored, update } from "./support.js";

async function run(algorithm, options = {}) {
  const objective = await objectiveOf(algorithm, { terms: fixtureTerms });
  return {
    needs: objective.needs,
    ...update(objective, objective.advantages(fixtureGroups(options), 1).groups.flat()),
  };
}

function clipped({ logp, old, advantages }) {
  const ratios = logp.map((now, token) => Math.exp(now - old[token]));
  const free = ratios.map((ratio, token) => -ratio * advantages[token]);
  const loss = ratios.map((ratio, token) =>
    Math.max(free[token], -Math.min(1.2, Math.max(0.8, ratio)) * advantages[token]),
  );
  return { loss, gradient: free.map((value, token) => (value === loss[token] ? value : 0)) };
}

test("CISPO loads from a folder outside the package, and its metric is logged", async () => {
  const loss = dataFile("cispo.ts", readFileSync(packagePath("examples/cispo.ts")));
  const result = await run({ use: "dapo", overlong: false, loss });
  expect(result.loss).toBeCloseTo(fixture.online.cispo.loss, 5);
  expect(result.metrics["cispo/capped"]).toBeCloseTo(1 / 3 / 12, 12);
  expect(result.needs).toMatchObject({ reference: false, entropy: false });
});

test("a user's loss gets the aggregation, KL and sampler correction of the built-in one", async () => {
  const [own, builtIn] = await Promise.all(
    [{ use: "grpo", loss: clipped }, "grpo"].map((spec) => run(spec, { sampler: true })),
  );
  expect(own.loss).toBeCloseTo(builtIn.loss, 12);
  for (const [row, { logp }] of own.gradients.entries()) expectClose(logp, builtIn.gradients[row].logp);
});

test("a loss that reads the entropy or the reference gets them", async () => {
  const loss = ({ logp, entropy, reference }) => ({
    loss: logp.map((now, token) => (now - reference[token]) ** 2 - entropy[token]),
    gradient: logp.map((now, token) => 2 * (now - reference[token])),
    entropyGradient: entropy.map(() => -1),
  });
  const { needs, gradients } = await run({ use: "reinforce", loss });
  expect(needs).toMatchObject({ reference: true, entropy: true });
  expectClose(gradients[2].entropy, [-1 / 12]);
});

test("a loss may work in place", async () => {
  const loss = ({ logp, advantages }) => {
    for (const token of logp.keys()) {
      advantages[token] *= -1;
      logp[token] *= advantages[token];
    }
    return { loss: logp, gradient: advantages };
  };
  const [own, builtIn] = await Promise.all(
    [{ use: "grpo", loss }, "grpo"].map((spec) => run(spec, { onPolicy: true })),
  );
  for (const [row, { logp }] of own.gradients.entries()) expectClose(logp, builtIn.gradients[row].logp);
});

const linear = ({ logp, advantages }) => logp.map((now, token) => -now * advantages[token]);

test.each([
  [
    "a flipped sign",
    (input) => ({ loss: linear(input), gradient: input.advantages }),
    /gradient\[0\] is .* slope of/,
  ],
  [
    "a derivative 1% off",
    (input) => ({ loss: linear(input), gradient: input.advantages.map((value) => -1.01 * value) }),
    /slope of/,
  ],
  [
    "a derivative that ignores its clip",
    (input) => ({
      ...clipped(input),
      gradient: input.logp.map((now, token) => -Math.exp(now - input.old[token]) * input.advantages[token]),
    }),
    /slope of/,
  ],
  [
    "no derivative by entropy",
    ({ entropy }) => ({ loss: entropy, gradient: entropy.map(() => 0) }),
    /entropyGradient/,
  ],
  ["one number", () => ({ loss: 1, gradient: 1 }), /one number for each of the 1 tokens/],
  ["nothing", () => undefined, /loss must hold/],
  ["NaN", ({ logp }) => ({ loss: logp.map(Math.log), gradient: logp }), /loss\[0\] is NaN/],
  ["a metric of the trainer's", (input) => ({ ...clipped(input), metrics: { kl: 1 } }), /own\/kl/],
  ["a promise", async (input) => clipped(input), /must not be async/],
  ["a module that is not there", "./missing.ts", /no such module/],
])("a loss with %s is refused at start-up", async (_, loss, reason) => {
  await expect(objectiveOf({ use: "grpo", loss })).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(reason),
  });
});

test("a function that JSON dropped is not replaced in silence", async () => {
  const stored = JSON.parse(JSON.stringify(resolveAlgorithm({ use: "grpo", loss: clipped })));
  await expect(objectiveOf(stored)).rejects.toThrow(/the function clipped.*Pass it again/);
});

test("a user's advantage sees judged rows only, and may answer by token", async () => {
  const advantage = dataFile(
    "best.mjs",
    `export default ({ rewards, completions, step }) => ({
      advantages: rewards.map((reward, row) =>
        reward === Math.max(...rewards) ? step : Array.from({ length: completions[row].length }, (_, token) => token)),
      metrics: { size: rewards.length },
    });`,
  );
  const objective = await objectiveOf({ use: "dr-grpo", advantage });
  const { groups, metrics } = objective.advantages(
    [[scored(0), scored(null), scored(1)], [scored(1)], [scored(null)]],
    7,
  );
  expect(groups[0].map(({ advantages }) => [...advantages])).toEqual([
    [0, 1],
    [0, 0],
    [7, 7],
  ]);
  expect(metrics).toEqual({ size: 1.5 });
});

test("an advantage that divides by a constant group's spread is refused at start-up", async () => {
  const advantage = ({ rewards }) => rewards.map((reward) => (reward - mean(rewards)) / mean(rewards));
  await expect(objectiveOf({ use: "grpo", advantage })).rejects.toThrow(/NaN for the rewards \[0, 0, 0, 0\]/);
});
