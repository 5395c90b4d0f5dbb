// Small jobs that between them use every stored hash and every seed label. golden.json holds what release 0.1.0
// made of them. They use the public library alone, so that any release can run them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const readLines = (...path) =>
  readFileSync(join(...path), "utf8")
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

const sums = Array.from({ length: 40 }, (_, index) => ({
  prompt: `${index} + ${index % 7} =`,
  answer: String(index + (index % 7)),
  level: index % 3,
}));

/** A random model never adds correctly, so these rewards pay for something that it does by chance. */
const evenStart = ({ tokenIds }) => tokenIds[0] % 2 === 0;
const lowEnd = ({ tokenIds }) => (tokenIds.at(-1) % 5) / 4;

const small = {
  model: "random:tiny",
  rewards: [evenStart],
  evalSize: 6,
  steps: 3,
  promptsPerStep: 2,
  groupSize: 4,
  maxTokens: 4,
  learningRate: 0.01,
  lora: { rank: 2 },
  tensorboard: false,
  seed: 5,
};

function sumsFile(folder) {
  const file = join(folder, "sums.jsonl");
  writeFileSync(file, sums.map((row) => `${JSON.stringify(row)}\n`).join(""));
  return file;
}

function describeRun(out) {
  const steps = readLines(out, "metrics.jsonl");
  const sampled = readdirSync(out).includes("rollouts") ? readdirSync(join(out, "rollouts")) : [];
  const evaluated = readdirSync(join(out, "evaluations")).filter((name) => name.startsWith("step-000000"));
  return {
    dataHash: readJson(out, "run.json").dataHash,
    heldOut: evaluated.map((name) => [name, readLines(out, "evaluations", name).map((row) => row.prompt)]),
    steps: steps.map(({ loss, reward, grad_norm }) => ({ loss, reward, grad_norm })),
    rollouts: sampled.flatMap((name) =>
      readLines(out, "rollouts", name).map((one) => [one.row, one.completion, one.reward, one.advantage]),
    ),
    comparisons: readJson(out, "summary.json").comparisons.map(
      ({ set, measure, pairs, before, after, p }) => [set, measure, pairs, before, after, p],
    ),
  };
}

/** Each takes the library and an empty folder, and returns what must stay the same. */
export const scenarios = {
  async grpo({ train }, folder) {
    const { out } = await train({
      ...small,
      data: sumsFile(folder),
      rewards: [evenStart, { use: lowEnd, weight: 0.5, shuffle: true }],
      algorithm: { use: "grpo", updates: { epochs: 2, minibatches: 2 } },
      curriculum: true,
      earlyStopping: true,
      out: join(folder, "run"),
    });
    return describeRun(out);
  },

  async mix({ train }, folder) {
    const data = {
      sums: { data: sums, weight: 2 },
      stories: {
        task: "word-problems",
        limit: 10,
        rewards: [evenStart, { use: lowEnd, credit: "unscaled" }],
      },
    };
    const { out } = await train({ ...small, data, algorithm: "dapo", out: join(folder, "run") });
    return describeRun(out);
  },

  async sft({ train }, folder) {
    const data = sumsFile(folder);
    const { out } = await train({ ...small, data, algorithm: "sft", out: join(folder, "run") });
    return describeRun(out);
  },

  async pipeline({ train }, folder) {
    const { out, stages } = await train({
      ...small,
      data: sumsFile(folder),
      steps: 1,
      stages: [
        { name: "draw", sample: { format: "best", samples: 2 } },
        { name: "warm", algorithm: "sft", data: "stage:draw" },
        { name: "learn", algorithm: "ppo" },
      ],
      out: join(folder, "pipeline"),
    });
    return {
      heldOutHash: readJson(out, "pipeline.json").heldOutHash,
      drawn: readLines(out, "1-draw", "best.jsonl").map(({ prompt, completion }) => [prompt, completion]),
      table: stages.map(({ name, heldOut, perplexity }) => [name, heldOut?.[0].accuracy.value, perplexity]),
      learn: describeRun(join(out, "3-learn")),
    };
  },

  async evaluation({ evaluate }, folder) {
    const { out, model } = await evaluate({
      model: "random:tiny",
      data: sumsFile(folder),
      rewards: [evenStart],
      system: "Add.",
      samples: 4,
      sampleRows: 5,
      budgets: [2],
      maxTokens: 4,
      seed: 5,
      out: join(folder, "evaluation"),
    });
    const files = readdirSync(join(out, "samples"));
    const lines = files.flatMap((name) => readLines(out, "samples", name));
    return {
      origin: readJson(out, "store.json").origin,
      files,
      samples: lines.map(({ row, kind, index, ids }) => `${row} ${kind} ${index}: ${ids}`).sort(),
      accuracy: model.greedy.accuracy,
      selection: model.sampled.selection,
    };
  },

  async study({ study }, folder) {
    const reward = join(folder, "even.js");
    writeFileSync(reward, "export default ({ tokenIds }) => tokenIds[0] % 2 === 0;\n");
    const { seed: _, ...base } = { ...small, data: sumsFile(folder), rewards: [reward], steps: 1 };
    const { hash, cells, levels, contrasts } = await study({
      base: { ...base, memoryLimit: 2 },
      arms: { slow: {}, fast: { learningRate: 0.5 } },
      seeds: 1,
      out: join(folder, "study"),
    });
    return {
      hash,
      cells: cells.map((cell) => cell.folder),
      levels: levels.map(({ arm, value, before }) => [arm, value, before]),
      contrasts: contrasts.map(({ arm, value, p }) => [arm, value, p]),
    };
  },
};
