// Faults of the machine and of the services around a run. Each gets a clear error and leaves the last good state.
import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { InputError, train } from "../../src/index.js";
import { randomModel } from "../../src/model/random-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, scratch } from "../support/cli.js";
import { mockEndpoint } from "../support/mock-endpoint.js";
import { mockHub } from "../support/mock-hub.js";
import { outcomeOf, project } from "../support/runs.js";

const job = { data: "task:arithmetic?limit=20", steps: 1, maxTokens: 4, evalEvery: 0 };

function textsUnder(folder) {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name));
  return files.filter((file) => statSync(file).isFile()).map((file) => readFileSync(file, "latin1"));
}

test("a checkpoint that can't be written is reported, and the run goes on from the one before", async () => {
  const cwd = project({ steps: 6 });
  await Promise.all([
    rlvr(["train", "config.json", "--out", "whole"], { cwd }),
    rlvr(["train", "config.json", "--out", "run", "--steps", "3"], { cwd }),
  ]);
  // A limit on the size of a file fails a write half-way, as a full disk does, and needs no root.
  const args = [packagePath("dist/cli/main.js"), "train", "--resume", "--out", "run", "--steps", "6"];
  const { status, stderr } = spawnSync(
    "sh",
    ["-c", 'ulimit -f 200; exec "$@"', "sh", process.execPath, ...args],
    {
      cwd,
      encoding: "utf8",
    },
  );
  expect(status, stderr).toBe(3);
  expect(stderr).toMatch(/rlvr: .*no room.*--resume/s);
  expect(readdirSync(join(cwd, "run/checkpoints"))).toEqual(["step-000003"]);
  await rlvr(args.slice(1), { cwd });
  expect(outcomeOf(join(cwd, "run")).weights).toBe(outcomeOf(join(cwd, "whole")).weights);
});

test.each([
  ["model.safetensors", (file) => truncateSync(file, statSync(file).size - 100)],
  ["model.safetensors", (file) => writeFileSync(file, "version https://git-lfs.github.com/spec/v1\n")],
  ["model.safetensors", (file) => writeFileSync(file, Buffer.alloc(64, 0xff))],
  ["config.json", (file) => truncateSync(file, 40)],
  ["tokenizer.json", (file) => truncateSync(file, 400)],
])("a damaged %s is named, and no run is left behind (%#)", async (name, damage) => {
  const [model, parent] = [scratch(), scratch()];
  cpSync(randomModel("tiny"), model, { recursive: true });
  damage(join(model, name));
  const error = await train({ ...job, model, out: join(parent, "run") }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(name);
  expect(readdirSync(parent)).toEqual([]);
});

test("a judge that dies stops the run, which goes on when it is back", async () => {
  const server = await mockEndpoint(({ question }) => `{"score": ${question.length % 2}}`);
  const out = scratch();
  const rewards = [{ use: "judge", url: server.url, model: "mock", retries: 0 }];
  const config = { ...job, model: "random:tiny", rewards, steps: 16, groupSize: 2, checkpointEvery: 2, out };
  const onStep = ({ step }) => (step === 2 ? server.stop() : undefined);
  await expect(train({ ...config, onStep })).rejects.toThrow(/judge.*(reach|connect|answer)/is);
  await server.restart();
  expect(await train({ resume: true, out })).toMatchObject({ finished: true, steps: 16 });
  expect(new RunReader(out).metrics()).toHaveLength(16);
});

test("tokens and keys reach no file, log or report", async () => {
  const env = { JUDGE_KEY: "sk-secret-of-the-judge", HF_TOKEN: "hf_secret-of-the-hub", HF_HOME: scratch() };
  const tiny = randomModel("tiny");
  const files = Object.fromEntries(readdirSync(tiny).map((name) => [name, readFileSync(join(tiny, name))]));
  const hub = await mockHub(files);
  // Some servers repeat the key in their refusal.
  let calls = 0;
  const judge = await mockEndpoint(({ headers }) =>
    ++calls % 3
      ? `{"score": ${calls % 2}}`
      : { status: 401, error: { message: `bad ${headers.authorization}` } },
  );
  const rewards = [{ use: "judge", url: judge.url, model: "mock", apiKeyEnv: "JUDGE_KEY", retries: 0 }];
  const cwd = project({ model: "acme/thing", rewards, steps: 1, groupSize: 2 });
  const printed = [];
  for (const args of [
    ["train", "config.json", "--out", "run"],
    ["eval", "run", "--json", "--no-baseline"],
    ["export", "run", "--format", "peft", "--out", "adapter"],
    ["view", "run", "--out", "run.html"],
  ]) {
    const { code, stdout, stderr } = await rlvr(args, { cwd, env: { ...env, HF_ENDPOINT: hub.url } });
    expect(code, stderr).toBe(0);
    printed.push(stdout, stderr);
  }
  expect(judge.requests[0].headers.authorization).toContain(env.JUDGE_KEY);
  const everything = [...printed, ...textsUnder(cwd), ...textsUnder(env.HF_HOME)];
  expect(everything.filter((text) => text.includes("secret-of-the"))).toEqual([]);
});
