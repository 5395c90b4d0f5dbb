import { join } from "node:path";
import { afterEach, beforeEach, expect } from "vitest";
import { packagePath } from "../../src/base/paths.js";
import { ensureAddon } from "../../src/setup/index.js";
import { addon, loadAddon } from "../../src/tensor/addon.js";
import { openDevice } from "../../src/tensor/device.js";
import { fusedBackend } from "../../src/tensor/fused.js";
import { plainBackend } from "../../src/tensor/plain.js";
import { liveTensors } from "../../src/tensor/tensor.js";

loadAddon((await ensureAddon()).addon);

/** `RLVR_DEVICE=cuda npm run test:device` runs the plain backend there. */
export const { device } = openDevice({
  device: "auto",
  precision: "fp32",
}).info;

/** Every way of computing in fp32 that this machine has. Call one to switch to it. */
export const backends = {
  plain: () => plainBackend(device, "f32"),
  ...Object.fromEntries(
    addon()
      .instructionSets()
      .map((name) => [
        name,
        () => {
          addon().useInstructionSet(name);
          return fusedBackend();
        },
      ]),
  ),
};

/** Fails any test of the file that leaves a tensor behind. */
export function forbidLeaks() {
  let before = 0;
  beforeEach(() => {
    before = liveTensors();
  });
  afterEach(() => expect(liveTensors(), "live tensors").toBe(before));
}

export function fixtureModel(family: string, ...inside: string[]) {
  return join(packagePath("test/fixtures/models"), family, ...inside);
}

export function largestGap(actual: ArrayLike<number>, expected: ArrayLike<number>) {
  expect(actual.length).toBe(expected.length);
  let gap = 0;
  for (let index = 0; index < actual.length; index++)
    gap = Math.max(gap, Math.abs(actual[index] - expected[index]));
  return gap;
}

/** The largest gap, as a share of the largest expected value. */
export function relativeGap(actual: ArrayLike<number>, expected: ArrayLike<number>) {
  return largestGap(actual, expected) / (largestGap(expected, new Float32Array(expected.length)) || 1);
}
