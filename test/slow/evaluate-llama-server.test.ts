// Evaluation through a real llama-server, which serves our own GGUF export of the sweep model.
import { join } from "node:path";
import { afterEach, beforeAll, expect, test } from "vitest";
import { type LlamaServer, startLlamaServer } from "../../peers/llama-cpp.js";
import { resolveRecipeModel } from "../../src/api/recipes.js";
import { readProblems } from "../../src/evaluate/report/files.js";
import { evaluate, exportModel } from "../../src/index.js";
import { newOut } from "../evaluate/support.js";
import { scratch } from "../support/cli.js";

const rows = 24;
const gguf = join(scratch(), "sweep.gguf");
let model: string;
let server: LlamaServer | undefined;

beforeAll(async () => {
  model = await resolveRecipeModel("recipe:sweep");
  await exportModel({ run: model, format: "gguf", dtype: "f32", out: gguf });
});
afterEach(() => server?.close());

async function start(port = undefined) {
  server = await startLlamaServer(gguf, ["--jinja", "--parallel", "2", "--ctx-size", "512"], port);
  return server.url;
}

/** The run lends its held-out rows, its rewards and its prompt settings. */
function configOf(url, options = {}) {
  return { model, endpoint: { url, concurrency: 2, ...options }, evalSize: rows, samples: 2, ...newOut() };
}

test("a server that is killed and restarted gives the answers of the same weights run here", async () => {
  const url = await start();
  let killed: Promise<void> | undefined;
  let restarted: Promise<string> | undefined;
  const onProgress = (message) => {
    if (message.startsWith("Model, greedy: 8 of")) killed ??= server.close();
    if (message.startsWith("Trying again")) restarted ??= killed.then(() => start(new URL(url).port));
  };
  const report = await evaluate({ ...configOf(url), baseline: model, budgets: [20], onProgress });
  expect(restarted).toBeDefined();
  expect(report).toMatchObject({ source: "endpoint", rows, unjudged: 0, warnings: [] });
  expect(report.model.sampled).toMatchObject({ problems: rows, samples: 2 });
  const problems = readProblems(report.out);
  expect(problems.map((one) => one.model.greedy)).toEqual(problems.map((one) => one.baseline.greedy));
  expect(report.accuracy).toBeGreaterThan(0);
  expect(report.model.budgets[0].forced).toBe(report.baseline.budgets[0].forced);
});

test("a server that stays down fails the evaluation, which goes on once it is back", async () => {
  const url = await start();
  const config = { ...configOf(url, { retries: 1 }), baseline: false };
  let killed: Promise<void> | undefined;
  const onProgress = (message) => {
    if (message.startsWith("Model, 2 samples: 4 of")) killed ??= server.close();
  };
  await expect(evaluate({ ...config, onProgress })).rejects.toThrow("the same command goes on from there");
  await killed;
  await start(new URL(url).port);
  const { generated, model: measures } = await evaluate(config);
  expect(generated.completions).toBeLessThanOrEqual(2 * (rows - 4));
  expect(measures.sampled).toMatchObject({ problems: rows, samples: 2 });
});
