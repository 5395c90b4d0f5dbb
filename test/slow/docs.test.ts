// The manual's examples run, in order, in a folder for each page. A block with `title=NAME` is saved as that file.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { packagePath } from "../../src/base/paths.js";
import { trainConfigShape } from "../../src/config/train.js";
import { scratch } from "../support/cli.js";

const read = (file) => readFileSync(packagePath(file), "utf8");
const docs = readdirSync(packagePath("docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", "CONTRIBUTING.md", ...docs.map((name) => `docs/${name}`)];
const fence = /^```(\w*)(?: title=(\S+))?\n(.*?)^```$/gms;
const blocksOf = (page) =>
  [...read(page).matchAll(fence)].map(([, kind, title, text]) => ({ kind, title, text }));
const blocks = pages.flatMap(blocksOf);

function userProject() {
  const cwd = scratch();
  mkdirSync(join(cwd, "node_modules/.bin"), { recursive: true });
  symlinkSync(packagePath(), join(cwd, "node_modules/rlvr-ts"));
  symlinkSync(packagePath("bin/rlvr.js"), join(cwd, "node_modules/.bin/rlvr"));
  for (const path of ["examples", "node_modules/zod", "node_modules/openai", "node_modules/@types"])
    symlinkSync(packagePath(path), join(cwd, path));
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  const env = { ...process.env, PATH: `${join(cwd, "node_modules/.bin")}:${process.env.PATH}` };
  const run = (program, ...args) =>
    promisify(execFile)(program, args, { cwd, env }).catch((error) =>
      expect.fail(`${error.message}${error.stdout}`),
    );
  return { cwd, run };
}

const runnable = pages.filter((page) => blocksOf(page).some(({ kind }) => kind === "sh" || kind === "ts"));

test.each(runnable)("the examples of %s run", async (page) => {
  const { cwd, run } = userProject();
  for (const { kind, title, text } of blocksOf(page)) {
    if (title) writeFileSync(join(cwd, title), text);
    if (kind === "sh") await run("bash", "-euo", "pipefail", "-c", text);
    if (kind !== "ts") continue;
    writeFileSync(join(cwd, "example.ts"), text);
    const strict = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
    await run(packagePath("node_modules/.bin/tsc"), ...strict, "example.ts");
    await run(process.execPath, "example.js");
  }
});

test("configs fit the schema", () => {
  const validate = new Ajv({ strict: false, validateFormats: false }).compile(
    JSON.parse(read("config.schema.json")),
  );
  const configs = blocks.filter(({ kind }) => kind === "yaml");
  expect(configs.length).toBeGreaterThan(10);
  expect(configs.filter(({ text }) => !validate(parse(text)))).toEqual([]);
});

test("commands that can't run here have real flags", () => {
  const surface = read("test/release/surface.txt").split("\n");
  const used = pages.flatMap((page) =>
    [...read(page).matchAll(/\brlvr ([a-z]+) ([^`\n|]*)/g)].flatMap(([, command, rest]) =>
      (rest.match(/(?<=^| )--[a-z0-9-]+/g) ?? []).map((flag) => `flag ${command} ${flag}`),
    ),
  );
  expect(used.filter((line) => !surface.includes(line))).toEqual([]);
});

test("the reference has every key of the config", () => {
  const reference = read("docs/reference.md");
  expect(Object.keys(trainConfigShape).filter((key) => !reference.includes(`\`${key}\``))).toEqual([]);
});

test("links lead to files and headings", () => {
  const prose = (page) => read(page).replace(fence, "");
  const anchorsOf = (page) =>
    [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...prose(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const exists = existsSync(packagePath(target)) && (!anchor || anchorsOf(target).includes(anchor));
      return exists ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
