import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { train } from "../../src/api/train.js";
import { packagePath } from "../../src/base/paths.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { fingerprint, trainGuesser, trainUntilKilled } from "../support/letters.js";
import { configOf, everyMethod, heldOutChange, online } from "../support/methods.js";

let guesser = "";
beforeAll(async () => {
  guesser = await trainGuesser();
});

test.each(everyMethod())("%s, killed and resumed, ends as if it had not been", async (_, own) => {
  const short = { ...own, steps: 9, evalSize: 12, evalEvery: 3, checkpointEvery: 4 };
  const unbroken = await train(configOf(guesser, short));
  const config = configOf(guesser, short);
  await trainUntilKilled(config, 7);
  expect(new RunReader(config.out).metrics()).toHaveLength(7);
  const steps: number[] = [];
  await train({ resume: true, out: config.out, onStep: ({ step }) => void steps.push(step) });
  expect(steps).toEqual([5, 6, 7, 8, 9]);
  expect(fingerprint(config.out)).toEqual(fingerprint(unbroken.out));
});

test.each(everyMethod({ flipped: true }))("%s gets worse when its signal is flipped", async (_, own) => {
  expect(heldOutChange(await train(configOf(guesser, own)))?.high).toBeLessThan(0);
});

test("a project that depends on the package trains with CISPO, and is refused a wrong derivative", async () => {
  const project = scratch();
  mkdirSync(join(project, "node_modules"));
  symlinkSync(packagePath(), join(project, "node_modules", "rlvr-ts"));
  copyFileSync(packagePath("examples/cispo.ts"), join(project, "cispo.ts"));
  const source = readFileSync(join(project, "cispo.ts"), "utf8");
  writeFileSync(join(project, "wrong.ts"), source.replace("slope * (logp", "2 * slope * (logp"));
  writeFileSync(
    join(project, "main.mjs"),
    `import { train } from "rlvr-ts";
    console.log(JSON.stringify(await train(JSON.parse(process.argv[2]))));`,
  );
  const trainWith = (loss: string) => {
    const algorithm = { use: "dapo", loss, updates: { epochs: 2, minibatches: 2 } } as const;
    const config = JSON.stringify(configOf(guesser, { ...online, algorithm }));
    return promisify(execFile)(process.execPath, ["main.mjs", config], { cwd: project });
  };

  const run = JSON.parse((await trainWith("./cispo.ts")).stdout);
  expect(heldOutChange(run)?.low).toBeGreaterThan(0.1);
  expect(new RunReader(run.out).metrics()[0]).toHaveProperty(["cispo/capped"]);
  await expect(trainWith("./wrong.ts")).rejects.toThrow(/InputError.*wrong\.ts.*(derivative|gradient)/);
});
