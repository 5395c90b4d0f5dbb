// test/fixtures/misread-0.1.0 holds runs that the first release trained on rows that it misread, and
// test/fixtures/leaked-0.1.0 one whose held-out prompts it also trained on.

import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, scratch } from "../support/cli.js";

test.each([
  ["calls-run", /dropped their tool calls/],
  ["options-run", /left their options out/],
  ["sums-run", /dropped the rows that begin with "sum"/],
])("%s is not resumed, but is evaluated, exported and trained further", async (run, cause) => {
  const cwd = scratch();
  cpSync(packagePath("test/fixtures/misread-0.1.0"), cwd, { recursive: true });
  const refused = await rlvr(["train", "--resume", "--out", run, "--steps", "2"], { cwd });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
  expect(refused.stderr).toMatch(new RegExp(`model: \\S*${run}`));

  const { data, algorithm, rewards } = new RunReader(join(cwd, run)).manifest().config;
  writeFileSync(
    join(cwd, "on.json"),
    JSON.stringify({
      model: run,
      data,
      algorithm: algorithm.use,
      rewards,
      steps: 1,
      maxTokens: 3,
      evalEvery: 0,
    }),
  );
  for (const args of [
    ["eval", run, "--reward", "exact"],
    ["view", run, "--out", "run.html"],
    ["export", run, "--format", "merged", "--out", "merged"],
    ["train", "on.json", "--out", "on"],
  ]) {
    const { code, stderr } = await rlvr(args, { cwd });
    expect(code, stderr).toBe(0);
  }
  expect(readdirSync(join(cwd, "merged"))).toContain("model.safetensors");
});

test("a run whose split leaked resumes with that split, and says so", async () => {
  const cwd = scratch();
  cpSync(packagePath("test/fixtures/leaked-0.1.0"), cwd, { recursive: true });
  const args = ["train", "--resume", "--out", "leaked-run", "--steps", "2", "--json"];
  const { code, stdout, stderr } = await rlvr(args, { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("the split of release 0.1.0, which this run keeps, leaked");
  expect(JSON.parse(stdout).comparisons).toMatchObject([{ pairs: 6, verdict: "invalid" }]);
});

test("a run that the first release sampled in 8 bits goes on doing so under auto", async () => {
  const cwd = scratch();
  cpSync(packagePath("test/fixtures/format-1"), cwd, { recursive: true });
  const file = join(cwd, "run/run.json");
  writeFileSync(file, readFileSync(file, "utf8").replace('Precision": "full"', 'Precision": "int8"'));
  for (const steps of ["3", "4"]) {
    const args = ["train", "base.yaml", "--forgetting-probe", "--resume", "--out", "run", "--steps", steps];
    const { code, stderr } = await rlvr(args, { cwd });
    expect(code, stderr).toBe(0);
    expect(new RunReader(join(cwd, "run")).manifest().chosen.samplerPrecision).toBe("int8");
  }
});
