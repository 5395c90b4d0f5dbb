// Attention from LibTorch's own fused operator. Each segment attends over its own keys only, since one mask
// over a whole group would be quadratic in its size. Segments of like size are padded into one call.
import { at, groupBy, range, sum } from "../base/arrays.js";
import type { Attend, Segment } from "./backend.js";
import * as ops from "./ops.js";
import { scope, type Tensor } from "./tensor.js";
import { integers } from "./transfer.js";
import { withinWindow } from "./window.js";

interface Placed extends Segment {
  queryStart: number;
  keyCount: number;
}

interface Bucket {
  size: number;
  queries: Tensor; // [size * longest segment]
  keys: Tensor; // [size * most keys]
  mask: Tensor; // [size, 1, longest segment, most keys]
}

/** Also notes in `places` where each real query's result will lie, counting from `offset`. */
function padBucket(
  segments: Placed[],
  offset: number,
  places: Int32Array,
  window: number | undefined,
  device: string,
): Bucket {
  const size = segments.length;
  const queryWidth = Math.max(...segments.map((segment) => segment.count));
  const keyWidth = Math.max(...segments.map((segment) => segment.keyCount));
  const queries = new Int32Array(size * queryWidth);
  const visible = new Int32Array(size * queryWidth).fill(1);
  // Padding repeats a real key: an unwritten cache slot could hold a NaN, which no mask would hide.
  const keys = new Int32Array(size * keyWidth).fill(at(segments, 0).keyStart);
  segments.forEach((segment, row) => {
    for (let index = 0; index < segment.count; index++) {
      queries[row * queryWidth + index] = segment.queryStart + index;
      visible[row * queryWidth + index] = segment.keyCount - segment.count + index + 1;
      places[segment.queryStart + index] = offset + row * queryWidth + index;
    }
    let next = row * keyWidth;
    for (const { start, count } of [...segment.context, { start: segment.keyStart, count: segment.count }]) {
      for (let index = 0; index < count; index++) keys[next++] = start + index;
    }
  });
  return scope(() => {
    const columns = integers(range(keyWidth), [keyWidth], device);
    const ends = integers(visible, [size, 1, queryWidth, 1], device);
    const causal = ops.lessThan(columns, ends);
    return {
      size,
      queries: integers(queries, [queries.length], device),
      keys: integers(keys, [keys.length], device),
      mask: window ? ops.mul(causal, ops.lessThan(ends, ops.addScalar(columns, window + 1))) : causal,
    };
  });
}

/** CUDA's fused kernel takes a mask, but not fewer key heads than query heads, so the counts are made equal. */
function attendBucket(
  { size, queries, keys, mask }: Bucket,
  query: Tensor,
  key: Tensor,
  value: Tensor,
  headSize: number,
): Tensor {
  const width = at(query.shape, 1);
  const keyHeads = at(key.shape, 1) / headSize;
  const group = width / at(key.shape, 1);
  const ownQueries = ops.indexSelect(query, 0, queries);
  // [size, tokens, heads, headSize] to [size, heads, tokens, headSize]
  const byHead = (x: Tensor, heads: number): Tensor =>
    ops.transpose(ops.reshape(x, [size, -1, heads, headSize]), 1, 2);
  const [k, v] = [key, value].map((x) => ops.indexSelect(x, 0, keys)) as [Tensor, Tensor];
  if (queries.shape[0] === size) {
    // In decoding, the heads that share a key stand in for that many tokens.
    const folded = ops.reshape(ownQueries, [size, keyHeads, group, headSize]);
    return ops.reshape(ops.attention(folded, byHead(k, keyHeads), byHead(v, keyHeads), mask), [size, width]);
  }
  const repeated = (x: Tensor): Tensor => ops.expand(ops.reshape(x, [-1, 1, headSize]), [-1, group, -1]);
  const all = (x: Tensor): Tensor => byHead(x, keyHeads * group);
  const result = ops.attention(all(ownQueries), all(repeated(k)), all(repeated(v)), mask);
  return ops.reshape(ops.transpose(result, 1, 2), [-1, width]);
}

export function planPlainAttention(
  segments: readonly Segment[],
  headSize: number,
  window: number | undefined,
  device: string,
): Attend {
  let tokens = 0;
  const placed = segments.map((whole): Placed => {
    const segment = withinWindow(whole, window);
    tokens += segment.count;
    const keyCount = segment.count + sum(segment.context.map((span) => span.count));
    return { ...segment, queryStart: tokens - segment.count, keyCount };
  });
  const sizeClass = (count: number): number => Math.ceil(Math.log2(count));
  const alike = groupBy(placed, (segment) => `${sizeClass(segment.count)} ${sizeClass(segment.keyCount)}`);
  const places = new Int32Array(tokens);
  let padded = 0;
  const buckets = [...alike.values()].map((members) => {
    const bucket = padBucket(members, padded, places, window, device);
    padded += at(bucket.queries.shape, 0);
    return bucket;
  });
  const order = integers(places, [tokens], device);

  return (query, key, value) =>
    scope(() => {
      const results = buckets.map((bucket) => attendBucket(bucket, query, key, value, headSize));
      return ops.indexSelect(ops.cat(results, 0), 0, order);
    });
}
