// Nothing is lost: kills, Ctrl-C, a second writer, damaged checkpoints and changed settings.

import { appendFileSync, existsSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { readConfig } from "../../src/config/read.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, startRlvr } from "../support/cli.js";
import { outcomeOf, project, until } from "../support/runs.js";

const cwd = project({ algorithm: "grpo", optimizer: { schedule: "cosine", warmupSteps: 2 } });
const trainArgs = (out, ...more) => ["train", "config.json", "--out", out, ...more];
const stepsIn = (out) => new RunReader(join(cwd, out)).metrics().length;
let unbroken: ReturnType<typeof outcomeOf>;

beforeAll(async () => {
  const { code, stderr } = await rlvr(trainArgs("unbroken"), { cwd });
  expect(code, stderr).toBe(0);
  unbroken = outcomeOf(join(cwd, "unbroken"));
});

test("after kill -9 at any moment, resuming ends exactly as an unbroken run does", async () => {
  const random = new Random("kills");
  const moments = [
    () => existsSync(join(cwd, "killed")),
    ...[1, 3, 6, 8, 12].map((step) => () => stepsIn("killed") >= step),
  ];
  for (const reached of moments) {
    const { child, done } = startRlvr(trainArgs("killed", "--resume"), { cwd });
    await until(() => child.exitCode !== null || reached());
    await new Promise((resolve) => setTimeout(resolve, random.integer(0, 15)));
    child.kill("SIGKILL");
    await done;
  }
  appendFileSync(join(cwd, "killed/metrics.jsonl"), '{"step":13,"rew');
  const { code, stderr } = await rlvr(["train", "--resume", "--out", "killed"], { cwd });
  expect(code, stderr).toBe(0);
  expect(outcomeOf(join(cwd, "killed"))).toEqual(unbroken);
});

test("Ctrl-C saves the last whole step, and a second process can't write the run", async () => {
  const slow = project({ steps: 100_000, checkpointEvery: 0, evalEvery: 0 });
  const run = new RunReader(join(slow, "run"));
  const { child, done } = startRlvr(trainArgs("run"), { cwd: slow });
  await until(() => child.exitCode !== null || run.metrics().length >= 2);
  const second = await rlvr(trainArgs("run", "--resume"), { cwd: slow });
  child.kill("SIGINT");
  const { code, stdout } = await done;
  expect(second).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`being written by process ${child.pid}`),
  });
  expect(code).toBe(130);
  const steps = run.metrics().length;
  expect(stdout).toContain(`Stopped after step ${steps}, and saved`);
  expect(readdirSync(join(slow, "run/checkpoints"))).toEqual([`step-${String(steps).padStart(6, "0")}`]);

  const more = ["--steps", String(steps + 2)];
  await Promise.all([
    rlvr(trainArgs("run", "--resume", ...more), { cwd: slow }),
    rlvr(trainArgs("whole", ...more), { cwd: slow }),
  ]);
  expect(outcomeOf(run.folder)).toEqual(outcomeOf(join(slow, "whole")));
});

test("an existing run or folder is never overwritten", async () => {
  const again = await rlvr(trainArgs("unbroken"), { cwd });
  expect(again).toMatchObject({ code: 2, stderr: expect.stringMatching(/already holds a run.*--resume/) });
  expect(await rlvr(trainArgs("."), { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("holds other files"),
  });
  expect(outcomeOf(join(cwd, "unbroken"))).toEqual(unbroken);
});

test("a truncated checkpoint falls back to the one before it", async () => {
  await rlvr(trainArgs("damaged"), { cwd });
  truncateSync(join(cwd, "damaged/checkpoints/step-000012/policy.safetensors"), 5000);
  const { code, stderr } = await rlvr(trainArgs("damaged", "--resume"), { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/checkpoint is damaged.*from step 9/);
  expect(outcomeOf(join(cwd, "damaged"))).toEqual(unbroken);
});

test("a run refuses to resume with other settings, other rows or a newer format", async () => {
  const resume = (...more) => rlvr(trainArgs("unbroken", "--resume", ...more), { cwd });
  expect(await resume("--seed", "5")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("seed was 0, and is now 5"),
  });
  writeFileSync(
    join(cwd, "other.jsonl"),
    `${readFileSync(join(cwd, "rows.jsonl"))}\n{"prompt":"new","answer":"1"}`,
  );
  expect(await resume("--data", "other.jsonl")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("rows or their mix have changed"),
  });
  expect(outcomeOf(join(cwd, "unbroken"))).toEqual(unbroken);
  writeFileSync(join(cwd, "unbroken/run.json"), '{"format": 99}');
  expect(await resume()).toMatchObject({ code: 2, stderr: expect.stringMatching(/format 99.*Upgrade/) });
});

test("a run goes on to its end when nobody reads what it prints", async () => {
  const cwd = project({ steps: 3 });
  const { child, done } = startRlvr(["train", "config.json", "--out", "run"], { cwd });
  child.stderr.destroy();
  child.stdout.destroy();
  expect((await done).code).toBe(0);
  expect(new RunReader(join(cwd, "run")).ending()).toMatchObject({ how: "finished" });
});

test("a config that holds itself is refused", () => {
  const file = join(project(), "loop.yaml");
  writeFileSync(file, "model: random:tiny\ndata: &rows\n  more: *rows\n");
  expect(() => readConfig(file)).toThrow(/loop.yaml: data.more is an alias of something that holds it/);
});
