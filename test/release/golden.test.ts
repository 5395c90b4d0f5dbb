// The hashes and seed labels of format 1. golden.json was written by release 0.1.0, and is never made again.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { deriveSeed } from "../../src/base/random.js";
import * as library from "../../src/index.js";
import { rlvr, scratch } from "../support/cli.js";
import { scenarios } from "./scenarios.js";

const golden = readJson(packagePath("test/fixtures/golden.json"));

/** Another CPU's kernels may differ in the last digits of a figure. Text and whole numbers must be equal. */
function roughly(value) {
  if (typeof value === "number" && !Number.isInteger(value))
    return expect.closeTo(value, 3 - Math.max(0, Math.log10(Math.abs(value))));
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(roughly);
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, roughly(inner)]));
}

test.each(Object.keys(scenarios))("%s gives the release's hashes and numbers", async (name) => {
  const result = await scenarios[name](library, scratch());
  expect(JSON.parse(JSON.stringify(result))).toEqual(roughly(golden[name]));
});

test("keys give the release's seeds", () => {
  for (const [key, seed] of golden.seeds) expect(deriveSeed(...key)).toBe(seed);
});

test("a recipe's model is found where the release cached it", async () => {
  const cwd = scratch();
  const cached = join(cwd, "cache", "models", golden.recipeFolder);
  cpSync(packagePath("test/fixtures/format-1/run"), cached, { recursive: true });
  const args = ["export", "recipe:sweep", "--format", "peft", "--out", "adapter"];
  expect(await rlvr(args, { cwd, env: { RLVR_CACHE: join(cwd, "cache") } })).toMatchObject({ code: 0 });
  expect(readJson(join(cwd, "adapter", "adapter_config.json"))).toMatchObject({ r: 1 });
});
