// Real OpenEnv servers, under uvicorn on loopback.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { call, play, resultsOf, scriptedSampler } from "../support/episodes.js";

const python = peerPython("openenv");

async function start(app: string) {
  const args = ["-B", "-m", "uvicorn", `openenv_games:${app}`, "--host", "127.0.0.1", "--port", "0"];
  const child = spawn(python, args, { cwd: packagePath("peers"), stdio: ["ignore", "ignore", "pipe"] });
  const stop = () => (child.kill("SIGKILL") ? once(child, "exit") : undefined);
  let printed = "";
  const url = await new Promise((resolve, reject) => {
    child.on("exit", () => reject(new Error(printed)));
    child.stderr.on("data", (text) => {
      printed += text;
      const found = /running on (http:\S+)/.exec(printed);
      if (found) resolve(found[1]);
    });
  });
  return { url, stop };
}

const [counter, adder] = await Promise.all([start("counter"), start("adder")]);
afterAll(() => Promise.all([counter.stop(), adder.stop()]));

test("by default there is one act tool, and episodes keep to the server's capacity", async () => {
  const sampler = scriptedSampler([call("act", { by: "x" }), call("act", { by: 2 })]);
  const all = await play({ environment: { openenv: counter.url }, rewards: [] }, sampler, {
    rows: [{ id: 1 }],
    count: 5,
  });
  const { seed } = all[0].episode.result;
  for (const one of all) {
    expect(one).toMatchObject({ reward: 1, verdicts: [{ turns: [0, 0.5, 0.5] }], episode: { end: "done" } });
    expect(resultsOf(one).slice(1)).toEqual([2, 4].map((total) => JSON.stringify({ total, seed })));
  }
  expect(sampler.rounds).toEqual([2, 2, 2, 2, 2, 2, 1, 1, 1]);
});

test("an MCP environment's own tools are used", async () => {
  const [one] = await play({ environment: { openenv: adder.url } }, [call("add", { a: 2, b: 3 }), "5"]);
  expect([one.episode.tools.map((tool) => tool.function.name), resultsOf(one), one.episode.end]).toEqual([
    ["add"],
    ["5"],
    "done",
  ]);
});

test("with action and observation, a model trains in plain text; an action that the server refuses is shown", async () => {
  const environment = {
    openenv: counter.url,
    action: ({ content }) => ({ by: content.length % 3 || "none" }),
    observation: ({ total }) => `At ${total}.`,
  };
  const out = scratch();
  const data = [{ id: 1 }, { id: 2 }];
  await train({
    model: "random:tiny",
    data,
    environment,
    steps: 2,
    promptsPerStep: 2,
    groupSize: 4,
    maxTokens: 6,
    maxTurns: 3,
    evalEvery: 0,
    out,
  });
  const run = new RunReader(out);
  const said = run.rollouts(1).flatMap(({ episode }) => episode.messages.map(({ content }) => content));
  expect(said).toEqual(expect.arrayContaining(["At 0.", expect.stringMatching(/^Error: .*integer/)]));
  expect(run.metrics().map((line) => [line["episodes/end/fault"], line.grad_norm > 0])).toEqual([
    [0, true],
    [0, true],
  ]);
});

test("a server that dies is a fault, and one that is not there is refused", async () => {
  const { sample } = scriptedSampler([call("act", { by: 1 })]);
  const sampler = { sample: async (request) => (await counter.stop()) && sample(request) };
  const [one] = await play({ environment: { openenv: counter.url } }, sampler);
  expect([one.episode.end, one.reward]).toEqual(["fault", null]);
  await expect(play({ environment: { openenv: counter.url } }, [""])).rejects.toThrow(/no OpenEnv server/);
});
