// The online presets on the sweep model's task, each stopped once it has generated the same number of tokens.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { resolveRecipeModel } from "../dist/api/recipes.js";
import { mean, range } from "../dist/base/arrays.js";
import { note, print, table } from "../dist/cli/terminal.js";
import { readConfig } from "../dist/config/read.js";
import { readProblems } from "../dist/evaluate/report/files.js";
import { evaluate, type TrainConfig, train } from "../dist/index.js";
import { onlinePresets } from "../dist/objective/presets.js";
import { contrast } from "../dist/stats/contrast.js";
import { percent, points } from "../dist/stats/figures.js";

type Preset = keyof typeof onlinePresets;

const { data, rewards, maxTokens } = readConfig("recipe:sweep") as TrainConfig;
const heldOut = { ...(data as { task: "arithmetic" }), split: "test", limit: 300 } as const;

interface Cell {
  steps: number;
  tokens: number;
  /** 1 or 0 for each held-out problem. */
  solved: number[];
}

async function solvedBy(model: string, out: string): Promise<number[]> {
  await evaluate({ model, data: heldOut, baseline: false, out });
  return readProblems(out).map(({ model: { greedy } }) => Number(greedy.correct));
}

/** Completions that dynamic sampling drops count against the budget too. */
async function trainCell(config: Partial<TrainConfig> & { model: string; out: string }, budget: number) {
  const spent = new AbortController();
  let tokens = 0;
  const { steps } = await train({
    ...{ data, rewards, maxTokens, promptsPerStep: 8, groupSize: 8, lora: false },
    ...{ steps: budget, evalEvery: 0, checkpointEvery: 0, signal: spent.signal, ...config },
    onStep(metrics) {
      tokens += metrics["completions/tokens"] ?? 0;
      if (tokens >= budget) spent.abort();
    },
  });
  return { steps, tokens, solved: await solvedBy(config.out, `${config.out}-eval`) };
}

function describeContrast(control: number[][], treatment: number[][]): string {
  const { value, low, high } = contrast(control, treatment);
  return `${points(value)} (${points(low)} to ${points(high)})`;
}

function describe(base: number[], results: Map<Preset, Cell[]>): string {
  const grpo = results.get("grpo")?.map(({ solved }) => solved);
  const lines = [...results].map(([preset, cells]) => {
    const solved = cells.map((cell) => cell.solved);
    return [
      preset,
      mean(cells.map(({ steps }) => steps)).toFixed(0),
      mean(cells.map(({ tokens }) => tokens)).toFixed(0),
      percent(mean(solved.flat())),
      solved.map((one) => (100 * mean(one)).toFixed(1)).join(", "),
      describeContrast([base], solved),
      grpo && preset !== "grpo" ? describeContrast(grpo, solved) : "",
    ];
  });
  const titles = ["preset", "steps", "tokens", "accuracy", "by seed", "against the base", "against grpo"];
  return table([titles, ["base", "", "", percent(mean(base)), "", "", ""], ...lines]);
}

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      tokens: { type: "string", default: "60000" },
      seeds: { type: "string", default: "3" },
      "learning-rate": { type: "string", default: "5e-5" },
    },
  });
  const presets = (positionals.length > 0 ? positionals : Object.keys(onlinePresets)) as Preset[];
  const learningRate = Number(values["learning-rate"]);
  const model = await resolveRecipeModel("recipe:sweep", {
    onProgress: (message, { transient }) => (transient ? undefined : note(message)),
  });
  const root = mkdtempSync(join(tmpdir(), "rlvr-presets-"));
  try {
    const base = await solvedBy(model, join(root, "base"));
    const results = new Map<Preset, Cell[]>();
    for (const algorithm of presets) {
      const cells: Cell[] = [];
      for (const seed of range(Number(values.seeds))) {
        const out = join(root, `${algorithm}-${seed}`);
        const cell = await trainCell({ model, algorithm, learningRate, seed, out }, Number(values.tokens));
        note(`${algorithm}, seed ${seed}: ${percent(mean(cell.solved))} after ${cell.steps} steps`);
        cells.push(cell);
      }
      results.set(algorithm, cells);
    }
    print(describe(base, results));
    print(`\nGreedy, on ${base.length} held-out problems. Changes are in points, with 95% intervals.`);
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
