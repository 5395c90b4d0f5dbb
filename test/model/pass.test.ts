import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { Random } from "../../src/base/random.js";
import { Optimizer } from "../../src/model/optimizer.js";
import { microBatches, packTree } from "../../src/model/packing.js";
import { Pass } from "../../src/model/pass.js";
import { listModelTensors } from "../../src/model/safetensors.js";
import * as ops from "../../src/tensor/ops.js";
import { scope, withGrad } from "../../src/tensor/tensor.js";
import { floats, toFloats } from "../../src/tensor/transfer.js";
import { logitsOf, runPass, takeGradients, withNetwork } from "../support/agreement.js";
import { backends, device, fixtureModel, forbidLeaks, largestGap, relativeGap } from "../support/engine.js";

forbidLeaks();

const folder = fixtureModel("llama");
const lora = {
  folder,
  adapter: fixtureModel("llama", "adapter"),
  train: { lora: { rank: 4, alpha: 8 }, seed: 0 },
};
const random = new Random("pass");
// Few distinct tokens, so that completions share openings and some are identical.
const tokens = (count, kinds) => range(count).map(() => random.integer(5, 4 + kinds));
const system = tokens(9, 200);
const sequences = range(3).flatMap(() => {
  const prompt = [...system, ...tokens(random.integer(1, 6), 200)];
  return range(6).map(() => ({ prompt, completion: tokens(random.integer(1, 12), 2) }));
});
const coefficientsOf = ({ completion }) => ({
  logp: Float64Array.from(completion, (token, place) => Math.sin(token + place + completion.length)),
  entropy: Float64Array.from(completion, (_, place) => Math.cos(place) / 3),
});

describe.each(Object.keys(backends))("%s", (name) => {
  test.each([lora, { folder, train: { lora: false, seed: 0 } }])(
    "the gradient does not depend on batching",
    (spec) => {
      const small = (backend) => ({ ...backend, budget: { ...backend.budget, logitBytes: 1 } });
      const [alone, ...batched] = [1, 40, 10_000].map((budget) =>
        withNetwork(spec, small(backends[name]()), (network) => {
          for (const batch of microBatches(sequences, (one) => [one], budget))
            runPass(network, batch, batch.map(coefficientsOf));
          return takeGradients(network);
        }),
      );
      for (const gradients of batched) {
        for (const [key, expected] of alone)
          expect(relativeGap(gradients.get(key), expected), key).toBeLessThan(1e-4);
      }
    },
  );

  test("logits in many chunks give the same gradient as in one", () => {
    const long = range(4).map(() => ({ prompt: system, completion: tokens(90, 250) }));
    const [kept, recomputed] = [1 << 30, 1].map((logitBytes) => {
      const backend = backends[name]();
      return withNetwork(lora, { ...backend, budget: { ...backend.budget, logitBytes } }, (network) => {
        runPass(network, long, long.map(coefficientsOf));
        return takeGradients(network);
      });
    });
    for (const [key, expected] of kept)
      expect(relativeGap(recomputed.get(key), expected), key).toBeLessThan(1e-4);
  });
});

test("a critic reads the state before each token, and a scorer the state after it", () => {
  withNetwork({ ...lora, scalarHead: true }, backends.plain(), (network) => {
    scope(
      () => void ops.copyInto(network.scalarHead().weight, floats(range(32).map(Math.sin), [1, 32], device)),
    );
    const [values, scores] = ["values", "scores"].map((read) => {
      const pass = new Pass(network, [{ prompt: system, completion: [7, 8, 9] }], { read });
      pass.free();
      return pass.outputs[0].value;
    });
    expect(largestGap(values.slice(1), scores.slice(0, 2))).toBeLessThan(1e-4);
    expect(largestGap(values, scores)).toBeGreaterThan(1e-2);
  });
});

test("a packed tree holds each distinct prefix once, and every sequence can be read back", () => {
  const lists = fc.array(fc.array(fc.nat(2), { minLength: 1, maxLength: 8 }), {
    minLength: 1,
    maxLength: 12,
  });
  const check = (all) => {
    const packed = packTree(all);
    const prefixes = new Set(all.flatMap((list) => list.map((_, end) => String(list.slice(0, end + 1)))));
    expect(packed.tokens).toHaveLength(prefixes.size);
    expect(packed.rows.map((rows) => rows.map((row) => packed.tokens[row]))).toEqual(all);
    expect(packed.rows.map((rows) => rows.map((row) => packed.positions[row]))).toEqual(
      all.map((list) => range(list.length)),
    );
  };
  fc.assert(fc.property(lists, check), { seed: 2 });
});

test("micro-batches keep to the budget, and never split an item", () => {
  const pairs = range(9).map((index) => sequences.slice(2 * index, 2 * index + 2));
  const batches = microBatches(pairs, (pair) => pair, 45);
  expect(batches.flat()).toEqual(pairs);
  expect(batches.length).toBeGreaterThan(1);
  for (const batch of batches) {
    expect(
      packTree(batch.flat().map((one) => [...one.prompt, ...one.completion])).tokens.length,
    ).toBeLessThanOrEqual(45);
  }
});

test("a prompt that is longer than a pass is still shared by several completions", () => {
  const group = range(8).map((index) => ({ prompt: range(100), completion: [index, 1, 2] }));
  expect(microBatches(group, (one) => [one], 40).map(({ length }) => length)).toEqual([4, 4]);
});

describe("AdamW", () => {
  const settings = {
    learningRate: 0.1,
    betas: [0.9, 0.99],
    epsilon: 1e-8,
    weightDecay: 0.2,
    maxGradNorm: 1,
  } as const;

  function withOptimizer(body) {
    scope(() => {
      const tensor = floats([1, -2], [1, 2], device).requireGrad();
      const optimizer = new Optimizer([{ tensor, parts: [{ name: "w", outputs: 1 }] }]);
      const update = (gradient) => {
        withGrad(true, () => ops.scale(tensor, 1)).backward(floats(gradient, [1, 2], device));
        return optimizer.update(settings);
      };
      body(update, () => [...toFloats(tensor)]);
      optimizer.free();
    });
  }

  test("follows Loshchilov and Hutter, with the gradient clipped", () => {
    withOptimizer((update, weights) => {
      const state = [1, -2].map((weight) => ({ weight, mean: 0, square: 0 }));
      for (const [index, gradient] of [
        [3, 4],
        [0.1, -0.2],
        [-6, 8],
      ].entries()) {
        const norm = Math.hypot(...gradient);
        expect(update(gradient)).toBeCloseTo(norm, 5);
        state.forEach((one, place) => {
          const clipped = gradient[place] / Math.max(1, norm);
          one.mean = 0.9 * one.mean + 0.1 * clipped;
          one.square = 0.99 * one.square + 0.01 * clipped ** 2;
          const move =
            one.mean / (1 - 0.9 ** (index + 1)) / Math.sqrt(one.square / (1 - 0.99 ** (index + 1)));
          one.weight -= 0.1 * (move + 0.2 * one.weight);
        });
        expect(
          largestGap(
            weights(),
            state.map((one) => one.weight),
          ),
        ).toBeLessThan(1e-5);
      }
    });
  });

  test.each([Number.NaN, Number.POSITIVE_INFINITY])("a gradient of %d leaves no trace", (bad) => {
    const results = [];
    for (const poisoned of [true, false]) {
      withOptimizer((update, weights) => {
        if (poisoned) expect(Number.isFinite(update([bad, 1]))).toBe(false);
        update([0.3, 0.4]);
        results.push(weights());
      });
    }
    expect(results[0]).toEqual(results[1]);
  });
});

test("training an adapter never drifts a bf16 base", () => {
  const family = ["llama", "llama3", "qwen2", "qwen3"].find(
    (name) => [...listModelTensors(fixtureModel(name)).values()][0].type === "BF16",
  );
  const base = { folder: fixtureModel(family) };
  const backend = Object.values(backends)[1]();
  withNetwork(base, backend, (reference) => {
    const before = logitsOf(reference, system);
    withNetwork({ ...base, train: lora.train }, backend, (policy) => {
      expect(policy.weights).toBe(reference.weights);
      const optimizer = new Optimizer(policy.parameters);
      for (const _ of range(3)) {
        runPass(policy, sequences, sequences.map(coefficientsOf));
        policy.parametersChanged();
        optimizer.update({
          learningRate: 0.01,
          betas: [0.9, 0.99],
          epsilon: 1e-8,
          weightDecay: 0,
          maxGradNorm: 1,
        });
      }
      optimizer.free();
      expect(largestGap(logitsOf(policy, system), before)).toBeGreaterThan(0.01);
    });
    expect(logitsOf(reference, system)).toEqual(before);
  });
});
