// A real MLflow server on loopback. What it holds is compared with the run's own files.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { freePort } from "../../peers/llama-cpp.js";
import { peerPython } from "../../peers/python.js";
import { train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, scratch } from "../support/cli.js";
import { tinyStudy } from "../support/study.js";

const port = await freePort();
const url = `http://127.0.0.1:${port}`;
let server: ChildProcess;

beforeAll(async () => {
  const python = peerPython("mlflow");
  const flags = `--host 127.0.0.1 --port ${port} --workers 1 --backend-store-uri sqlite:///runs.db`.split(
    " ",
  );
  const env = {
    ...process.env,
    MLFLOW_DISABLE_TELEMETRY: "true",
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false",
  };
  // In a process group of its own, since it starts a worker.
  server = spawn(python, ["-m", "mlflow", "server", ...flags], {
    cwd: scratch(),
    env,
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  server.stderr.on("data", (text) => (log += text));
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error(log);
    await sleep(200);
  }
});
afterAll(async () => {
  process.kill(-server.pid, "SIGKILL");
  await once(server, "exit");
});

async function api(path, body = undefined) {
  const request = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  return (await fetch(`${url}/api/2.0/mlflow/${path}`, request)).json();
}

const byKey = (pairs = []) => Object.fromEntries(pairs.map(({ key, value }) => [key, value]));

async function runsOf(name) {
  const { experiment } = await api(`experiments/get-by-name?experiment_name=${name}`);
  const { runs } = await api("runs/search", { experiment_ids: [experiment.experiment_id] });
  return runs.map(({ info, data }) => ({
    ...info,
    params: byKey(data.params),
    tags: byKey(data.tags),
    metrics: byKey(data.metrics),
    async history(key) {
      const { metrics } = await api(`metrics/get-history?run_id=${info.run_id}&metric_key=${key}`);
      return metrics.map(({ step, value }) => [step, value]).sort(([a], [b]) => a - b);
    },
  }));
}

let wanted = 0;
const even = ({ tokenIds }) => tokenIds[0] % 2 === wanted;
const config = {
  ...{
    model: "random:tiny",
    data: "task:arithmetic",
    steps: 3,
    maxTokens: 3,
    evalSize: 12,
    checkpointEvery: 1,
  },
  rewards: [{ use: even, name: "even? (50%)" }],
};
const lossesOf = (out) => new RunReader(out).metrics().map(({ step, loss }) => [step, loss]);

test("a run has its settings, curves and verdict, and resuming it adds each further step once", async () => {
  const out = join(scratch(), "first");
  const warnings = [];
  const onWarning = (message) => message.startsWith("mlflow") && warnings.push(message);
  await train({ ...config, out, mlflow: url, onWarning });
  const { comparisons } = await train({ resume: true, out, rewards: config.rewards, steps: 5, onWarning });
  const [run, ...others] = await runsOf("rlvr-ts");
  expect([others, warnings]).toEqual([[], []]);
  expect(run).toMatchObject({
    run_name: "first",
    status: "FINISHED",
    params: { model: "random:tiny", steps: "3", "algorithm.use": "dr-grpo" },
    tags: { "rlvr.now.steps": "5", "result/held-out/accuracy/verdict": comparisons[0].verdict },
    metrics: { "result/held-out/accuracy/change": comparisons[0].value },
  });
  expect(await run.history("train/loss")).toEqual(lossesOf(out));
  expect(await run.history("train/rewards/even_ _50__/mean")).toHaveLength(5);
  expect(await run.history("eval/held-out/accuracy")).toEqual(
    new RunReader(out).evaluations().map(({ step, metrics }) => [step, metrics.accuracy]),
  );
});

test("a finished run can be sent afterwards; undone steps and regraded answers start another", async () => {
  const [out, earlier] = [scratch(), scratch()];
  await train({ ...config, out });
  const resume = {
    resume: true,
    out,
    rewards: config.rewards,
    mlflow: { url, experiment: "later" },
  } as const;
  await train(resume);
  expect(await (await runsOf("later"))[0].history("train/loss")).toEqual(lossesOf(out));

  // As after a kill: the server has steps that the folder has lost.
  cpSync(out, earlier, { recursive: true });
  await train({ ...resume, steps: 5 });
  rmSync(out, { recursive: true });
  cpSync(earlier, out, { recursive: true });
  await train({ ...resume, steps: 4 });
  const lengths = async (run) => [run.status, (await run.history("train/loss")).length];
  expect((await Promise.all((await runsOf("later")).map(lengths))).sort()).toEqual([
    ["FINISHED", 4],
    ["KILLED", 5],
  ]);

  wanted = 1;
  await train({ ...resume, steps: 5 });
  expect(await runsOf("later")).toHaveLength(3);
});

test("a failed run and a stopped one say so", async () => {
  const mlflow = { url, experiment: "endings" };
  const stop = new AbortController();
  await train({ ...config, mlflow, out: scratch(), signal: stop.signal, onStep: () => stop.abort() });
  const onStep = () => Promise.reject(new Error("broken"));
  await expect(train({ ...config, mlflow, out: scratch(), onStep })).rejects.toThrow("broken");
  const endings = (await runsOf("endings")).map(({ status, tags }) => [status, tags["rlvr.ending"]]);
  expect(endings.sort()).toEqual([
    ["FAILED", "broken"],
    ["KILLED", expect.stringContaining("asked to stop")],
  ]);
});

test("each stage is a run", async () => {
  const stages = [{ name: "warm", algorithm: "sft" as const }, { name: "rl" }];
  await train({ ...config, stages, out: join(scratch(), "both"), mlflow: { url, experiment: "stages" } });
  const runs = (await runsOf("stages")).map(({ run_name, status, tags }) => [
    run_name,
    status,
    tags["rlvr.stage"],
  ]);
  expect(runs.sort()).toEqual([
    ["both/rl", "FINISHED", "rl"],
    ["both/warm", "FINISHED", "warm"],
  ]);
});

test("each cell of a study is a run, also from processes side by side", async () => {
  const { file, out, config: design, save } = tinyStudy();
  save({ base: { ...design.base, mlflow: { url, experiment: "study" } } });
  const { code, stderr } = await rlvr(["study", file, "--out", out, "--jobs", "2"]);
  expect([code, stderr.includes("mlflow:")], stderr).toEqual([0, false]);
  const runs = await runsOf("study");
  expect(runs).toHaveLength(readdirSync(join(out, "cells")).length);
  expect(runs.find(({ run_name }) => run_name === "out/shaped/0")).toMatchObject({
    status: "FINISHED",
    tags: { "rlvr.study": "out", "rlvr.arm": "shaped", "rlvr.seed": "0" },
    params: { "rewards.1.weight": "0.5" },
  });
});
