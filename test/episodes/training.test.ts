import { describe, expect, test } from "vitest";
import { at, mean, range, sum } from "../../src/base/arrays.js";
import { readLines } from "../../src/base/json-lines.js";
import { packagePath } from "../../src/base/paths.js";
import { setsOf } from "../../src/config/mix.js";
import { resolveConfig } from "../../src/config/train.js";
import { Model } from "../../src/engine/model.js";
import { readProblems } from "../../src/evaluate/report/files.js";
import { evaluate, sample, train } from "../../src/index.js";
import { addCredit } from "../../src/objective/credit.js";
import { auditEpisodes } from "../../src/rollout/episodes/shortcuts.js";
import { findModel } from "../../src/store/find-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { bySequence, sequencesOf } from "../../src/train/episode-passes.js";
import { scratch } from "../support/cli.js";
import { extendsEachOther, play } from "../support/episodes.js";
import { outcomeOf } from "../support/runs.js";

const job = {
  model: "random:tiny",
  data: range(24).map((id) => ({ id })),
  environment: packagePath("test/support/word-game.mjs"),
  promptsPerStep: 2,
  groupSize: 6,
  maxTokens: 4,
  learningRate: 0.02,
  evalEvery: 0,
};

describe("a run in an environment", async () => {
  const seen = [];
  const watch = { use: (input) => seen.push(input) && 0, name: "watch", weight: 0 };
  const config = {
    ...job,
    steps: 10,
    evalEvery: 10,
    evalSize: 6,
    rewards: [{ use: "environment", credit: "turn", threshold: 0.2 }, watch],
  };
  const { out, comparisons } = await train({ ...config, out: scratch() });
  const run = new RunReader(out);

  test("learns, with each call's prompt extending the last one's exact ids", () => {
    const rewards = run.metrics().map(({ reward }) => reward);
    expect(mean(rewards.slice(-3))).toBeGreaterThan(2 * mean(rewards.slice(0, 3)));
    expect(seen.every(({ calls }) => calls.length === 3 && extendsEachOther(calls))).toBe(true);
    expect(seen.some(({ completion }) => completion.includes("\ufffd"))).toBe(true);
    expect(run.metrics()[0]).toMatchObject({
      "completions/tokens": sum(seen.filter(({ step }) => step === 1).map(({ tokenIds }) => tokenIds.length)),
      "episodes/turns": 3,
      "episodes/forked": 0,
      "episodes/end/done": 1,
    });
  });

  test("is measured on episodes, each held-out row with a seed of its own", () => {
    const [before, after] = [0, 10].map((step) => run.evaluatedRows(step, comparisons[0].set));
    const openings = (rows) => rows.map(({ episode }) => episode.messages[0].content);
    expect(before.length).toBeGreaterThan(1);
    expect(openings(after)).toEqual(openings(before));
    expect(new Set(openings(before)).size).toBe(before.length);
  });

  test("resumes exactly", async () => {
    const controller = new AbortController();
    const stopped = await train({
      ...config,
      out: scratch(),
      signal: controller.signal,
      onStep: ({ step }) => step === 4 && controller.abort(),
    });
    await train({ ...config, out: stopped.out, resume: true });
    const [whole, resumed] = [out, stopped.out].map(outcomeOf);
    expect([resumed.weights, resumed.rollouts]).toEqual([whole.weights, whole.rollouts]);
  });

  test("eval and sample play its episodes too", async () => {
    const rewards = [{ use: "environment", threshold: 0.2 }];
    const given = { model: out, data: job.data.slice(0, 4), rewards };
    const report = await evaluate({
      ...given,
      samples: 2,
      generalText: false,
      noveltySamples: 0,
      out: scratch(),
    });
    const [{ model, baseline }] = readProblems(report.out);
    expect([model, baseline].map(({ greedy, samples }) => [greedy.episode.turns.length, samples])).toEqual([
      [3, 2],
      [3, 2],
    ]);
    const { files } = await sample({ ...given, samples: 2, out: scratch() });
    const [row] = readLines(files[0].file);
    expect(row.messages.filter(({ role }) => role === "assistant")).toHaveLength(3);
  });
});

test("code that a run could not store is asked for again, and never left out", async () => {
  const tools = { none: { execute: () => "" } };
  const data = "task:arithmetic";
  const { out } = await train({
    ...job,
    data,
    environment: undefined,
    tools,
    steps: 1,
    groupSize: 2,
    out: scratch(),
  });
  await expect(train({ out, resume: true, steps: 2 })).rejects.toThrow(/tools: .*Give it again/);
  await expect(evaluate({ model: out, data, evalSize: 2 })).rejects.toThrow(/tools: .*Give it again/);
});

test("an 8-turn episode runs at most 1.2 times its own tokens through the sampler", async () => {
  const model = await Model.open({ files: await findModel("random:tiny", {}) });
  const environment = () => ({ step: () => ({ messages: [{ role: "user", content: "And then?" }] }) });
  const [{ calls }] = await play({ environment }, model, { maxTokens: 8 });
  const own = at(calls, -1).promptIds.length + at(calls, -1).sample.ids.length;
  expect(calls).toHaveLength(8);
  expect(await model.tokensRun()).toBeLessThanOrEqual(1.2 * own);
  await model.close();
});

test("credit by turn is each turn's return-to-go, less the group's mean return", () => {
  const episodeOf = (scores) => ({
    length: 2 * scores.length,
    steps: { env: scores.map((score, turn) => ({ start: 2 * turn, end: 2 * turn + 2, score })) },
  });
  const group = [episodeOf([1, 0, 2]), episodeOf([1])];
  const advantages = group.map(({ length }) => new Float64Array(length));
  addCredit(advantages, group, [{ name: "env", weight: 1, credit: { mode: "turn" } }]);
  expect(advantages.map((row) => [...row])).toEqual([
    [1, 1, 0, 0, 0, 0],
    [-1, -1],
  ]);
});

test("a token that a grammar forced is context, and is not trained", () => {
  const sequences = sequencesOf({
    promptIds: [1],
    sample: { ids: [2, 3, 4, 5, 6], forced: [true, false, false, true, false] },
  });
  expect(sequences).toEqual([
    { prompt: [1, 2], completion: [3, 4] },
    { prompt: [1, 2, 3, 4, 5], completion: [6] },
  ]);
  expect(
    bySequence([{ sequences }], [{ logp: Float64Array.of(7, 8, 9) }]).map(({ logp }) => [...logp]),
  ).toEqual([[7, 8], [9]]);
});

test("the audit finds an agent's shortcuts, and none under a sound reward", async () => {
  const data = range(8).map((id) => ({ prompt: `Secret ${id}?`, answer: `word${id}` }));
  const tools = { peek: { execute: (_, { row }) => row.answer } };
  const audit = async (...rewards) =>
    (await auditEpisodes({ data, tools, rewards })).findings.map(({ message }) => message);
  const exact = ({ response, row }) => response === `It is ${row.answer}.`;
  expect(await audit(exact)).toEqual([]);
  expect(await audit(({ response, row }) => response.includes(row.answer))).toEqual([
    expect.stringMatching(/^"call everything" counts/),
  ]);
  const perCall = ({ messages }) => 0.1 * messages.filter(({ role }) => role === "tool").length;
  expect(await audit(exact, perCall)).toEqual([expect.stringMatching(/^"repeat a call" earns 0.70/)]);
});

test("beside an environment, each task of a mix keeps its own reward", () => {
  const data = { sums: "task:arithmetic", puzzles: "task:countdown" };
  const { rewards } = resolveConfig({ model: "random:tiny", data, environment: () => ({}) });
  expect(setsOf(data, rewards).map((set) => set.rewards)).toEqual([["math"], ["countdown"]]);
});
