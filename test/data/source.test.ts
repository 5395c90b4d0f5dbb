import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { range } from "../../src/base/arrays.js";
import { parseInput } from "../../src/base/errors.js";
import { packagePath } from "../../src/base/paths.js";
import { resolveConfigPaths } from "../../src/config/inputs.js";
import {
  type DataSource,
  dataSourceSchema,
  placeOf,
  readRows,
  resolveSourcePaths,
} from "../../src/data/source.js";
import { evalDataSchema, loadData } from "../../src/data/split.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { mockHub } from "../support/mock-hub.js";

const lines = (...prompts: string[]) => jsonLines(prompts.map((question) => ({ question })));
const prompts = async (source: DataSource, options = {}) =>
  (await readRows(source, options)).map((row) => row.prompt);

afterEach(() => vi.unstubAllEnvs());

test("the schemas name the faulty key", () => {
  const check = (value: unknown) => () => parseInput(evalDataSchema, value, "evalData");
  expect(check({ task: "sudoku" })).toThrow(/task: .*word-problems/);
  expect(check({ easy: { file: "a.csv", limt: 3 } })).toThrow(/easy: .*limt/);
  expect(check({ "a/b": "a.csv" })).toThrow(/set's name/);
  expect(check(3)).toThrow(/expected a file/);
  expect(check({ easy: "a.csv", hard: [{ prompt: "x" }] })).not.toThrow();
  expect(dataSourceSchema.safeParse(undefined).success).toBe(false);
});

test("paths resolve against a folder, and other sources stay as they are", () => {
  const base = scratch();
  dataFile("sets/train.jsonl", "", base);
  for (const path of ["a.csv", "other/a.jsonl.gz?limit=3", "sets", "sets/missing"]) {
    expect(resolveSourcePaths(path, base)).toBe(join(base, path));
  }
  for (const source of [
    "task:arithmetic?level=2",
    "openai/gsm8k?split=test",
    "hub:gsm8k",
    [{ prompt: "x" }],
    "-",
  ]) {
    expect(resolveSourcePaths(source, base)).toEqual(source);
  }
  expect(resolveConfigPaths({ evalData: { easy: { file: "a.csv", limit: 1 } } }, base).evalData).toEqual({
    easy: { file: join(base, "a.csv"), limit: 1 },
  });
});

test("a folder is read by split, and options may follow a name", async () => {
  const folder = scratch();
  const file = dataFile("my_train.jsonl", lines("a", "b"), folder);
  dataFile("dev/0.csv", "question\nc\n", folder);
  dataFile("notes.json", "{}", folder);
  expect(await prompts(folder)).toEqual(["a", "b"]);
  expect(await prompts(folder, { part: "test" })).toEqual(["c"]);
  expect(await prompts(`${file}?limit=1&columns.answer=question`)).toEqual(["a"]);
  await expect(readRows(`${folder}?split=test`)).rejects.toThrow(/no split "test". It has validation, train/);
  await expect(readRows(join(folder, "absent.csv"))).rejects.toThrow(/absent.csv: no such file/);
});

describe("hub data sets", () => {
  async function serve(files: Record<string, string | Buffer>, card?: unknown) {
    const hub = await mockHub(files, { card });
    const env = {
      HF_HOME: scratch(),
      HF_ENDPOINT: hub.url,
      HF_HUB_CACHE: "",
      HF_TOKEN: "",
      HF_HUB_OFFLINE: "",
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    return hub;
  }

  test("follow the card's configs, and work offline afterwards", async () => {
    const config = (name: string) => ({
      config_name: name,
      data_files: ["train", "test"].map((split) => ({ split, path: `${name}/${split}-*` })),
    });
    const hub = await serve(
      {
        "main/train-00001-of-00002.jsonl": lines("b"),
        "main/train-00000-of-00002.jsonl": lines("a"),
        "main/test-00000-of-00001.parquet": readFileSync(packagePath("test/fixtures/data/snappy.parquet")),
        "other/train-00000-of-00001.jsonl": lines("c"),
      },
      { configs: [config("main"), config("other")] },
    );
    expect(await prompts({ hub: "acme/thing", limit: 1 })).toEqual(["a"]);
    expect(hub.requests.some(({ url }) => url?.includes("00001-of"))).toBe(false);
    expect(await prompts("acme/thing")).toEqual(["a", "b"]);
    expect(await prompts("hub:acme/thing?config=other")).toEqual(["c"]);
    expect(await prompts("hf://datasets/acme/thing/other/*.jsonl")).toEqual(["c"]);
    const heldOut = await readRows("acme/thing", { part: "test" });
    expect(heldOut.map(placeOf).at(-1)).toBe("acme/thing/main/test-00000-of-00001.parquet:3");
    await expect(readRows("acme/thing?config=x")).rejects.toThrow(/no config "x". It has main, other/);
    await expect(readRows("acme/typo")).rejects.toThrow(/no data set acme\/typo/);
    hub.stop();
    vi.stubEnv("HF_HUB_OFFLINE", "1");
    expect(await prompts("acme/thing")).toEqual(["a", "b"]);
  });

  test("go by file names where there is no card", async () => {
    const hub = await serve({
      "data/test.jsonl": lines("a"),
      "data/test.csv": "question\na\n",
      "dataset_infos.json": "{}",
    });
    expect(await prompts("acme/thing")).toEqual(["a"]);
    hub.commit = "b".repeat(40);
    hub.files = { "algebra/train.jsonl": lines("a"), "geometry/train.jsonl": lines("g") };
    await expect(readRows("acme/thing")).rejects.toThrow(/needs a config. It has algebra, geometry/);
    expect(await prompts({ hub: "acme/thing", config: "geometry" })).toEqual(["g"]);
  });
});

describe("loadData", () => {
  const rows = (count: number) =>
    range(count).map((index) => ({ prompt: `Problem ${index}`, answer: index }));
  const sizes = async (options: object) => {
    const { train, evalSets } = await loadData({ data: rows(100), evaluate: true, ...options });
    return [train.length, ...Object.values(evalSets).map((set) => set.length)];
  };

  test("splits off at most a fifth, at most evalSize, and only to evaluate", async () => {
    expect(await sizes({})).toEqual([80, 20]);
    expect(await sizes({ evalSize: 7 })).toEqual([93, 7]);
    expect(await sizes({ data: rows(2000) })).toEqual([1700, 300]);
    expect(await sizes({ data: rows(4) })).toEqual([4]);
    expect(await sizes({ evaluate: false })).toEqual([100]);
    expect(await sizes({ evalData: rows(400) })).toEqual([100, 400]);
    expect(await sizes({ evalData: { a: rows(40), b: "task:arithmetic" }, evalSize: 9 })).toEqual([
      100, 9, 9,
    ]);
    expect(await sizes({ data: "task:arithmetic?limit=10", evalSize: 30 })).toEqual([10, 30]);
  });

  test("keeps a prompt's duplicates on one side, whatever the order of the file", async () => {
    const data = [
      ...rows(60),
      ...rows(60).map((row) => ({ ...row, prompt: ` ${row.prompt.toUpperCase()}` })),
    ];
    const heldOut = async (order: object[]) => {
      const { train, evalSets } = await loadData({ data: order, evaluate: true });
      const answers = new Set(evalSets["held-out"]?.map((row) => row.answer));
      expect(train.filter((row) => answers.has(row.answer))).toEqual([]);
      return answers;
    };
    expect((await heldOut(data)).size).toBe(12);
    expect(await heldOut(data.toReversed())).toEqual(await heldOut(data));
  });

  test("the hash follows the rows, not the file that holds them", async () => {
    const hashOf = async (data: DataSource) => (await loadData({ data, evaluate: true })).hash;
    const hash = await hashOf([{ prompt: "a", answer: "1" }]);
    expect(await hashOf(dataFile("a.csv", "answer;prompt\r\n1;a\r\n"))).toBe(hash);
    expect(await hashOf([{ prompt: "a", answer: "2" }])).not.toBe(hash);
  });
});
