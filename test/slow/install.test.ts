// The package as a stranger gets it: outside the checkout, from a tarball and from git.
import { execFile } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { cpuWheel, downloadWheel, findLocalWheel } from "../../src/setup/cpu-wheel.js";
import { scratch } from "../support/cli.js";
import { serveIndex } from "../support/wheel-index.js";

// npm hands its own settings down to the scripts that it runs.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([key]) => !/^npm_config_(local_)?prefix/.test(key)),
);
const run = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;

const script = `
import { evaluate, type TrainResult, train } from "rlvr-ts";
import { math, type RewardFunction, thinkFormat } from "rlvr-ts/verify";

const brief: RewardFunction = ({ completion }) => 1 / (1 + completion.length);
const run: TrainResult = await train({
  model: "random:tiny",
  data: "task:arithmetic",
  rewards: [math(), thinkFormat({ weight: 0.1 }), brief, ({ row }) => typeof row.prompt === "string"],
  steps: 2,
  maxTokens: 4,
  evalSize: 4,
});
const { accuracy } = await evaluate({ model: run.out, rewards: [math()], baseline: false });
console.log(run.steps, typeof accuracy);

export function wrong(): void {
  // @ts-expect-error: the config is typed
  void train({ model: "random:tiny", data: "task:arithmetic", algorithm: "gpro" });
}
`;

const repository = scratch();
const sources = { tarball: "", git: `git+file://${repository}` };

beforeAll(async () => {
  const tracked = (await run(packagePath(), "git", "ls-files", "-co", "--exclude-standard"))
    .trim()
    .split("\n");
  for (const file of tracked.filter((name) => existsSync(packagePath(name)))) {
    mkdirSync(dirname(join(repository, file)), { recursive: true });
    cpSync(packagePath(file), join(repository, file));
  }
  await run(repository, "git", "init");
  await run(repository, "git", "add", ".");
  await run(
    repository,
    "git",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "-qm",
    "All",
  );
  const folder = scratch();
  // Packing builds, and other tests are running from this checkout's dist, so it is done in the copy.
  const packed = await run(repository, "npm", "pack", "--silent", "--pack-destination", folder);
  sources.tarball = join(folder, packed.trim());
});

test("the tarball trains with nothing but Node on the PATH and an empty cache", async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, "package.json"), "{}");
  await run(cwd, "npm", "install", "--prefer-offline", "--no-audit", sources.tarball);
  const prebuilt = join(cwd, "node_modules/rlvr-ts/prebuilt");
  const addon = join(prebuilt, readdirSync(prebuilt)[0]);
  expect(await run(cwd, "readelf", "--dynamic", addon)).toContain("runpath: [$ORIGIN/lib]");
  expect(readFileSync(addon, "latin1")).not.toContain(homedir());

  const wheel = findLocalWheel(cpuWheel) ?? join(scratch(), cpuWheel.name);
  if (!existsSync(wheel)) await downloadWheel(cpuWheel, wheel, console.error);
  const index = await serveIndex(cpuWheel.name, readFileSync(wheel));
  const path = scratch();
  symlinkSync(process.execPath, join(path, "node"));
  const bare = { PATH: path, HOME: scratch(), RLVR_TORCH_INDEX: index.url };
  const args = [
    "train",
    "--model=random:tiny",
    "--data=task:arithmetic",
    "--steps=2",
    "--max-tokens=4",
    "--json",
  ];
  const { stdout, stderr } = await promisify(execFile)(join(cwd, "node_modules/.bin/rlvr"), args, {
    cwd,
    env: bare,
  });
  expect(JSON.parse(stdout)).toMatchObject({ finished: true, steps: 2 });
  expect(stderr).toContain(`Downloading ${cpuWheel.name}`);
  expect(stderr).not.toContain("Compiling");
});

test.each([
  ["tarball", "--ignore-scripts=true"],
  ["git", "--ignore-scripts=false"],
  ["git", "--ignore-scripts=true"],
])("from a %s with %s, the command and a strictly typed script train", async (source, scripts) => {
  const cwd = scratch();
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  await run(
    cwd,
    "npm",
    "install",
    "--prefer-offline",
    "--no-audit",
    scripts,
    sources[source],
    "@types/node@20",
  );
  const rlvr = join(cwd, "node_modules/.bin/rlvr");
  const small = ["--steps", "2", "--max-tokens", "4", "--eval-size", "4", "--json"];
  const trained = JSON.parse(
    await run(cwd, rlvr, "train", "--model=random:tiny", "--data=task:arithmetic", ...small),
  );
  expect(trained).toMatchObject({ finished: true, steps: 2 });
  await run(cwd, rlvr, "view", trained.out, "--out", "run.html");

  writeFileSync(join(cwd, "main.ts"), script);
  const options = ["--strict", "--module", "nodenext", "--target", "es2022", "--types", "node"];
  await run(cwd, packagePath("node_modules/.bin/tsc"), ...options, "main.ts");
  expect(await run(cwd, process.execPath, "main.js")).toBe("2 number\n");
});
