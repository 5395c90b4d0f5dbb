import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { mean, range } from "../../src/base/arrays.js";
import { describeResult } from "../../src/cli/train-report.js";
import { measureText } from "../../src/evaluate/perplexity.js";
import { train } from "../../src/index.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, scratch } from "../support/cli.js";
import { digitShare, outcomeOf, project } from "../support/runs.js";

const rows = (count, name, columns = {}) =>
  range(count).map((index) => ({ prompt: `${name} ${index}`, answer: String(1000 + index), ...columns }));
const small = {
  model: "random:tiny",
  data: rows(30, "count"),
  rewards: [digitShare],
  maxTokens: 4,
  learningRate: 0.01,
  evalEvery: 0,
};
const run = (changes) => train({ ...small, out: scratch(), ...changes });

/** Aborts after each of `stops`, resuming each time. */
async function runWithStops(changes, stops) {
  const out = scratch();
  for (const stop of stops) {
    const controller = new AbortController();
    const onStep = ({ step }) => (step === stop ? controller.abort() : undefined);
    const result = await run({ ...changes, out, resume: true, signal: controller.signal, onStep });
    expect(result).toMatchObject({ finished: false, steps: stop });
  }
  return run({ ...changes, out, resume: true });
}

describe("a run with no signal", () => {
  test("warns once, stops with the cause and the remedy, and goes on when resumed", async () => {
    const cwd = project({ rewards: ["exact"], steps: 9, evalEvery: 0, stopWithoutSignal: 6, out: "run" });
    const first = await rlvr(["train", "config.json", "--set", "algorithm=rloo", "--set", "algorithm.kl=0"], {
      cwd,
    });
    expect(first.code, first.stderr).toBe(3);
    expect(first.stderr.match(/warning: no signal/g)).toHaveLength(1);
    expect(first.stderr).toMatch(/stopped after 6 steps.*cut off at maxTokens \(8\).*Raise maxTokens/);

    const second = await rlvr(["train", "--resume", "--out", "run"], { cwd });
    expect(second.code, second.stderr).toBe(0);
    expect(second.stderr).not.toMatch(/no signal/);
    expect(second.stdout.match(/no signal: /g)).toHaveLength(1);
    expect(second.stdout).not.toMatch(/train it further/);
    const stored = new RunReader(join(cwd, "run"));
    expect(stored.metrics()).toHaveLength(9);
    expect(stored.warnings().map(({ step, kind }) => [step, kind])).toEqual([
      [4, "no-signal"],
      [6, "stopped-without-signal"],
    ]);
  });

  test.each([
    ["all right", () => 1, {}, /Every completion was right.*Use harder data/],
    ["by prompt", ({ row }) => row.answer % 2, {}, /score alike.*Raise temperature/],
    ["with a critic", () => 1, { algorithm: "ppo" }, /Every completion was right/],
    ["with dropped groups", () => 1, { algorithm: "dapo" }, /Every completion was right/],
    ["ended in time", () => 0, { stop: [..."abcdefghijklmnopqrstuvwxyz"], maxTokens: 30 }, /rlvr grade.*sft/],
  ])("names its cause: %s", async (_, reward, changes, message) => {
    await expect(run({ rewards: [reward], stopWithoutSignal: 2, ...changes })).rejects.toThrow(message);
  });

  test("is not stopped after one group with a signal, or when the stop is off", async () => {
    const once = (input) => (input.step === 2 ? input.tokenIds[0] : 0);
    expect(await run({ rewards: [once], stopWithoutSignal: 2, steps: 4 })).toMatchObject({ steps: 4 });
    expect(await run({ rewards: [() => 0], stopWithoutSignal: 0, steps: 4 })).toMatchObject({ steps: 4 });
  });
});

describe("early stopping", () => {
  // Training teaches digits and then unteaches them. The test rows like the opposite of the validation rows.
  const fickle = (input) => {
    const sign = input.row.sign ?? (input.step <= 8 ? 1 : -1);
    return sign * digitShare(input);
  };
  const evalData = { test: rows(6, "test", { sign: -1 }), validation: rows(5, "check", { sign: 1 }) };
  const shared = { rewards: [fickle], evalData, evalEvery: 2, checkpointEvery: 5, steps: 40 };
  const stopping = { ...shared, earlyStopping: { measure: "reward", patience: 4 } };

  test("keeps the step that is best on validation rows, reports test rows, and resumes exactly", async () => {
    const result = await run(stopping);
    const outcome = outcomeOf(result.out);
    const scores = outcome.evaluations.filter(({ set }) => set === "validation");
    const top = Math.max(...scores.map(({ metrics }) => metrics.reward));
    const { step } = scores.find(({ metrics }) => metrics.reward === top);
    expect(step).toBeGreaterThan(0);
    expect(result).toMatchObject({
      steps: step + 8,
      best: { step, set: "validation", value: top, patienceSpent: true },
      comparisons: [{ set: "test", pairs: 6 }],
    });
    const cutShort = await run({ ...shared, steps: step });
    expect(outcome.weights).toBe(outcomeOf(cutShort.out).weights);
    expect(result.samples).toEqual(cutShort.samples);
    expect(describeResult(result)).toMatch(`Stopped early, after step ${step + 8}. Step ${step} is kept`);

    const resumed = await runWithStops(stopping, [step, step + 3]);
    expect(outcomeOf(resumed.out)).toEqual(outcome);
  });

  test("one held-out set is halved, with a repeated prompt on one side only", async () => {
    const held = [...rows(6, "held"), ...rows(6, "held")];
    const result = await run({
      evalData: held,
      evalEvery: 1,
      steps: 1,
      learningRate: 0,
      earlyStopping: true,
    });
    const [chosen, reported] = ["validation", "held-out"].map((set) =>
      new RunReader(result.out).evaluatedRows(0, set).map(({ prompt }) => prompt),
    );
    expect([chosen.length, reported.length]).toEqual([6, 6]);
    expect(chosen.filter((prompt) => reported.includes(prompt))).toEqual([]);
    expect(describeResult(result)).toMatch("No step did better than the start");
  });
});

test("the probe measures the kept weights, and resumes exactly", async () => {
  const file = join(scratch(), "text.txt");
  writeFileSync(file, "The ferry left before dawn, and the fog lifted at noon. ".repeat(12));
  const config = { forgettingProbe: { file }, evalEvery: 3, steps: 6 };
  const result = await run(config);
  const perplexityOf = async (name) => {
    const { model, textFormat } = await openPolicy({ model: name });
    const { perplexity } = await measureText({ model, textFormat, text: [readFileSync(file, "utf8")] });
    await model.close();
    return perplexity;
  };
  const { before, after, ratio } = result.perplexity;
  expect(before / (await perplexityOf("random:tiny"))).toBeCloseTo(1, 4);
  expect(after / (await perplexityOf(result.out))).toBeCloseTo(1, 4);
  expect(ratio.value).toBeCloseTo(after / before, 8);
  expect(after).not.toBe(before);
  const probes = new RunReader(result.out).probes();
  expect(probes.map(({ step }) => step)).toEqual([0, 3, 6]);
  expect(new RunReader((await runWithStops(config, [3, 4])).out).probes()).toEqual(probes);
});

describe("the curriculum", () => {
  // A fifth of the rows are sometimes solved. The rest are always solved, or never.
  const kinds = ["frontier", "easy", "easy", "hard", "hard"];
  const reward = ({ row, tokenIds }) => (row.kind === "frontier" ? tokenIds[0] % 2 : row.kind === "easy");
  const rowsWith = (count, level) =>
    rows(count, "count").map((row, index) => ({
      ...row,
      kind: kinds[index % 5],
      ...level(kinds[index % 5]),
    }));
  const config = { rewards: [reward], steps: 24, promptsPerStep: 8, maxTokens: 1, learningRate: 0 };
  const lateShare = (out, data) =>
    mean(
      outcomeOf(out)
        .rollouts.slice(12)
        .flat()
        .map(({ row }) => Number(data[row].kind === "frontier")),
    );

  test.each([
    ["learns from a column, on rows that it has not tried", rowsWith(1000, (level) => ({ level }))],
    ["learns row by row where there is no such column", rowsWith(40, () => ({}))],
  ])("%s", async (_, data) => {
    const [plain, guided] = [
      await run({ ...config, data }),
      await run({ ...config, data, curriculum: true }),
    ];
    expect(lateShare(plain.out, data)).toBeLessThan(0.3);
    expect(lateShare(guided.out, data)).toBeGreaterThan(0.4);
    expect(lateShare(guided.out, data)).toBeLessThan(1);
  });

  test("resumes exactly", async () => {
    const data = rowsWith(20, () => ({}));
    const changes = { ...config, data, curriculum: true, steps: 12, learningRate: 1e-3 };
    expect(outcomeOf((await runWithStops(changes, [2, 7])).out)).toEqual(outcomeOf((await run(changes)).out));
  });
});

test.each([
  [{ earlyStopping: true }, /earlyStopping needs held-out rows/],
  [{ earlyStopping: { set: "dev" }, evalEvery: 1 }, /no held-out set named dev/],
  [{ earlyStopping: { measure: "loss" }, evalEvery: 1 }, /has no loss. Use accuracy or reward/],
  [{ earlyStopping: { patience: 0 } }, /earlyStopping/],
  [{ forgettingProbe: { file: "absent.txt" } }, /absent\.txt: no such file/],
  [{ curriculum: { by: ["grade"] } }, /no row of data has a column named grade/],
  [{ curriculum: true, algorithm: "sft" }, /sft samples nothing/],
])("%j is refused", async (changes, message) => {
  await expect(run(changes)).rejects.toMatchObject({
    name: "InputError",
    message: expect.stringMatching(message),
  });
});

describe("onStep and signal", () => {
  test("onStep gets each line of metrics.jsonl, and the run waits for it", async () => {
    const out = scratch();
    const seen = [];
    const onStep = async (metrics, { steps }) => {
      await new Promise((resolve) => setTimeout(resolve, 30));
      seen.push({ metrics: { ...metrics }, steps, logged: new RunReader(out).metrics().length });
      metrics.reward = Number.NaN;
    };
    await run({ out, steps: 3, onStep });
    const lines = new RunReader(out).metrics();
    expect(seen).toEqual(lines.map((metrics) => ({ metrics, steps: 3, logged: metrics.step })));
  });

  test("an abort within a step drops that step, and one before the start takes none", async () => {
    const controller = new AbortController();
    const aborting = (input) => {
      if (input.step === 3) controller.abort();
      return digitShare(input);
    };
    const config = { steps: 4, rewards: [aborting] };
    const early = await run({ ...config, signal: AbortSignal.abort() });
    expect(early).toMatchObject({ finished: false, steps: 0 });
    const stopped = await run({ ...config, signal: controller.signal });
    expect(stopped).toMatchObject({ finished: false, steps: 2 });
    await run({ ...config, out: stopped.out, resume: true });
    expect(outcomeOf(stopped.out)).toEqual(outcomeOf((await run(config)).out));
  });
});
