// test/fixtures/misread-0.1.0 holds runs that the first release trained on rows that it misread.

import { cpSync, readdirSync, writeFileSync } from "node:fs";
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
