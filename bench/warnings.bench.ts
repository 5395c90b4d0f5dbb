// `npm run bench -- warnings [failing] [healthy] [noise] [sweep]` counts the warnings of real runs over five seeds.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mean, range } from "../src/base/arrays.js";
import { Random } from "../src/base/random.js";
import { readConfig } from "../src/config/read.js";
import { resolveConfig, type TrainConfig } from "../src/config/train.js";
import { type TrainResult, train } from "../src/index.js";
import { percent } from "../src/stats/figures.js";
import { RunReader } from "../src/store/run-reader.js";
import type { StepMetrics } from "../src/store/run-records.js";
import { detectors } from "../src/train/warnings/detectors.js";
import { failingRuns, healthyRun, healthyVariants, warmStart } from "../test/support/watched-runs.js";

const folder = mkdtempSync(join(tmpdir(), "rlvr-warnings-"));
const base = join(folder, "base");

async function overSeeds(config: TrainConfig): Promise<TrainResult[]> {
  const results = [];
  for (const seed of range(5))
    results.push(await train({ ...config, seed, out: mkdtempSync(join(folder, "run")) }));
  return results;
}

async function failing(): Promise<void> {
  for (const { cause, kinds, changes } of failingRuns) {
    const results = await overSeeds({ ...healthyRun(base), ...changes });
    for (const kind of kinds) {
      const steps = results.map(
        ({ warnings }) => warnings.find((raised) => raised.kind === kind)?.step ?? "never",
      );
      console.log(`${cause}: ${kind} at step ${steps.join(", ")}`);
    }
  }
}

async function reportHealthy(name: string, config: TrainConfig): Promise<void> {
  const results = await overSeeds(config);
  const level = (side: "before" | "after"): string =>
    percent(mean(results.map(({ comparisons }) => comparisons[0]?.[side] ?? Number.NaN)));
  const raised = results.flatMap(({ warnings }, seed) => warnings.map((warning) => ({ ...warning, seed })));
  console.log(
    `${name}: held-out accuracy ${level("before")} to ${level("after")}, ${raised.length} warnings`,
  );
  for (const { seed, step, message } of raised) console.log(`  seed ${seed}, step ${step}: ${message}`);
}

async function healthy(): Promise<void> {
  for (const [name, changes] of Object.entries(healthyVariants))
    await reportHealthy(name, { ...healthyRun(base), ...changes });
}

function sweep(): Promise<void> {
  const { data, rewards, maxTokens } = readConfig("recipe:sweep") as TrainConfig;
  const sizes = { steps: 40, maxTokens, evalSize: 150, checkpointEvery: 0 };
  return reportHealthy("recipe:sweep", { model: "recipe:sweep", data, rewards, ...sizes });
}

/** With a learning rate of 0 nothing changes, so any warning is false. Its steps are redrawn to make long runs. */
async function noise(): Promise<void> {
  const [runs, length] = [200, 300];
  const changes = {
    ...healthyVariants["slow learning, with a format bonus"],
    promptsPerStep: 4,
    evalEvery: 0,
  };
  const config = { ...healthyRun(base), ...changes, learningRate: 0, steps: length };
  const still = new RunReader((await train({ ...config, out: join(folder, "still") })).out);
  const [steps, rollouts] = [still.metrics(), still.rollouts(1)];
  const terms = Object.keys(rollouts[0]?.terms ?? {}).map((name, place) => ({
    name,
    weight: 1,
    threshold: 1,
    outcome: place === 0,
  }));
  const fixed = { settings: resolveConfig(config), terms, heldOut: [], probes: [], rollouts: () => rollouts };
  const alarms = range(runs).flatMap((run) => {
    const random = new Random("noise", run);
    const history: StepMetrics[] = [];
    while (history.length < length) {
      history.push(steps[random.integer(0, steps.length - 1)] as StepMetrics);
      const found = Object.entries(detectors).find(([, detect]) => detect({ ...fixed, history }));
      if (found) return [found[0]];
    }
    return [];
  });
  console.log(
    `noise: ${alarms.length} of ${runs} runs of ${length} steps raised a warning. ${alarms.join(" ")}`,
  );
}

export async function run(args: string[]): Promise<void> {
  const parts = Object.entries({ failing, healthy, noise, sweep }).filter(
    ([name]) => args.length === 0 || args.includes(name),
  );
  try {
    if (parts.some(([name]) => name !== "sweep")) await train({ ...warmStart(), out: base });
    for (const [, part] of parts) await part();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
