import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { cp, mkdir, readFile, symlink } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { transform } from "sucrase";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { scratch } from "../support/cli.js";

const run = promisify(execFile);

async function compile(fixture) {
  const cwd = scratch();
  await cp(packagePath("test/fixtures", fixture), cwd, { recursive: true });
  await mkdir(join(cwd, "node_modules"));
  await symlink(packagePath(), join(cwd, "node_modules/rlvr-ts"));
  await symlink(packagePath("node_modules/@types"), join(cwd, "node_modules/@types"));
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  const checked = await run(packagePath("node_modules/.bin/tsc"), ["-p", cwd]).catch((error) => error);
  return { cwd, errors: checked.stdout };
}

test("rows keep their types, and a missing model is reported as that", async () => {
  const { errors } = await compile("typed-rows");
  expect(errors.match(/error TS/g), errors).toHaveLength(1);
  expect(errors).toContain("Property 'model' is missing");
});

test("a program typed against release 0.1.0 compiles and runs", async () => {
  const { cwd, errors } = await compile("program-0.1.0");
  expect(errors).toBe("");

  const source = await readFile(join(cwd, "program.ts"), "utf8");
  const { code } = transform(source, { transforms: ["typescript"], disableESTransforms: true });
  writeFileSync(join(cwd, "program.js"), code);
  expect((await run(process.execPath, ["program.js"], { cwd })).stdout).toBe("ran to the end\n");
});
