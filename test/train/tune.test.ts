import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { roundsFor } from "../../src/tune/tune.js";
import { rlvr, rlvrJson, scratch } from "../support/cli.js";
import { project } from "../support/runs.js";

test("rounds double up to half of the run", () => {
  expect([roundsFor(2, 40), roundsFor(4, 40), roundsFor(5, 100)]).toEqual([[20], [10, 20], [13, 25, 50]]);
  expect(() => roundsFor(8, 7)).toThrow("at least 8 steps");
});

test("it drops the worse half, never reads a held-out row, and writes a config that trains", async () => {
  const cwd = project({ steps: 16 });
  const args = ["tune", "config.json", "--try", "learningRate=0,1e-6,1e-2,1e-7", "--out", "search", "--json"];
  const { code, stdout, stderr } = await rlvr(args, { cwd });
  expect(code, stderr).toBe(0);
  const { candidates, config } = JSON.parse(stdout);
  expect(candidates[0].name).toBe("learningRate=1e-2");
  const runs = candidates.map(({ out }) => new RunReader(join(cwd, out)));
  expect(runs.map((run) => run.metrics().length)).toEqual([8, 8, 4, 4]);
  expect((await rlvr(args, { cwd })).stdout).toBe(stdout);
  const changed = await rlvr([...args, "--max-tokens", "6"], { cwd });
  expect(changed).toMatchObject({ code: 2, stderr: expect.stringContaining("Choose another --out") });
  const proof = await rlvrJson(["eval", candidates[0].out, "--general-text", "false"], { cwd });
  expect(proof.comparison.accuracy.verdict).toBe("invalid");

  const moved = scratch();
  cpSync(cwd, moved, { recursive: true });
  expect(readFileSync(join(moved, config), "utf8")).not.toContain(cwd);
  expect((await rlvr(["train", config, "--steps", "1", "--out", "final"], { cwd: moved })).code).toBe(0);
  const final = new RunReader(join(moved, "final"));
  expect(final.manifest().config.learningRate).toBe(0.01);
  const promptsOf = (records) => records.map(({ prompt }) => prompt);
  const validation = promptsOf(runs[0].evaluatedRows(0, "validation"));
  const trained = runs[0].metrics().flatMap(({ step }) => promptsOf(runs[0].rollouts(step)));
  expect(validation.length).toBeGreaterThan(3);
  expect(trained.filter((prompt) => validation.includes(prompt))).toEqual([]);
  const seen = [...validation, ...trained];
  expect(promptsOf(final.evaluatedRows(0, "held-out")).filter((prompt) => seen.includes(prompt))).toEqual([]);
});

test.for([
  ["learningRate=1e-4", /two or more values/],
  ["seed=1,2", /must share it/],
  ["rewards.0.threshold=0.1,0.9", /different outcome rewards/],
  ["lerningRate=1,2", /lerningRate/],
])("--try %s is refused", async ([trial, message]) => {
  const result = await rlvr(["tune", "config.json", "--try", trial], { cwd: project() });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
});

test("with skipWithoutGradient, steps with no signal leave the weights where they were", async () => {
  const weightsAfter = async (steps, skipWithoutGradient) => {
    let step = 1;
    const { out } = await train({
      model: "random:tiny",
      data: "task:arithmetic",
      rewards: [({ tokenIds }) => (step === 1 ? tokenIds[0] : 0)],
      onStep: () => void step++,
      optimizer: { skipWithoutGradient },
      steps,
      maxTokens: 2,
      evalEvery: 0,
      out: scratch(),
    });
    return readFileSync(join(out, "adapter/adapter_model.safetensors")).toString("base64");
  };
  const first = await weightsAfter(1, false);
  expect(await weightsAfter(4, true)).toBe(first);
  expect(await weightsAfter(4, false)).not.toBe(first);
});
