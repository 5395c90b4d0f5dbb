// test/fixtures/format-1 was written by the first release. It is never made again: every later one must open it.
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { currentFormat } from "../../src/store/formats.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, rlvrJson, scratch } from "../support/cli.js";

const fixtures = packagePath("test/fixtures/format-1");
const stored = (file) => readJson(join(fixtures, file));

let cwd = "";
beforeEach(() => {
  cwd = scratch();
  cpSync(fixtures, cwd, { recursive: true });
});

const json = (...args) => rlvrJson(args, { cwd });

/** The path of every field in a folder's JSON files, without the names that hold a step or a hash. */
function fieldsIn(folder) {
  const walk = (value, path) =>
    value && typeof value === "object"
      ? Object.entries(value).flatMap(([key, inner]) =>
          walk(inner, Array.isArray(value) ? path : `${path}.${key}`),
        )
      : [path];
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.jsonl?$/.test(name),
  );
  return new Set(
    files.flatMap((file) => {
      const text = readFileSync(join(folder, file), "utf8");
      const records = file.endsWith(".json") ? [text] : text.split("\n").filter(Boolean);
      return records.flatMap((record) => walk(JSON.parse(record), `${file.replace(/\d+/g, "N")}:`));
    }),
  );
}

test("a run resumes from its checkpoint to where a new one gets, and a new one has all its fields", async () => {
  await Promise.all([
    json("train", "--resume", "--out", "run", "--steps", "3"),
    json("train", "base.yaml", "--out", "new", "--steps", "3", "--forgetting-probe"),
  ]);
  const [resumed, fresh] = ["run", "new"].map((name) => new RunReader(join(cwd, name)));
  expect(resumed.metrics().slice(0, 2)).toEqual(new RunReader(join(fixtures, "run")).metrics());
  // After a further update this rests on the optimiser's moments, and on the place in the data.
  expect(resumed.probes().at(-1).loss).toBeCloseTo(fresh.probes().at(-1).loss, 2);
  const written = fieldsIn(fresh.folder);
  // What a run chose for itself is under `config` in format 1, and under `chosen` in later formats.
  const isWritten = (field) => written.has(field) || written.has(field.replace(":.config.", ":.chosen."));
  expect([...fieldsIn(join(fixtures, "run"))].filter((field) => !isWritten(field))).toEqual([]);
});

test("an evaluation is scored again from its samples, and a pipeline is still finished", async () => {
  const [report, pipeline] = await Promise.all([
    json("eval", "evaluation"),
    json("train", "--resume", "--out", "pipeline"),
  ]);
  expect(report.model.greedy).toMatchObject(stored("evaluation/report.json").model.greedy);
  expect(pipeline.stages.map(({ name }) => name)).toEqual(["base", "warm"]);
});

test("a study opens, and takes a further seed without running its cells again", async () => {
  expect((await json("study", "study")).contrasts).toEqual(stored("study/report.json").contrasts);
  const { cells } = await json("study", "study.yaml", "--out", "study", "--set", "seeds=2");
  expect(cells).toHaveLength(4);
  expect(cells).toEqual(
    expect.arrayContaining(
      stored("study/report.json").cells.map(({ folder }) => expect.objectContaining({ folder })),
    ),
  );
});

test("all are viewed, and the run is exported", async () => {
  await Promise.all([
    json("view", "run", "evaluation", "pipeline", "study", "--out", "all.html"),
    json("export", "run", "--format", "merged", "--out", "merged"),
  ]);
  expect(readdirSync(join(cwd, "merged"))).toContain("model.safetensors");
});

test.each([
  ["run/run.json", ["eval", "run"]],
  ["pipeline/pipeline.json", ["train", "--resume", "--out", "pipeline"]],
  ["evaluation/store.json", ["eval", "evaluation"]],
  ["study/study.json", ["study", "study"]],
])("a newer %s is refused", async (file, args) => {
  writeFileSync(join(cwd, file), JSON.stringify({ ...stored(file), format: currentFormat + 1 }));
  expect(await rlvr(args, { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/has format \d.*Upgrade/s),
  });
});
