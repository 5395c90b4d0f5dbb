// The floor under a step: its matrix products, at the best rate that this machine gives any product.
import { at, range, sum } from "../../src/base/arrays.js";
import { linearsOf } from "../../src/model/architecture.js";
import { outputsOf } from "../../src/model/blocks/block.js";
import { readArchitecture } from "../../src/model/families/index.js";
import { ensureAddon } from "../../src/setup/index.js";
import { loadAddon } from "../../src/tensor/addon.js";
import { openDevice } from "../../src/tensor/device.js";
import * as ops from "../../src/tensor/ops.js";
import { scope } from "../../src/tensor/tensor.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";
import type { Job } from "./cases.js";

/** FLOP/s in fp32: the best of many tries, of our kernel and of LibTorch's, on a product that fits the cache. */
export async function productRate(): Promise<number> {
  loadAddon((await ensureAddon()).addon);
  const { backend } = openDevice({ device: "cpu", precision: "fp32" });
  const [rows, inputs, outputs] = [384, 576, 3072];
  return scope(() => {
    const x = ops.addScalar(ops.zeros([rows, inputs], "f32"), 0.5);
    const weight = ops.addScalar(ops.zeros([outputs, inputs], "f32"), 0.5);
    const frozen = { ...backend.freeze(weight), outputs };
    const seconds = range(200).map((attempt) => {
      const started = performance.now();
      scope(() => void (attempt % 4 ? backend.project(x, frozen) : ops.linear(x, weight)));
      return (performance.now() - started) / 1000;
    });
    return (2 * rows * inputs * outputs) / Math.min(...seconds);
  });
}

/** FLOP in the base model's products, for one forward pass. Only completions' tokens go through the head. */
export function productsOfPass(model: string, promptTokens: number, completionTokens: number): number {
  const architecture = readArchitecture(model);
  const { vocabulary, hidden } = architecture;
  const trunk = sum(linearsOf(architecture).map((linear) => linear.inputs * outputsOf(linear)));
  return 2 * ((promptTokens + completionTokens) * trunk + completionTokens * vocabulary * hidden);
}

/** One forward pass to sample, then one forward and one back to train. */
export function productsOfStep({
  model,
  prompts,
  promptsPerStep,
  groupSize = 1,
  maxTokens = 0,
}: Job): number {
  const promptTokens = promptsPerStep * loadTokenizer(model).encode(String(at<unknown>(prompts, 0))).length;
  return 3 * productsOfPass(model, promptTokens, promptsPerStep * groupSize * maxTokens);
}
