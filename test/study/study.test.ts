import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { mean } from "../../src/base/arrays.js";
import { acquireLock } from "../../src/base/lock.js";
import { study } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { readStudyFile, resolveStudy } from "../../src/study/config.js";
import { heldOutEndpoint } from "../../src/study/endpoints.js";
import { planStudy } from "../../src/study/plan.js";
import { readStudyReport } from "../../src/study/reader.js";
import { rlvr, scratch, startRlvr } from "../support/cli.js";
import { tinyStudy } from "../support/study.js";

const open = ({ file, out }, options = {}) => study({ ...readStudyFile(file), out, ...options });
const states = ({ cells }) => cells.map(({ state }) => state);
const messages = ({ deviations }) => deviations.map(({ message }) => message).join("\n");

test("a study runs its cells, survives a move, and reruns only the arm whose module changed", async () => {
  const tiny = tinyStudy({ endpoints: ["groups/no_advantage"], predictions: [{ arm: "plain", min: 0 }] });
  const { out, ...first } = await open(tiny);
  expect(first).toMatchObject({ finished: true, deviations: [], predictions: [{ result: "held" }] });
  expect(readStudyReport(out)).toEqual(first);
  const run = new RunReader(join(out, first.cells[1].folder));
  expect(first.levels.filter(({ arm }) => arm === "shaped").map(({ value }) => value)).toEqual([
    run.evaluations().at(-1).metrics.accuracy,
    mean(run.metrics().map((line) => line["groups/no_advantage"])),
  ]);

  const moved = scratch();
  cpSync(tiny.folder, moved, { recursive: true });
  const there = await open({ file: join(moved, "study.yaml"), out: join(moved, "out") }, { run: false });
  expect(there).toMatchObject(first);

  tiny.save({ base: { ...tiny.config.base, memoryLimit: 3, device: "cpu" } });
  expect(await open(tiny, { run: false })).toMatchObject({
    finished: true,
    deviations: [],
    cells: first.cells,
  });
  tiny.save();

  tiny.write("limit.mjs", "export const limit = 64;");
  const edited = await open(tiny, { run: false });
  expect(states(edited)).toEqual(["finished", "waiting"]);
  expect([edited.contrasts, edited.hash]).toEqual([[], first.hash]);
  expect(messages(edited)).toMatch(/^In shaped: rewards.1.use was "low.mjs #\w+", and is now "low.mjs #\w+"/);

  tiny.write("limit.mjs", "export const limit = 128;");
  const undone = await open(tiny, { run: false });
  expect([undone.finished, undone.deviations.length]).toEqual([true, 2]);
});

test("changed data, predictions and primary are deviations, and the frozen ones still count", async () => {
  const tiny = tinyStudy({ predictions: [{ arm: "plain", min: 0.9 }] });
  await open(tiny, { run: false });
  tiny.save({ primary: "length", predictions: [{ arm: "plain", endpoint: "accuracy", min: 0.1 }] });
  appendFileSync(join(tiny.folder, "rows.jsonl"), '\n{"prompt": "new", "answer": "b"}');
  const report = await open(tiny, { run: false });
  expect(report.primary).toBe("accuracy");
  expect(report.predictions).toMatchObject([
    { min: 0.9, frozen: true },
    { min: 0.1, frozen: false },
  ]);
  for (const change of ["In plain, shaped: data was", "primary was", "A prediction was dropped"])
    expect(messages(report)).toContain(change);

  const manifest = join(tiny.out, "study.json");
  writeFileSync(manifest, readFileSync(manifest, "utf8").replace('"min": 0.9', '"min": 0.1'));
  await expect(open(tiny)).rejects.toThrow(/no longer matches its hash/);
});

test("a module edited while the study runs stops the cells that use it", async () => {
  const tiny = tinyStudy();
  const onProgress = () => tiny.write("limit.mjs", "export const limit = 1;");
  await expect(open(tiny, { onProgress })).rejects.toThrow(
    /^shaped@0: its data, model or a module has changed/,
  );
  expect(states(readStudyReport(tiny.out))).toEqual(["finished", "waiting"]);
});

test("a named candidate is run on fresh seeds, and its shuffle control is planned", async () => {
  const tiny = tinyStudy({ contrasts: [{ arm: "shaped", candidate: true }] });
  const { cells, verdicts } = await open(tiny);
  expect(cells.map(({ name }) => name).join(" ")).toBe(
    "plain@0 shaped@0 plain@1000 shaped@1000 plain@1001 shaped@1001",
  );
  expect(verdicts[0].verdict).toBe("null");
  const plan = await planStudy(resolveStudy(readStudyFile(tiny.file)), {});
  expect(plan.cells[6]).toMatchObject({ name: "shaped+shuffle@1000", stage: "shuffle" });
  expect(plan.cells[6].config.rewards.map(({ shuffle }) => shuffle)).toEqual([undefined, true]);
  await open(tiny, { cell: 6 });
  expect(readdirSync(join(tiny.out, "cells"))).toHaveLength(6);
});

test("tasks of a job array freeze one folder at once, and the last leaves the whole report", async () => {
  const { file, out } = tinyStudy();
  const tasks = await Promise.all(
    ["0", "shaped@0"].map((cell) => rlvr(["study", file, "--out", out, "--cell", cell])),
  );
  expect(tasks.map(({ code }) => code)).toEqual([0, 0]);
  expect(readStudyReport(out)).toMatchObject({ finished: true, deviations: [] });
  expect((await rlvr(["study", out])).stdout).toMatch(/2 of 2 cells[\s\S]*shaped against plain: null/);
});

test("a cell that another process has is left for last", async () => {
  const tiny = tinyStudy();
  const { cells } = await open(tiny, { run: false });
  const release = await acquireLock(join(tiny.out, `${cells[0].folder}.lock`), { wait: true });
  const order = [];
  const onProgress = (message) => {
    if (/waiting for/.test(message)) release();
    if (/has finished/.test(message)) order.push(message.split(" ")[0]);
  };
  expect((await open(tiny, { onProgress })).finished).toBe(true);
  expect(order).toEqual(["shaped@0", "plain@0"]);
});

test("cells run side by side, and go on after kill -9 to the weights of an unbroken study", async () => {
  const tiny = tinyStudy();
  const [reached, hold] = ["reached", "hold"].map((name) => join(tiny.folder, name));
  tiny.write(
    "even.mjs",
    `import { existsSync, writeFileSync } from "node:fs";
     export default async ({ tokenIds, step, signal }) => {
       while (step === 2 && existsSync(${JSON.stringify(hold)}) && !signal.aborted) {
         writeFileSync(${JSON.stringify(reached)}, "");
         await new Promise((wake) => setTimeout(wake, 20));
       }
       return tokenIds[0] % 2 === 0;
     };`,
  );
  tiny.write("hold", "");
  const { child, done } = startRlvr(["study", tiny.file, "--out", tiny.out, "--jobs", "2"]);
  await vi.waitUntil(() => existsSync(reached), { timeout: 100_000 });
  child.kill("SIGKILL");
  // The cells' processes share its stderr, so this also waits for them to end.
  await done;
  expect(states(await open(tiny, { run: false }))).not.toContain("finished");
  rmSync(hold);

  const weights = ({ out, cells }) =>
    cells.map(({ folder }) => readFileSync(join(out, folder, "model/model.safetensors")));
  const resumed = weights(await open(tiny, { jobs: 2 }));
  const unbroken = weights(await open({ ...tiny, out: join(tiny.folder, "other") }));
  expect(resumed.map((bytes, index) => bytes.equals(unbroken[index]))).toEqual([true, true]);
}, 200_000);

test("acceptance, accuracy and verified-correct are three things", () => {
  const trace = (sum) => `GIVEN a = 2\nGIVEN b = 3\nGOAL c\nEQ[e1] c = a + b = ${sum}\nANSWER 5`;
  const measure = (completion, correct, checker = "trace") =>
    ["accuracy", "acceptance", "verified-correct"].map((name) =>
      heldOutEndpoint(name).measure({ prompt: "2 and 3", completion, correct }, checker),
    );
  expect(measure(trace(5), true)).toEqual([true, true, true]);
  expect(measure(trace(6), true)).toEqual([true, false, false]);
  expect(measure(trace(5), false)).toEqual([false, true, false]);
  expect(measure("So 2 + 3 = 5.", true, "steps")).toEqual([true, true, true]);
  expect(measure("It is 5.", true, "steps")).toEqual([true, false, false]);
});

describe("a bad study is refused before anything is frozen", () => {
  test.each([
    [{ steps: 3 }, /no such key: steps. Training keys go under base/],
    [{ arms: { only: {} } }, /give a control and at least one arm/],
    [{ arms: { a: {}, "../b": {} } }, /names folders/],
    [{ arms: { a: {}, b: { seed: 1 } } }, /arm b has a seed/],
    [{ arms: { a: {}, b: { stepz: 1 } } }, /arm b: bad config: no such key: stepz/],
    [{ arms: { a: {}, b: { rewards: ["./gone.mjs"] } } }, /arm b: .*gone.mjs/],
    [{ arms: { a: {}, b: { evalSize: 2 } } }, /hold out different problems/],
    [{ arms: { a: {}, b: { earlyStopping: true } } }, /arm b has earlyStopping/],
    [{ control: "nobody" }, /no arm is named nobody/],
    [{ seeds: [1, 2], freshSeeds: [2, 3] }, /seed 2 stands twice/],
    [{ primary: "accuracy@hard" }, /Its sets are held-out/],
    [{ endpoints: ["terms/high/spread"] }, /the rewards are even, low/],
    [{ predictions: [{ arm: "plain" }] }, /give its band/],
    [{ predictions: [{ arm: "plain", min: 40 }] }, /is a share/],
    [{ arms: { a: {}, b: { rewards: ["exact"] } } }, /different outcome rewards.*weight: 0/],
    [
      {
        arms: {
          a: { rewards: [{ use: "ifeval", threshold: 0.5 }] },
          b: { rewards: [{ use: "ifeval", threshold: 0.5, partial: true }] },
        },
      },
      /different outcome rewards/,
    ],
  ])("%j", async (changes, message) => {
    const tiny = tinyStudy(changes);
    await expect(open(tiny)).rejects.toThrow(message);
    expect(existsSync(tiny.out)).toBe(false);
  });

  test("and so are a cell that is not there, a full folder, and functions across processes", async () => {
    const tiny = tinyStudy();
    await expect(open(tiny, { cell: 99 })).rejects.toThrow(/from 0 to 7, or a name such as plain@0/);
    await expect(open({ ...tiny, out: tiny.folder })).rejects.toThrow(/holds other files/);
    const arms = { a: { rewards: ["exact", () => 1] }, b: { rewards: ["exact", () => 0] } };
    await expect(open(tiny, { arms, jobs: 2 })).rejects.toThrow(/Put it in a module/);
  });
});
