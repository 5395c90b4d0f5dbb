// Every name that a program may rely on. Add to surface.txt and config.schema.json with `npm run snapshots`.
// Each release's names are frozen in test/fixtures/surface-VERSION.txt, which that command does not write.
import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { Command } from "commander";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { packagePath } from "../../src/base/paths.js";
import { evalConfigShape } from "../../src/config/evaluate.js";
import { sampleConfigShape } from "../../src/config/sample.js";
import { serveConfigShape } from "../../src/serve/config.js";
import { studySchema } from "../../src/study/config.js";
import { rlvr } from "../support/cli.js";
import { configSchema, jsonSchemaOf } from "../support/config-schema.js";

const read = (file) => readFileSync(packagePath(file), "utf8");

async function exportsOf(name, file) {
  const values = Object.keys(await import(packagePath(file)));
  const listed = [...read(file).matchAll(/export (?:type )?\{([^}]*)\}/g)].flatMap(([, list]) =>
    list.match(/\w+/g),
  );
  return [...values, ...listed].filter((one) => one !== "type").map((one) => `export ${name} ${one}`);
}

async function flags() {
  const commands = [...(await rlvr(["--help"])).stdout.matchAll(/^ {2}(?!help)([a-z]+) /gm)];
  const lines = [];
  for (const [, name] of commands) {
    const command = new Command(name);
    (await import(packagePath(`src/cli/${name}.ts`))).define(command);
    lines.push(...command.options.map(({ long }) => `flag ${name} ${long}`));
  }
  return lines;
}

/** The path of every key, and of every word that a key may hold. A definition is listed once, under its name. */
function keysOf(schema, path) {
  const tag = schema.properties?.use?.const;
  const own = tag ? `${path}(${tag})` : path;
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, schema.items, schema.additionalProperties].flat();
  return [
    ...(schema.enum ?? []).map((word) => `${path}=${word}`),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, value]) => [
      `${own}.${key}`,
      ...keysOf(value, `${own}.${key}`),
    ]),
    ...Object.entries(schema.definitions ?? {}).flatMap(([key, value]) => keysOf(value, `${path}.${key}`)),
    ...inner.filter((one) => typeof one === "object").flatMap((one) => keysOf(one, own)),
  ];
}

function configKeys() {
  const schemas = {
    train: configSchema.omit({ stages: true }),
    eval: z.object(evalConfigShape),
    sample: z.object(sampleConfigShape),
    serve: z.object(serveConfigShape),
    study: studySchema,
  };
  const ofEveryReward = /reward\(.*\)\.(use|name|weight|threshold|outcome|gate|timeout|credit|shuffle)\b/;
  return Object.entries(schemas)
    .flatMap(([name, schema]) => keysOf(jsonSchemaOf(schema), `key ${name}`))
    .filter((line) => !ofEveryReward.test(line));
}

test("exports, flags, config keys and routes are as released", async () => {
  const routes = [...read("src/serve/routes.ts").matchAll(/app\.(get|post)\("(\/[^"]*)"/g)];
  const lines = [
    ...(await exportsOf("rlvr-ts", "src/index.ts")),
    ...(await exportsOf("rlvr-ts/verify", "src/verify/index.ts")),
    ...(await flags()),
    ...configKeys(),
    ...routes.map(([, method, path]) => `route ${method} ${path}`),
  ];
  for (const file of readdirSync(packagePath("test/fixtures")).filter((name) =>
    name.startsWith("surface-"),
  )) {
    const released = read(`test/fixtures/${file}`).trimEnd().split("\n");
    expect(released.filter((line) => !lines.includes(line))).toEqual([]);
  }
  await expect(`${[...new Set(lines)].sort().join("\n")}\n`).toMatchFileSnapshot("surface.txt");
});

test("the published JSON Schema is current, takes every recipe, and refuses mistakes", async () => {
  const schema = jsonSchemaOf(configSchema);
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot(packagePath("config.schema.json"));
  const validate = new Ajv({ strict: false, validateFormats: false }).compile(schema);
  for (const file of readdirSync(packagePath("recipes")).filter((name) => name.endsWith(".yaml"))) {
    const recipe = parse(read(`recipes/${file}`));
    expect(validate(recipe.base ?? recipe), `${file}: ${JSON.stringify(validate.errors?.[0])}`).toBe(true);
  }
  const mistakes = [
    { step: 3 },
    { algorithm: "gpro" },
    { algorithm: { use: "dpo", clip: 0.2 } },
    { rewards: ["maths"] },
    { rewards: [{ use: "exact", ignoreCase: "yes" }] },
    { stages: [{ groupSize: 0 }] },
  ];
  expect(mistakes.filter((config) => validate(config))).toEqual([]);
});
