// Holds each use of flash attention to the padded path, on the device at hand, before anything relies on it.
import { at, range, sum } from "../base/arrays.js";
import { messageOf } from "../base/errors.js";
import { Random } from "../base/random.js";
import { pageSize, type Segment } from "./backend.js";
import * as ops from "./ops.js";
import { type FlashPaths, planPlainAttention } from "./plain-attention.js";
import { type Dtype, scope, type Tensor, withGrad } from "./tensor.js";
import { floats, toFloats } from "./transfer.js";

export interface DeviceCheck {
  name: string;
  /** `unsupported` if the operator refused, as on an older card or LibTorch. `wrong` if it gave other numbers. */
  result: "passed" | "unsupported" | "wrong";
  detail: string;
}

const headSize = 64;
const keyWidth = 2 * headSize;
const queryWidth = 3 * keyWidth;
/** Of the largest value. bf16 keeps three digits, and a misplaced mask or page is off by a half or more. */
const tolerance = 0.05;

const prompt = { start: 0, count: 70 };
const tree: Segment[] = [
  { count: 70, keyStart: 0, context: [] },
  { count: 33, keyStart: 70, context: [prompt] },
  { count: 1, keyStart: 103, context: [prompt] },
  { count: 9, keyStart: 104, context: [prompt, { start: 70, count: 33 }] },
];

function paged(count: number, before: number, pages: number[]): Segment {
  return { count, keyStart: before, context: [{ start: 0, count: before }], pages };
}

const decoding = [paged(1, 300, [2, 0]), paged(1, 255, [2]), paged(1, 256, [2, 3]), paged(1, 5, [1])];

const trials: Record<keyof FlashPaths, { name: string; batches: Segment[][]; keys: number }> = {
  ragged: { name: "flash attention over a tree", batches: [tree], keys: 113 },
  // The kernel treats a batch of single tokens in a way of its own.
  paged: {
    name: "flash attention over pages",
    batches: [decoding, [...decoding, paged(40, 240, [3, 1])]],
    keys: 4 * pageSize,
  },
};

/** The attention's output, then for a tree the gradients of queries, keys and values. */
function attendOnce(
  path: keyof FlashPaths,
  segments: Segment[],
  { device, dtype, window, isOn }: { device: string; dtype: Dtype; window?: number; isOn: boolean },
): Float32Array[] {
  const random = new Random("self-check");
  const noise = (rows: number, width: number): Tensor => {
    const values = range(rows * width).map(() => random.normal());
    return ops.to(floats(values, [rows, width], device), dtype).requireGrad();
  };
  return scope(() => {
    const queries = sum(segments.map(({ count }) => count));
    const { keys } = trials[path];
    const inputs = [noise(queries, queryWidth), noise(keys, keyWidth), noise(keys, keyWidth)] as const;
    const flash = { ragged: false, paged: false, [path]: isOn };
    const attend = planPlainAttention(segments, { headSize, window, device }, flash);
    const out = withGrad(path === "ragged", () => attend(...inputs));
    if (path === "paged") return [toFloats(out)];
    out.backward(noise(queries, queryWidth));
    return [out, ...inputs.map((input) => input.grad as Tensor)].map(toFloats);
  });
}

function relativeGap(actual: Float32Array, expected: Float32Array): number {
  const gap = expected.reduce((most, value, index) => Math.max(most, Math.abs(value - at(actual, index))), 0);
  return gap / expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
}

function check(path: keyof FlashPaths, device: string, dtype: Dtype): DeviceCheck {
  const { name, batches } = trials[path];
  try {
    const gaps = batches.flatMap((segments) =>
      [undefined, 20].flatMap((window) => {
        const fast = attendOnce(path, segments, { device, dtype, window, isOn: true });
        const plain = attendOnce(path, segments, { device, dtype, window, isOn: false });
        return fast.map((values, index) => relativeGap(values, at(plain, index)));
      }),
    );
    const gap = Math.max(...gaps);
    const detail = `it differs from the plain path by ${(100 * gap).toFixed(1)}%`;
    return { name, result: gap <= tolerance ? "passed" : "wrong", detail };
  } catch (error) {
    return { name, result: "unsupported", detail: at(messageOf(error).split("\n"), 0) };
  }
}

const known = new Map<string, Record<keyof FlashPaths, DeviceCheck>>();

/** Runs once for each device and type. */
export function checkFlash(device: string, dtype: Dtype): Record<keyof FlashPaths, DeviceCheck> {
  const key = `${device} ${dtype}`;
  const checks = known.get(key) ?? {
    ragged: check("ragged", device, dtype),
    paged: check("paged", device, dtype),
  };
  known.set(key, checks);
  return checks;
}
