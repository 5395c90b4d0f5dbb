// Attention from LibTorch's own operators. Each segment attends over its own keys only, since one mask over a whole
// group would be quadratic in its size. Flash attention reads a paged cache where it lies, or takes gathered keys
// with no padding. Where it can't run, segments of like size are padded into one call.
import { at, groupBy, range, sum } from "../base/arrays.js";
import { type Attend, pageSize, type Segment } from "./backend.js";
import * as ops from "./ops.js";
import { scope, type Tensor } from "./tensor.js";
import { indices, integers, smallIntegers } from "./transfer.js";
import { withinWindow } from "./window.js";

/** The uses of flash attention that have been checked on this device. */
export interface FlashPaths {
  ragged: boolean;
  paged: boolean;
}

interface Setting {
  headSize: number;
  window: number | undefined;
  device: string;
}

interface Placed extends Segment {
  queryStart: number;
  keyCount: number;
}

type T = Tensor;
type Gathered = [query: T, key: T, value: T, plan: T[], sizes: number[]];
/** See native/gathered.cc. */
const attendRagged = ops.operator<Gathered>("rlvr::attend_ragged");
const attendPadded = ops.operator<Gathered>("rlvr::attend_padded");
const flashForward = ops.operator<
  [
    query: T,
    key: T,
    value: T,
    queryOffsets: T,
    keyOffsets: T,
    mostQueries: number,
    mostKeys: number,
    dropout: 0,
    causal: true,
    debugMask: false,
    scale: undefined,
    keysBefore: number | undefined,
    keysAfter: number | undefined,
    keyCounts: T,
    slopes: undefined,
    pageTable: T,
    splits: 1,
  ],
  T[]
>("aten::_flash_attention_forward");

/** The most keys that one call gathers, unless a single segment has more. It bounds the memory of those copies. */
const gatheredKeys = 8192;

const most = (segments: readonly Placed[], field: "count" | "keyCount"): number =>
  segments.reduce((largest, segment) => Math.max(largest, segment[field]), 0);

function offsetsOf(segments: readonly Placed[], field: "count" | "keyCount", device: string): Tensor {
  const offsets = [0];
  for (const segment of segments) offsets.push(at(offsets, -1) + segment[field]);
  return smallIntegers(offsets, [offsets.length], device);
}

/** The rows of the keys that a segment sees, in order. */
function keyRowsOf({ context, keyStart, count, pages }: Segment): number[] {
  const places = [...context, { start: keyStart, count }].flatMap((span) =>
    range(span.count).map((offset) => span.start + offset),
  );
  if (!pages) return places;
  return places.map((place) => at(pages, Math.floor(place / pageSize)) * pageSize + (place % pageSize));
}

function cutByKeys(segments: readonly Placed[], limit: number): Placed[][] {
  const parts: Placed[][] = [];
  let room = 0;
  for (const segment of segments) {
    if (segment.keyCount > room) {
      parts.push([]);
      room = limit;
    }
    at(parts, -1).push(segment);
    room -= segment.keyCount;
  }
  return parts;
}

function planPaged(segments: readonly Placed[], { headSize, window, device }: Setting): Attend {
  const [mostQueries, mostKeys] = [most(segments, "count"), most(segments, "keyCount")];
  const width = Math.ceil(mostKeys / pageSize);
  const table = segments.flatMap(({ pages = [] }) => range(width).map((page) => pages[page] ?? at(pages, 0)));
  const pageTable = smallIntegers(table, [segments.length, width], device);
  const counts = segments.map(({ keyCount }) => keyCount);
  const keyCounts = smallIntegers(counts, [counts.length], device);
  const offsets = [offsetsOf(segments, "count", device), offsetsOf(segments, "keyCount", device)] as const;
  const byPage = (pool: Tensor): Tensor =>
    ops.reshape(pool, [-1, pageSize, at(pool.shape, 1) / headSize, headSize]);
  return (query, key, value) =>
    scope(() => {
      const { shape } = query;
      const results = flashForward(
        ops.reshape(query, [at(shape, 0), -1, headSize]),
        byPage(key),
        byPage(value),
        ...offsets,
        mostQueries,
        mostKeys,
        0,
        true,
        false,
        undefined,
        window && window - 1,
        window && 0,
        keyCounts,
        undefined,
        pageTable,
        // Other numbers of splits have left rows unwritten, and make a row depend on its batch.
        1,
      );
      return ops.reshape(at(results, 0), shape);
    });
}

function planRagged(segments: readonly Placed[], { headSize, window = 0, device }: Setting): Attend {
  // A GPU has the memory for larger calls, and needs them to stay busy.
  const parts = cutByKeys(segments, 8 * gatheredKeys).map((part) => {
    const rows = part.flatMap(keyRowsOf);
    const offsets = [offsetsOf(part, "count", device), offsetsOf(part, "keyCount", device)];
    return {
      queries: sum(part.map(({ count }) => count)),
      plan: [indices(rows, device), ...offsets],
      sizes: [headSize, most(part, "count"), most(part, "keyCount"), window],
    };
  });
  const lengths = parts.map(({ queries }) => queries);
  return (query, key, value) =>
    scope(() => {
      const queries = ops.split(query, lengths, 0);
      const results = parts.map(({ plan, sizes }, index) =>
        attendRagged(at(queries, index), key, value, plan, sizes),
      );
      return ops.cat(results, 0);
    });
}

/** The key rows and the mask of segments that are padded to one size. */
function padBucket(segments: readonly Placed[], { window, device }: Setting): Tensor[] {
  const queryWidth = most(segments, "count");
  // MPS compiles and keeps a graph for each shape, so off the CPU widths are rounded up.
  const step = device === "cpu" ? 1 : 64;
  const keyWidth = step * Math.ceil(most(segments, "keyCount") / step);
  const keys = new Int32Array(segments.length * keyWidth);
  const visible = new Int32Array(segments.length * queryWidth).fill(1);
  segments.forEach((segment, row) => {
    const rows = keyRowsOf(segment);
    // Padding repeats a real key: an unwritten cache slot could hold a NaN, which no mask would hide.
    keys.fill(at(rows, 0), row * keyWidth, (row + 1) * keyWidth).set(rows, row * keyWidth);
    for (let index = 0; index < segment.count; index++)
      visible[row * queryWidth + index] = segment.keyCount - segment.count + index + 1;
  });
  return scope(() => {
    const columns = integers(range(keyWidth), [keyWidth], device);
    const ends = integers(visible, [segments.length, 1, queryWidth, 1], device);
    const causal = ops.lessThan(columns, ends);
    const mask = window ? ops.mul(causal, ops.lessThan(ends, ops.addScalar(columns, window + 1))) : causal;
    return [indices(keys, device), mask];
  });
}

function planPadded(segments: readonly Placed[], setting: Setting): Attend {
  const { headSize, device } = setting;
  const sizeClass = (count: number): number => Math.ceil(Math.log2(count));
  const alike = groupBy(segments, ({ count, keyCount }) => `${sizeClass(count)} ${sizeClass(keyCount)}`);
  const buckets = [...alike.values()].flatMap((members) => cutByKeys(members, gatheredKeys));
  const plans = buckets.map((bucket) => padBucket(bucket, setting));
  const lengths = buckets.map((bucket) => bucket.length * most(bucket, "count"));
  /** The query in each padded row, and the padded row of each query. */
  const queryRows: number[] = [];
  const places = new Int32Array(sum(segments.map(({ count }) => count)));
  for (const bucket of buckets) {
    const width = most(bucket, "count");
    for (const { queryStart, count } of bucket) {
      for (let index = 0; index < width; index++) {
        if (index < count) places[queryStart + index] = queryRows.length;
        queryRows.push(index < count ? queryStart + index : 0);
      }
    }
  }
  const [spread, order] = [queryRows, places].map((rows) => indices(rows, device)) as [T, T];
  return (query, key, value) =>
    scope(() => {
      const queries = ops.split(ops.rowsOf(query, spread), lengths, 0);
      const results = plans.map((plan, index) =>
        attendPadded(at(queries, index), key, value, plan, [headSize]),
      );
      return ops.rowsOf(ops.cat(results, 0), order);
    });
}

export function planPlainAttention(
  segments: readonly Segment[],
  setting: Setting,
  flash: FlashPaths,
): Attend {
  const fits = setting.headSize % 8 === 0 && setting.headSize <= 256;
  const readsPages = fits && flash.paged && segments[0]?.pages !== undefined;
  let tokens = 0;
  const placed = segments.map((whole): Placed => {
    const segment = readsPages ? whole : withinWindow(whole, setting.window);
    tokens += segment.count;
    const keyCount = segment.count + sum(segment.context.map((span) => span.count));
    return { ...segment, queryStart: tokens - segment.count, keyCount };
  });
  if (readsPages) return planPaged(placed, setting);
  return (fits && flash.ragged ? planRagged : planPadded)(placed, setting);
}
