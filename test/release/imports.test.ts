import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";

/** From the top, as in docs/architecture.md. A folder may import from its own line and from those below it. */
const layers = [
  ["cli", "web", "serve"],
  ["api"],
  ["study", "tune", "replay", "pipeline"],
  ["train", "evaluate", "sample", "export"],
  ["rollout"],
  ["config", "store"],
  ["engine", "sampler", "model", "tensor", "setup"],
  ["text"],
  ["verify", "objective", "stats", "data"],
  ["hub", "base"],
];

const root = packagePath("src");
const folderOf = (file) => file.split(sep)[0];
const depthOf = (file) => layers.findIndex((line) => line.includes(folderOf(file)));

const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".ts") && file !== "index.ts",
);
const imports = files.flatMap((file) =>
  [...readFileSync(join(root, file), "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]+)"/g)].map(
    ([, path]) => ({
      file,
      target: relative(root, join(root, dirname(file), path)),
    }),
  ),
);

test("every folder has a layer", () => {
  expect(files.filter((file) => depthOf(file) < 0)).toEqual([]);
});

test("imports point down", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ file, target }) => depthOf(target) < depthOf(file))).toEqual([]);
});

/** The nodes that are left once all that lead to no cycle have been peeled off. */
function inCycles(edges) {
  const left = edges.filter(([, to]) => edges.some(([from]) => from === to));
  return left.length === edges.length ? left : inCycles(left);
}

test("no folders import each other in a circle", () => {
  const edges = imports.map(({ file, target }) => [folderOf(file), folderOf(target)]);
  const distinct = [...new Map(edges.map((edge) => [String(edge), edge])).values()];
  expect(inCycles(distinct.filter(([from, to]) => from !== to))).toEqual([]);
});

test("no files import each other in a circle, even for types", () => {
  expect(inCycles(imports.map(({ file, target }) => [file, target.replace(/\.js$/, ".ts")]))).toEqual([]);
});

test("only src/tensor calls the addon", () => {
  const callers = files.filter((file) => /\baddon\(\)/.test(readFileSync(join(root, file), "utf8")));
  expect(new Set(callers.map(folderOf))).toEqual(new Set(["tensor"]));
});
