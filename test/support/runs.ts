import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "./cli.js";

/** A dense reward that a random model learns in a few steps: the share of its tokens that are digits. */
export const digitShare = ({ tokenIds }) =>
  tokenIds.filter((id) => id >= 48 && id <= 57).length / tokenIds.length;

/** A new folder with that reward as a module, some rows, and a config file that trains on them. */
export function project(config = {}) {
  const folder = scratch();
  const rows = Array.from({ length: 30 }, (_, index) => ({
    prompt: `count ${index}`,
    answer: String(index),
  }));
  writeFileSync(join(folder, "rows.jsonl"), rows.map((row) => JSON.stringify(row)).join("\n"));
  writeFileSync(join(folder, "digits.mjs"), `export default ${digitShare}`);
  const defaults = {
    model: "random:tiny",
    data: "rows.jsonl",
    rewards: [{ use: "./digits.mjs", threshold: 0.5 }],
  };
  const sizes = { steps: 12, maxTokens: 8, learningRate: 0.01, evalEvery: 4, checkpointEvery: 3 };
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...defaults, ...sizes, ...config }));
  return folder;
}

/** All that a run learned and logged, without what depends on the clock. */
export function outcomeOf(out) {
  const run = new RunReader(out);
  const metrics = run
    .metrics()
    .map((line) => Object.fromEntries(Object.entries(line).filter(([key]) => !key.endsWith("_time"))));
  const file = run.weights().endsWith("adapter") ? "adapter_model.safetensors" : "model.safetensors";
  return {
    metrics,
    rollouts: metrics.map(({ step }) => run.rollouts(step)),
    evaluations: run.evaluations(),
    summary: run.summary(),
    weights: readFileSync(join(run.weights(), file)).toString("base64"),
  };
}

export async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 2));
}
