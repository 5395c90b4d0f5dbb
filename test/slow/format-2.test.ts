// test/fixtures/format-2 is never made again: every later release must open it, wherever it has been copied to.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvrJson, scratch } from "../support/cli.js";

const fixtures = packagePath("test/fixtures/format-2");
const stored = (file) => JSON.parse(readFileSync(join(fixtures, file), "utf8"));

let cwd = "";
beforeEach(() => {
  cwd = scratch();
  cpSync(fixtures, cwd, { recursive: true });
});

const json = (...args) => rlvrJson(args, { cwd });

test.for([
  ["run", "base.yaml"],
  ["episodes", "episodes.yaml"],
])("%s resumes to where a new one gets", async ([run, config]) => {
  const summaries = [
    await json("train", "--resume", "--out", run, "--steps", "3"),
    await json("train", config, "--out", "new", "--steps", "3"),
  ];
  expect(summaries[0].comparisons).toEqual(summaries[1].comparisons);
  const [resumed, fresh] = [run, "new"].map((name) => new RunReader(join(cwd, name)).metrics());
  expect(resumed.slice(0, 2)).toEqual(new RunReader(join(fixtures, run)).metrics());
  expect(resumed[2].entropy).toBeCloseTo(fresh[2].entropy, 2);
});

test("an evaluation is scored again from its samples, and a pipeline is still finished", async () => {
  expect((await json("eval", "evaluation")).comparison.accuracy).toEqual(
    stored("evaluation/report.json").comparison.accuracy,
  );
  const { stages } = await json("train", "--resume", "--out", "pipeline");
  expect(stages.map(({ name }) => name)).toEqual(["base", "warm"]);
});

test("a study takes a further seed and keeps its cells", async () => {
  const { cells } = await json("study", "study.yaml", "--out", "study", "--set", "seeds=2");
  expect(cells).toHaveLength(4);
  for (const { folder } of stored("study/report.json").cells)
    expect(cells).toContainEqual(expect.objectContaining({ folder }));
});

test("all are viewed, and the episodes' run is evaluated and exported", async () => {
  await json("view", "run", "episodes", "evaluation", "pipeline", "study", "--out", "all.html");
  expect((await json("eval", "episodes")).comparison.accuracy.pairs).toBe(2);
  await json("export", "episodes", "--format", "merged", "--out", "merged");
  expect(readdirSync(join(cwd, "merged"))).toContain("model.safetensors");
});
