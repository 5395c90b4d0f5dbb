// One seed of each failure, and five of the healthy run. `npm run bench -- warnings` runs more of both.
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { train } from "../../src/index.js";
import { detectors } from "../../src/train/warnings/detectors.js";
import { scratch } from "../support/cli.js";
import { failingRuns, healthyRun, warmStart } from "../support/watched-runs.js";

const base = join(scratch(), "base");
beforeAll(() => train({ ...warmStart(), out: base }).then(() => {}));

test("every warning has a run that is set up to raise it", () => {
  expect(failingRuns.flatMap(({ kinds }) => kinds).sort()).toEqual(Object.keys(detectors).sort());
});

test.each(failingRuns)("$cause raises $kinds, once", async ({ kinds, changes }) => {
  const { warnings } = await train({ ...healthyRun(base), ...changes, out: scratch() });
  const raised = warnings.map(({ kind }) => kind);
  expect(raised).toEqual(expect.arrayContaining(kinds));
  expect(new Set(raised).size).toBe(raised.length);
});

test.each([0, 1, 2, 3, 4])("a healthy run learns and raises nothing: seed %i", async (seed) => {
  const { warnings, comparisons } = await train({ ...healthyRun(base), seed, out: scratch() });
  expect(warnings).toEqual([]);
  expect(comparisons[0].value).toBeGreaterThan(0);
});
