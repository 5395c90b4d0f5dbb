// Models that run here: tiny random ones, and runs trained from them.
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readProblems } from "../../src/evaluate/report/files.js";
import { evaluate, sample, train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { digitShare } from "../support/runs.js";
import { newOut, questions } from "./support.js";

const digits = { use: dataFile("digits.mjs", `export default ${digitShare}`), threshold: 0.5 };
const data = dataFile("rows.jsonl", jsonLines(questions(40)));
const training = {
  model: "random:tiny",
  data,
  rewards: [digits],
  maxTokens: 8,
  learningRate: 0.01,
  evalEvery: 50,
};
const run = (await train({ ...training, system: "Count.", steps: 12, ...newOut() })).out;
const greedyTexts = (rows) => rows.map(({ completion }) => completion);

test("a run alone is enough: its held-out rows, prompt, rewards and base", async () => {
  const report = await evaluate({ model: run });
  const reader = new RunReader(run);
  const problems = readProblems(report.out);
  expect(problems.map(({ model }) => model.greedy.text)).toEqual(
    greedyTexts(reader.evaluatedRows(12, "held-out")),
  );
  expect(problems.map(({ baseline }) => baseline.greedy.text)).toEqual(
    greedyTexts(reader.evaluatedRows(0, "held-out")),
  );
  expect(report.findings[0].answer).toMatch(/^It improved\./);
  expect(report.findings.at(-1).answer).toContain("Perplexity on general text rose");
  expect(report.out.startsWith(join(run, "evals"))).toBe(true);
  expect((await evaluate({ model: run, rewards: [() => 0] })).generated.completions).toBe(0);
});

test("data is scored whole, with a warning if the run trained on it", async () => {
  const report = await evaluate({ model: run, data, baseline: false });
  expect(report.rows).toBe(40);
  expect(report.warnings.join()).toContain("trained on");
  expect((await sample({ model: run, data, samples: 1, format: "sft" })).warnings.join()).toContain(
    "held out 8 of",
  );
});

test("other weights never reuse the samples", async () => {
  const copy = join(scratch(), "run");
  await evaluate({ model: run, baseline: false });
  cpSync(run, copy, { recursive: true });
  expect((await evaluate({ model: copy, baseline: false })).generated.completions).toBe(0);
  await train({ resume: true, out: copy, steps: 13 });
  expect((await evaluate({ model: copy, baseline: false })).generated.completions).toBe(8);
});

test("the rows that early stopping chose on are not reported, and each set of a mix is", async () => {
  const fast = { baseline: false, maxTokens: 2 };
  const stopped = await train({ ...training, steps: 1, earlyStopping: true, ...newOut() });
  const chosenOn = new RunReader(stopped.out).evaluatedRows(0, "validation").map(({ prompt }) => prompt);
  const reported = readProblems((await evaluate({ model: stopped.out, ...fast })).out).map(
    ({ prompt }) => prompt,
  );
  expect([chosenOn.length, new Set([...chosenOn, ...reported]).size, reported.length]).toEqual([4, 8, 4]);

  const named = dataFile("named.mjs", 'export default ({ row }) => row.dataSet === "sums"');
  const sums = { task: "arithmetic", limit: 20, rewards: [named] };
  const mixed = await train({
    ...training,
    data: { counts: data, sums },
    evalSize: 4,
    steps: 1,
    ...newOut(),
  });
  const { names, sets } = await evaluate({ model: mixed.out, ...fast });
  expect([names.data, sets[0].name, sets[0].model.greedy.accuracy.value]).toEqual(["counts", "sums", 1]);
});

test("a pipeline is compared with the model that it began from", async () => {
  const { out } = await train({ ...training, steps: 1, stages: [{}, {}], ...newOut() });
  expect((await evaluate({ model: out, generalText: false })).names.baseline).toBe("random:tiny");
});

test("a forced answer follows the first tokens of the greedy one, whatever the stop strings", async () => {
  const seen = [];
  const spy = ({ completion, tokenIds }) => seen.push({ completion, tokenIds }) * 0;
  const config = { model: run, data: questions(1), rewards: [spy], baseline: false, ...newOut() };
  await evaluate({ ...config, budgets: [3], stop: "\n" });
  const [greedy, forced] = seen;
  expect(forced.completion.startsWith(`${greedy.completion.slice(0, 3)}\n\nThe final answer is`)).toBe(true);
  expect(forced.tokenIds.slice(0, 3)).toEqual(greedy.tokenIds.slice(0, 3));
});

test("sampling that was stopped goes on to the same file", async () => {
  const config = { model: "random:tiny", data, rewards: ["math"], samples: 8, maxTokens: 6, format: "orm" };
  const controller = new AbortController();
  const { out } = newOut();
  const stopped = sample({ ...config, out, signal: controller.signal, onProgress: () => controller.abort() });
  await expect(stopped).rejects.toMatchObject({ name: "AbortError" });
  const [resumed, whole] = [await sample({ out }), await sample({ ...config, ...newOut() })];
  expect(resumed.generated.completions).toBeLessThan(whole.generated.completions);
  expect(resumed.generated.completions).toBeGreaterThan(0);
  expect(readFileSync(resumed.files[0].file, "utf8")).toBe(readFileSync(whole.files[0].file, "utf8"));
});

test("a run that held nothing out needs data, and not its own rows", async () => {
  const own = dataFile("rows.jsonl", jsonLines(questions(10)));
  const { out } = await train({ ...training, data: own, steps: 1, evalEvery: 0, ...newOut() });
  await expect(evaluate({ model: out })).rejects.toThrow("held none out");
  rmSync(own);
  expect((await evaluate({ model: out, data: questions(2), baseline: false })).rows).toBe(2);
});
