// Which rows reach an update: the sets of a mix, dynamic sampling, and the tokens of the offline layouts.
import { expect, test } from "vitest";
import { groupBy, range } from "../../src/base/arrays.js";
import type { TrainConfig } from "../../src/config/train.js";
import { evaluate, train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { assistant, user } from "../support/tool-conversations.js";

async function runOf(config: Partial<TrainConfig>) {
  const common = { model: "random:tiny", steps: 1, maxTokens: 3, groupSize: 4, evalEvery: 0, out: scratch() };
  return new RunReader((await train({ ...common, ...config } as TrainConfig)).out);
}

const rowsOf = (name: string) => range(20).map((index) => ({ prompt: `${name} ${index}` }));

test("the sets of a mix come in proportion to their weights, each under its own rewards", async () => {
  const quarter = () => 0.25;
  const run = await runOf({
    data: { shared: { data: rowsOf("shared"), weight: 3 }, own: { data: rowsOf("own"), rewards: [quarter] } },
    rewards: [() => 1],
    promptsPerStep: 8,
    steps: 2,
    evalEvery: 2,
  });
  for (const step of [1, 2]) {
    const counts = groupBy(
      run.rollouts(step),
      ({ prompt, reward }) => `${String(prompt).split(" ")[0]} ${reward}`,
    );
    expect(Object.fromEntries([...counts].map(([kind, all]) => [kind, all.length]))).toEqual({
      "shared 1": 6 * 4,
      "own 0.25": 2 * 4,
    });
  }
  const last = run.evaluations().filter(({ step }) => step === 2);
  expect(last.map(({ set, metrics }) => [set, metrics.reward])).toEqual([
    ["shared", 1],
    ["own", 0.25],
  ]);
});

test("dynamic sampling replaces the groups whose outcomes agree, within its bound", async () => {
  const dapo = { algorithm: "dapo", promptsPerStep: 4, groupSize: 12 } as const;
  const parity = ({ row, tokenIds }) => (row.prompt.startsWith("mixed") ? tokenIds[0] % 2 : 0);
  const groupsOf = (run: RunReader) => [...groupBy(run.rollouts(1), ({ group }) => group).values()];

  const data = { mixed: rowsOf("mixed"), hopeless: rowsOf("hopeless") };
  const groups = groupsOf(await runOf({ ...dapo, data, rewards: [parity] }));
  const kept = groups.filter(([{ advantage }]) => advantage !== null);
  expect(groups).toHaveLength(8);
  expect(kept.map(([{ prompt }]) => String(prompt).split(" ")[0])).toEqual(Array(4).fill("mixed"));

  const hopeless = await runOf({ ...dapo, data: data.hopeless, rewards: [parity] });
  expect(groupsOf(hopeless)).toHaveLength(4 * 4);
  expect(hopeless.metrics()[0].grad_norm).toBe(0);
});

test.each([
  ["sft", { prompt: "Hi", completion: "Hello" }, { prompt: "Hi", answer: "Hello" }],
  ["sft", { prompt: "Hi", completion: "Hello" }, { prompt: [user("Hi")], completion: [assistant("Hello")] }],
  ["sft", { prompt: "Hi", completion: "Hello" }, { messages: [user("Hi"), assistant("Hello")] }],
  [
    "simpo",
    { prompt: "Hi", chosen: "Hello", rejected: "No" },
    { prompt: [user("Hi")], chosen: [assistant("Hello")], rejected: [assistant("No")] },
  ],
  [
    "simpo",
    { prompt: "Hi", chosen: "Hello", rejected: "No" },
    { chosen: [user("Hi"), assistant("Hello")], rejected: [user("Hi"), assistant("No")] },
  ],
  [
    "prm",
    { prompt: "Hi", steps: ["a", "b"], label: 1 },
    { prompt: "Hi", completions: ["a", "b"], labels: [true, false] },
  ],
] as const)("%s trains on %j as on %j", async (algorithm, ...rows) => {
  const measured = [];
  for (const row of rows) {
    const [metrics] = (await runOf({ algorithm, data: [row], promptsPerStep: 1 })).metrics();
    measured.push([metrics.loss, metrics.grad_norm]);
  }
  expect(measured[0][1]).toBeGreaterThan(0);
  expect(measured[1]).toEqual(measured[0]);
});

test("with byProblem, a step holds one problem's solutions and an epoch holds them all", async () => {
  // A problem's solutions all have one length, so a step's tokens tell which problem it had.
  const data = range(12).map((index) => ({
    prompt: `problem ${index % 4}`,
    completion: String(index % 3).repeat(10 * (index % 4) + 9),
    label: index % 3 === 0,
  }));
  const tokensOf = async (byProblem: boolean) => {
    const run = await runOf({ data, algorithm: { use: "orm", byProblem }, promptsPerStep: 3, steps: 4 });
    return run.metrics().map((metrics) => metrics["completions/tokens"] as number);
  };
  expect((await tokensOf(true)).toSorted((a, b) => a - b)).toEqual([30, 60, 90, 120]);
  expect((await tokensOf(false)).toSorted((a, b) => a - b)).not.toEqual([30, 60, 90, 120]);
});

test("a scorer with no head learns to prefer the right solution, and serves as a reward", async () => {
  const data = range(16).map((index) => ({
    prompt: `q${index >> 1}`,
    completion: index % 2 ? "1" : "2",
    label: index % 2 === 1,
  }));
  const algorithm = { use: "orm", head: false } as const;
  const { folder } = await runOf({ data, algorithm, steps: 25, lora: false, learningRate: 0.01 });
  const completions = ["1", "2"].map((completion) => ({ prompt: "q9", completion }));
  const { sampled } = (
    await evaluate({
      completions,
      rewards: [({ completion }) => completion === "1"],
      orm: folder,
      out: scratch(),
    })
  ).model;
  expect(sampled?.selection.find(({ method }) => method === "orm")?.points.at(-1)?.accuracy.value).toBe(1);
});
