// Each fused kernel, in each instruction set, against LibTorch's own operators: results and gradients.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { deriveSeed } from "../../src/base/random.js";
import { packTree } from "../../src/model/packing.js";
import { planConvolution } from "../../src/tensor/convolution.js";
import * as ops from "../../src/tensor/ops.js";
import { plainBackend } from "../../src/tensor/plain.js";
import { scope, withGrad } from "../../src/tensor/tensor.js";
import { floats, integers, toFloats } from "../../src/tensor/transfer.js";
import { backends, forbidLeaks, largestGap } from "../support/engine.js";

forbidLeaks();

const plain = plainBackend("cpu", "f32");
const between = (min, max) => fc.integer({ min, max });
const forAll = (arbitraries, check, numRuns = 25) =>
  fc.assert(fc.property(...arbitraries, check), { seed: 1, numRuns });

function noise(shape, key, size = 1) {
  let state = deriveSeed(key) >>> 0;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 31 - 1;
  };
  const values = new Float32Array(shape.reduce((a, b) => a * b)).map(() => size * next());
  return floats(values, shape);
}

function expectClose(actual, expected) {
  const scale = Math.max(1, largestGap(expected, new Float32Array(expected.length)));
  expect(largestGap(actual, expected) / scale).toBeLessThan(2e-5);
}

function expectSame(fused, shapes, compute) {
  const [actual, expected] = [fused, plain].map((backend) =>
    scope(() => {
      const inputs = shapes.map((shape, index) => noise(shape, index, 2).requireGrad());
      const output = withGrad(true, () => compute(backend, ...inputs));
      output.backward(noise(output.shape, "gradient"));
      return [output, ...inputs.map((input) => input.grad)].map(toFloats);
    }),
  );
  for (const [index, values] of actual.entries()) expectClose(values, expected[index]);
}

const run = (length, token) => Array(length).fill(token);
const branches = fc.array(fc.tuple(between(0, 1), between(0, 90), between(1, 110)), {
  minLength: 1,
  maxLength: 5,
});
const trees = fc
  .tuple(between(0, 70), branches)
  .map(([shared, parts]) =>
    packTree(
      parts.map(([prompt, middle, own], index) => [
        ...run(shared, 0),
        ...run(middle, 1 + prompt),
        ...run(own, 3 + index),
      ]),
    ),
  );

describe.each(Object.keys(backends).filter((name) => name !== "plain"))("%s", (name) => {
  const sizes = [
    between(1, 40),
    fc.oneof(between(1, 150), between(500, 700)),
    fc.oneof(between(1, 150), between(500, 600)),
  ];

  test("a trainable projection with bias and adapter", () =>
    forAll([...sizes, between(1, 50)], (rows, inputs, outputs, rank) =>
      expectSame(
        backends[name](),
        [[rows, inputs], [outputs, inputs], [outputs], [rank, inputs], [outputs, rank]],
        (backend, x, weight, bias, down, up) => backend.project(x, { weight, bias, outputs }, { down, up }),
      ),
    ));

  test.each(["f32", "bf16", "f16", "nf4"])("a frozen %s projection", (dtype) =>
    forAll(sizes, (rows, inputs, outputs) =>
      expectSame(backends[name](), [[rows, inputs]], (backend, x) => {
        const weight = noise([outputs, inputs], "weight");
        const frozen =
          dtype === "nf4" ? backend.freeze(weight, dtype) : backend.freeze(ops.to(weight, dtype));
        return backend.project(x, { ...frozen, outputs });
      }),
    ),
  );

  test("8-bit weights stay within their rounding of the full product, beside an outlying input", () =>
    forAll(sizes, (rows, inputs, outputs) =>
      scope(() => {
        const fused = backends[name]();
        const weight = noise([outputs, inputs], "weight");
        const x = ops.mul(
          noise([rows, inputs], "x"),
          floats(
            range(inputs).map((input) => (input === 0 ? 4 : 1)),
            [inputs],
          ),
        );
        const expected = toFloats(plain.project(x, { weight, outputs }));
        for (const source of [{ weight }, fused.freeze(weight), fused.freeze(ops.to(weight, "bf16"))]) {
          const actual = toFloats(
            fused.project(x, { ...fused.toInt8({ ...source, outputs }, inputs), outputs }),
          );
          expect(largestGap(actual, expected)).toBeLessThan(0.03 * Math.sqrt(inputs));
        }
      }),
    ));

  test("norm, activation and rotation", () =>
    forAll([between(1, 9), between(1, 70)], (rows, width) => {
      const fused = backends[name]();
      expectSame(fused, [[rows, width + 1], [width + 1]], (backend, x, weight) =>
        backend.rmsNorm(x, weight, 1e-5),
      );
      expectSame(fused, [[rows, 2 * width]], (backend, x) => backend.swiglu(ops.scale(x, 50)));
      expectSame(fused, [[rows, 6 * width]], (backend, x) =>
        backend.planRotation(noise([rows, width], "cos"), noise([rows, width], "sin"), 2, 6 * width)(x),
      );
    }));

  test("attention over a tree of sequences, with and without a window", () => {
    const heads = [fc.constantFrom(16, 64, 80, 128, 512), between(1, 2), between(1, 3)];
    forAll(
      [trees, ...heads, fc.option(between(1, 140), { nil: undefined, freq: 3 })],
      ({ tokens, segments }, headSize, keyHeads, group, window) => {
        const [query, key] = [keyHeads * group, keyHeads].map((count) => [tokens.length, count * headSize]);
        expectSame(backends[name](), [query, key, key], (backend, q, k, v) =>
          backend.planAttention(segments, headSize, window)(q, k, v),
        );
      },
      12,
    );
  });

  test("a convolution over a tree", () =>
    forAll(
      [trees, fc.constantFrom(1, 37, 530), between(2, 4)],
      ({ tokens, links }, width, taps) =>
        expectSame(
          backends[name](),
          [
            [tokens.length, width],
            [width, 1, taps],
          ],
          (backend, x, weight) => planConvolution(backend, links, taps)(x, weight),
        ),
      4,
    ));

  test("the delta rule over a tree", () => {
    const size = fc.constantFrom(16, 48);
    forAll(
      [trees, between(1, 2), between(1, 2), size, size, fc.constantFrom(0.02, 8)],
      ({ tokens: { length }, links }, keyHeads, group, keySize, valueSize, rate) => {
        const heads = keyHeads * group;
        const widths = [keyHeads * keySize, keyHeads * keySize, heads * valueSize, heads, heads];
        const shapes = widths.map((width) => [length, width]);
        expectSame(backends[name](), shapes, (backend, query, key, value, decay, strength) =>
          backend.planDeltaRule(links, { heads, keyHeads, keySize, valueSize })({
            query,
            key: ops.scale(key, 0.8 / Math.sqrt(keySize)),
            value,
            logDecay: ops.scale(ops.softplus(decay), -rate),
            strength: ops.sigmoid(strength),
          }),
        );
      },
      5,
    );
  });

  test("token statistics, against autograd", () =>
    forAll([between(1, 5), between(2, 1500), fc.constantFrom(0.5, 1, 20)], (rows, vocabulary, scale) => {
      scope(() => {
        const logits = noise([rows, vocabulary], "logits", 4).requireGrad();
        const tokens = integers(
          range(rows).map((row) => (row * 7) % vocabulary),
          [rows],
        );
        const gradients = noise([rows, 2], "gradients");
        const expected = withGrad(true, () => ops.narrow(plain.tokenStats(logits, tokens, scale), 1, 0, 2));
        expected.backward(gradients);
        for (const backend of [backends[name](), plain]) {
          const own = noise([rows, vocabulary], "logits", 4);
          const stats = backend.tokenStats(own, tokens, scale);
          expectClose(toFloats(ops.narrow(stats, 1, 0, 2)), toFloats(expected));
          const back = toFloats(backend.tokenStatsBackward(own, tokens, scale, stats, gradients));
          expect(largestGap(back, toFloats(logits.grad)) / scale).toBeLessThan(3e-5);
        }
      });
    }));
});

test.each(Object.keys(backends))("%s draws by inverse CDF at the temperature", (name) => {
  const backend = backends[name]();
  const logits = range(1300).map((token) => 3 * Math.sin(token));
  const weights = logits.map((logit) => Math.exp(2 * logit));
  const total = weights.reduce((a, b) => a + b);
  const likely = range(1300).filter((token) => weights[token] / total > 1e-3);
  const middleOf = (token) =>
    (weights.slice(0, token).reduce((a, b) => a + b, 0) + weights[token] / 2) / total;
  const uniforms = [...likely.map(middleOf), -1];
  const drawn = scope(() => {
    const rows = floats(
      uniforms.flatMap(() => logits),
      [uniforms.length, 1300],
      backend.device,
    );
    return toFloats(
      backend.draw(
        rows,
        uniforms.map((uniform) => ({ scale: 2, uniform })),
      ),
    );
  });
  const column = (index) => [...drawn].filter((_, place) => place % 3 === index);
  const single = [...Float32Array.from(logits)];
  expect(column(0)).toEqual([...likely, single.indexOf(Math.max(...single))]);
  expectClose(
    column(1),
    column(0).map((token) => Math.log(weights[token] / total)),
  );
  expect(column(2)[0]).toBeCloseTo(
    -weights.reduce((sum, weight) => sum + (weight / total) * Math.log(weight / total), 0),
    4,
  );
});
