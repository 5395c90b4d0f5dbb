import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { range } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { EventFile } from "../../src/store/tensorboard.js";
import { scratch } from "../support/cli.js";

function readEvents(folder) {
  const script = packagePath("peers/tensorboard_reader.py");
  return JSON.parse(execFileSync(peerPython(), [script, folder], { encoding: "utf8" }));
}

const config = {
  model: "random:tiny",
  data: range(30).map((index) => ({ prompt: `count ${index}`, answer: String(1000 + index) })),
  rewards: ["math"],
  maxTokens: 4,
  evalEvery: 3,
  checkpointEvery: 4,
  forgettingProbe: true,
};

test("TensorBoard reads every figure and warning of a run, once, though steps were taken twice", async () => {
  const out = scratch();
  await train({ ...config, out, steps: 6 });
  // As after a kill: the logs and the events run ahead of the last checkpoint.
  rmSync(join(out, "checkpoints", readdirSync(join(out, "checkpoints")).sort().at(-1)), { recursive: true });
  await train({ ...config, out, steps: 8, resume: true });

  const run = new RunReader(out);
  const scalars = {};
  const expectAll = (step, prefix, values) => {
    for (const [name, value] of Object.entries(values).filter(([, value]) => value !== null))
      scalars[`${prefix}/${name}`] = [...(scalars[`${prefix}/${name}`] ?? []), [step, Math.fround(value)]];
  };
  for (const { step, ...metrics } of run.metrics()) expectAll(step, "train", metrics);
  for (const { step, set, metrics } of run.evaluations()) expectAll(step, `eval/${set}`, metrics);
  for (const { step, perplexity, ece, brier } of run.probes())
    expectAll(step, "probe", { perplexity, ece, brier });
  const found = readEvents(join(out, "tensorboard"));
  expect(found.scalars).toEqual(scalars);
  expect(found.scalars["train/reward"].map(([step]) => step)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  const { step, message } = run.warnings().find(({ kind }) => kind === "no-signal");
  expect(found.text["warnings/no-signal"]).toEqual([[step, `    ${message}`]]);
});

test("a late step and long text survive, and markup stays in a code block", () => {
  const folder = scratch();
  const text = `<b>${"é好".repeat(5000)}</b>\n# title`;
  new EventFile(folder).add(2 ** 33, "a", { text, zero: 0, negative: -2.5, lost: Number.NaN });
  expect(readEvents(folder)).toEqual({
    scalars: { "a/zero": [[2 ** 33, 0]], "a/negative": [[2 ** 33, -2.5]] },
    text: { "a/text": [[2 ** 33, `    ${text.replace("\n", "\n    ")}`]] },
  });
});

test("tensorboard: false writes no events", async () => {
  const { out } = await train({ ...config, out: scratch(), steps: 1, tensorboard: false });
  expect(existsSync(join(out, "tensorboard"))).toBe(false);
});
