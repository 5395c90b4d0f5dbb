// Episodes against transformers, real clients, a kill, MPI, a server and the example.
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Agent, tool as agentsTool, OpenAIProvider, Runner } from "@openai/agents";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { peerPython } from "../../peers/python.js";
import { groupBy, range } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { evaluate, sample, serve, train } from "../../src/index.js";
import { onlinePresets } from "../../src/objective/presets.js";
import { findModel } from "../../src/store/find-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { mpirunFlags, scratch } from "../support/cli.js";
import { extendsEachOther } from "../support/episodes.js";
import { fingerprint, trainUntilKilled } from "../support/letters.js";

const game = {
  model: "random:tiny",
  data: "task:arithmetic",
  environment: packagePath("test/support/word-game.mjs"),
  rewards: ["environment"],
  promptsPerStep: 2,
  groupSize: 4,
  maxTokens: 6,
  steps: 4,
  learningRate: 1e-3,
  evalEvery: 0,
};

test("the gradient is transformers' on the same ids, with forks and sub-agents", async () => {
  const agent = async ({ messages, baseURL, apiKey, model }) => {
    const client = new OpenAI({ baseURL, apiKey });
    const ask = async (turns) =>
      (await client.chat.completions.create({ model, messages: turns, temperature: 0 })).choices[0].message;
    const user = (content) => ({ role: "user", content });
    const first = await ask(messages);
    const helpers = await Promise.all(["Left?", "Right?"].map((text) => ask([user(text)])));
    const history = [...messages, first, user(`They say ${helpers.map(({ content }) => content.length)}.`)];
    await ask([...history, await ask(history), user("Sure?")]);
    await ask([...messages, first, user("Or else?")]);
  };
  const seen = [];
  const reward = ({ row, calls, tokenIds }) => {
    const score = tokenIds.filter((id) => id < 128).length / tokenIds.length;
    seen.push({ problem: row.prompt, calls, reward: score });
    return score;
  };
  // Under so large an epsilon, Adam's step is the gradient times learningRate / epsilon.
  const optimizer = { epsilon: 1e4, maxGradNorm: 0 };
  const config = {
    ...game,
    environment: undefined,
    agent,
    rewards: [reward],
    steps: 1,
    lora: false,
    microBatchTokens: 300,
  };
  const { out } = await train({ ...config, optimizer, learningRate: 1e6, out: scratch() });
  for (const { calls } of seen) {
    expect(calls).toHaveLength(6);
    expect([
      extendsEachOther([calls[0], calls[3], calls[4]]),
      extendsEachOther([calls[0], calls[5]]),
    ]).toEqual([true, true]);
  }
  const input = JSON.stringify({
    before: (await findModel("random:tiny", {})).folder,
    after: new RunReader(out).weights(),
    groups: [...groupBy(seen, ({ problem }) => problem).values()],
    maxTokens: game.maxTokens,
    scale: 100,
  });
  const distance = execFileSync(peerPython(), [packagePath("peers/episode_gradient.py")], {
    input,
    encoding: "utf8",
  });
  expect(Number.parseFloat(distance)).toBeLessThan(1e-3);
});

test.for(Object.keys(onlinePresets))("%s trains on episodes", async (algorithm) => {
  const { out } = await train({ ...game, algorithm, steps: 2, maxTokens: 40, out: scratch() });
  for (const line of new RunReader(out).metrics()) expect(line.grad_norm).toBeGreaterThan(0);
});

test("a killed run resumes exactly", async () => {
  const config = { ...game, checkpointEvery: 2 };
  const [whole, killed] = [scratch(), scratch()];
  await train({ ...config, out: whole });
  await trainUntilKilled({ ...config, out: killed }, 3);
  await train({ out: killed, resume: true });
  expect(fingerprint(killed)).toEqual(fingerprint(whole));
});

test("two MPI ranks give one rank's episodes and gradient", async () => {
  const folder = scratch();
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...game, steps: 2 }));
  const flags = [...mpirunFlags, "-n", "2"];
  execFileSync(
    "mpirun",
    [...flags, process.execPath, packagePath("dist/cli/main.js"), "train", "config.json", "--out", "two"],
    { cwd: folder, stdio: "pipe" },
  );
  const [one, two] = [(await train({ ...game, steps: 2, out: scratch() })).out, join(folder, "two")].map(
    (out) => new RunReader(out),
  );
  const talk = (run) => run.rollouts(2).map(({ episode }) => episode.messages);
  expect(talk(two)).toEqual(talk(one));
  expect(two.metrics()[1].grad_norm / one.metrics()[1].grad_norm).toBeCloseTo(1, 3);
});

test("a vLLM server samples the episodes", async () => {
  const server = await serve({ model: game.model, vllm: true, port: 0 });
  onTestFinished(() => server.close());
  const { out } = await train({
    ...game,
    samplerServer: { url: server.url, adapterFolder: scratch() },
    out: scratch(),
  });
  for (const line of new RunReader(out).metrics()) {
    expect(line).toMatchObject({ "episodes/turns": 3, "episodes/forked": 0 });
    expect(line["sampling/sampling_logp_difference/mean"]).toBeLessThan(0.1);
  }
});

describe("a model that has learned to call a tool", async () => {
  const parameters = z.object({ key: z.string() });
  const rows = range(24).map((id) => ({ prompt: `Q${id}`, answer: "a" }));
  const look = { description: "Looks", inputSchema: parameters, execute: ({ key }) => `<${key}>` };
  const definitions = [
    {
      type: "function",
      function: {
        name: "look",
        description: "Looks",
        parameters: z.toJSONSchema(parameters, { target: "draft-7" }),
      },
    },
  ];
  const logs = rows.map(({ prompt }, id) => ({
    tools: definitions,
    messages: [
      { role: "user", content: prompt },
      {
        role: "assistant",
        content: "",
        tool_calls: [{ id: "c", type: "function", function: { name: "look", arguments: '{"key":"k"}' } }],
      },
      { role: "tool", tool_call_id: "c", content: "<k>" },
      { role: "assistant", content: "ab"[id % 2] },
    ],
  }));
  const warm = {
    algorithm: "sft",
    steps: 160,
    promptsPerStep: 2,
    lora: false,
    learningRate: 5e-3,
    optimizer: { schedule: "linear" },
  };
  const { out: model } = await train({
    model: "random:tiny",
    data: logs,
    ...warm,
    evalEvery: 0,
    checkpointEvery: 0,
    out: scratch(),
  });
  const rewards = [({ response }) => response === "a"];

  const withAiSdk =
    (run) =>
    async ({ row, baseURL, apiKey, model }) => {
      const llm = createOpenAICompatible({ name: "policy", baseURL, apiKey })(model);
      return (
        await run({ model: llm, tools: { look: tool(look) }, prompt: row.prompt, stopWhen: stepCountIs(3) })
      ).text;
    };
  const agents = {
    "the AI SDK": withAiSdk(generateText),
    "the AI SDK, streaming": withAiSdk(streamText),
    "the OpenAI Agents SDK": async ({ row, baseURL, apiKey, model }) => {
      const modelProvider = new OpenAIProvider({ baseURL, apiKey, useResponses: false });
      const agent = new Agent({
        name: "a",
        model,
        tools: [agentsTool({ name: "look", description: "Looks", parameters, execute: look.execute })],
      });
      return (await new Runner({ modelProvider, tracingDisabled: true }).run(agent, row.prompt)).finalOutput;
    },
    runTools: ({ messages, baseURL, apiKey, model }) => {
      const tools = [
        {
          type: "function",
          function: { ...definitions[0].function, parse: JSON.parse, function: look.execute },
        },
      ];
      return new OpenAI({ baseURL, apiKey }).chat.completions
        .runTools({ model, messages, tools })
        .finalContent();
    },
  };

  test.for(Object.keys(agents))("trains through %s", async (name) => {
    const seen = [];
    const watch = (input) => seen.push(input) && 0;
    const sizes = {
      steps: 3,
      promptsPerStep: 2,
      groupSize: 6,
      maxTokens: 80,
      maxTurns: 3,
      temperature: 0.5,
      evalEvery: 0,
    };
    const { out } = await train({
      model,
      data: rows,
      agent: agents[name],
      rewards: [...rewards, watch],
      ...sizes,
      out: scratch(),
    });
    const called = seen.filter(({ messages, end }) => end === "done" && messages[2]?.content === "<k>");
    expect(called.length).toBeGreaterThan(seen.length / 2);
    for (const { calls, result, completion } of called)
      expect([extendsEachOther(calls), result]).toEqual([true, completion]);
    expect(new RunReader(out).metrics().some(({ grad_norm }) => grad_norm > 0)).toBe(true);
  });

  test("an endpoint is evaluated and sampled by episodes, and SFT reads what was sampled", async () => {
    const server = await serve({ model, port: 0 });
    onTestFinished(() => server.close());
    const tools = { look: { ...look, inputSchema: definitions[0].function.parameters } };
    const common = { data: rows.slice(0, 6), tools, rewards, maxTokens: 80, maxTurns: 3 };
    const served = await evaluate({ ...common, endpoint: server.url, out: scratch() });
    const local = await evaluate({ ...common, model, baseline: false, out: scratch() });
    expect(served.model.greedy).toEqual(local.model.greedy);
    const { files } = await sample({
      ...common,
      endpoint: server.url,
      format: "sft",
      temperature: 0.5,
      out: scratch(),
    });
    const row = JSON.parse(readFileSync(files[0].file, "utf8").split("\n")[0]);
    expect(row.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "assistant"]);
    expect(
      (await train({ model, data: files[0].file, algorithm: "sft", steps: 1, evalEvery: 0, out: scratch() }))
        .finished,
    ).toBe(true);
  });
});

test("the example's scripts run, at toy size", () => {
  const folder = scratch();
  cpSync(packagePath("examples/agent"), folder, {
    recursive: true,
    filter: (path) => !/agent\/(node_modules|runs)$/.test(path),
  });
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(packagePath("."), join(folder, "node_modules/rlvr-ts"));
  for (const name of ["zod", "ai", "@ai-sdk", "sql.js"])
    symlinkSync(packagePath(`node_modules/${name}`), join(folder, "node_modules", name));
  const edit = (name, change) =>
    writeFileSync(join(folder, name), change(readFileSync(join(folder, name), "utf8")));
  edit("train.ts", (text) =>
    text
      .replace(/"HuggingFaceTB.*"/, '"random:tiny"')
      .replace(/steps: \d+/g, "steps: 1")
      .replace("Tokens: 1024", "Tokens: 2000"),
  );
  edit("problems.ts", (text) => text.replace("slice(0, 200)", "slice(0, 6)"));
  const run = (name) =>
    execFileSync(packagePath("node_modules/.bin/jiti"), [name], {
      cwd: folder,
      stdio: "pipe",
      encoding: "utf8",
    });
  expect(run("train.ts")).toMatch(/^runs\/rl-0: .*% to .*%/);
  expect(run("score.ts")).toMatch(/served: \d of 6 right/);
});
