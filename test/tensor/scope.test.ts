import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { openDevice } from "../../src/tensor/device.js";
import { fusedBackend } from "../../src/tensor/fused.js";
import * as ops from "../../src/tensor/ops.js";
import { Arena, liveTensors, scope, withGrad } from "../../src/tensor/tensor.js";
import { floats, integers, toFloats } from "../../src/tensor/transfer.js";
import { device, forbidLeaks } from "../support/engine.js";

forbidLeaks();

test("a scope frees what it made, except what it returns", () => {
  scope(() => {
    const before = liveTensors();
    const { kept } = scope(() => ({
      kept: [ops.add(floats([1, 2], [2], device), floats([3, 4], [2], device))],
    }));
    expect(liveTensors()).toBe(before + 1);
    expect([...toFloats(kept[0])]).toEqual([4, 6]);
  });
});

test("a scope frees when its body throws", () => {
  expect(() => scope(() => ops.add(floats([1, 2], [2]), floats([1, 2, 3], [3])))).toThrow(/aten::add.*size/);
});

test("a freed tensor throws, even once its slot is used again", () => {
  const arena = new Arena();
  const old = arena.run(() => floats([1], [1]));
  arena.free();
  scope(() => {
    for (let count = 0; count < 50; count++) floats([2], [1]);
    expect(() => toFloats(old)).toThrow(/freed/);
  });
});

test("no tensor is made outside a scope, and no scope spans an await", () => {
  expect(() => ops.zeros([1], "f32")).toThrow(/outside any scope/);
  expect(() => scope(async () => 1)).toThrow(/await/);
});

test("gradients are recorded only when asked for", () => {
  scope(() => {
    const x = floats([3], [1], device).requireGrad();
    const one = floats([1], [1], device);
    expect(() => ops.mul(x, x).backward(one)).toThrow(/does not require grad/);
    withGrad(true, () => ops.mul(x, x)).backward(one);
    expect([...toFloats(x.grad)]).toEqual([6]);
  });
});

test("bad arguments throw instead of crashing", () => {
  const backend = fusedBackend();
  scope(() => {
    const x = ops.zeros([2, 32], "f32");
    const calls = [
      () => ops.add(x, undefined),
      () => ops.add(x, { handle: Number.NaN }),
      () => ops.add(x, { handle: 2 ** 60 }),
      () => ops.cat("text", 0),
      () => ops.narrow(x, 5, 0, 1),
      () => ops.operator("aten::no_such_operator")(x),
      () => ops.empty([-1], "f32"),
      () => floats([1, 2, 3], [2]),
      () => ops.embedding(x, integers([7], [1])),
      () => backend.project(x, { ...backend.freeze(ops.zeros([8, 16], "f32")), outputs: 8 }),
      () => backend.project(x, { ...backend.freeze(ops.zeros([8, 32], "f32")), outputs: 500 }),
      () => backend.rmsNorm(x, ops.zeros([3], "f32"), 1e-5),
      () => backend.planRotation(ops.zeros([2, 8], "f32"), ops.zeros([2, 8], "f32"), 9, 16)(x),
      () => backend.tokenStats(x, integers([0, 32], [2]), 1),
      () => backend.draw(x, [{ scale: 1, uniform: 0.5 }]),
      () => backend.swiglu(ops.to(x, "f64")),
      () => backend.planAttention([{ count: 2, keyStart: 9, context: [] }], 16)(x, x, x),
    ];
    for (const call of calls) expect(call, String(call)).toThrow(Error);
  });
});

test("threads never outnumber cores, and a missing device is refused", () => {
  const settings = { device: "cpu", precision: "auto" } as const;
  expect(openDevice({ ...settings, threads: 100_000 }).info.threads).toBeLessThanOrEqual(
    availableParallelism(),
  );
  expect(() => openDevice({ ...settings, device: "cuda:99" })).toThrow(/cuda:99 is not available/);
  openDevice(settings);
});
