// Attention over blocks of queries and keys, one panel of keys at a time with a running softmax, so no score
// matrix is ever stored. Queries that share a block, such as a group's completions over its prompt, read its
// keys once. The head size is a multiple of 16, and at most kMaxHeadSize.
#pragma once

#include "multiply.h"

namespace rlvr::RLVR_ISA {
namespace {

constexpr Index kQueryTile = 96;

// How many of the `count` keys that begin at `offset` in the block are not in the future of `query`.
inline Index visibleKeys(const Block& block, Index query, Index offset, Index count) {
  if (!block.causal) return count;
  return least(count, block.keyCount - (block.queryStart + block.queryCount - 1 - query) - offset);
}

// The first query that sees the key at `offset` in the block.
inline Index firstQuery(const Block& block, Index offset) {
  return block.queryStart + (block.causal ? most(0, offset - block.keyCount + block.queryCount) : 0);
}

// How many of the keys that begin at `offset` in the block have left the window of `query`.
inline Index hiddenKeys(const Block& block, Index query, Index offset) {
  return block.hidden + (query - block.queryStart) - offset;
}

// One past the last query whose window reaches the panel at `offset` in the block.
inline Index endQuery(const Block& block, Index offset) {
  return block.queryStart + least(block.queryCount, least(offset + kPanel, block.keyCount) - block.hidden);
}

// out[rows, size] += left[rows, depth] * right[depth, size]
inline void addProduct(Index rows, Index size, Index depth, Matrix left, const float* right, Index rightStride,
                       float* out, Index outStride) {
  for (Index d = 0; d < size; d += kPanel) {
    multiplyPanel({rows, least(kPanel, size - d), depth, left, right + d, rightStride, out + d, outStride, true});
  }
}

inline Index wholeVectors(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

inline Vector maskedLoad(const float* from, Index visible) {
  return laneNumbers() < uint32_t(most(visible, 0)) ? load(from) : splat(kMasked);
}

inline void maskFirst(float* scores, Index count) {
  for (Index j = 0; j < count; j++) scores[j] = kMasked;
}

// Query vectors [begin, end) of one key head, numbered token by token and then by head within the group.
inline void attendTile(const Attention& a, Index keyHead, Index begin, Index end) {
  const Index size = a.headSize, group = a.heads / a.keyHeads;
  const float scale = 1 / __builtin_sqrtf(float(size));
  alignas(64) float queries[kQueryTile * kMaxHeadSize], sums[kQueryTile * kMaxHeadSize];
  alignas(64) float keys[kMaxHeadSize * kPanel], scores[kQueryTile * kPanel];
  float peak[kQueryTile], mass[kQueryTile];
  for (Index i = 0; i < end - begin; i++) {
    const Index token = (begin + i) / group, head = keyHead * group + (begin + i) % group;
    for (Index d = 0; d < size; d += kLanes) {
      store(queries + i * size + d, load(a.query.data + token * a.query.rowStride + head * size + d) * scale);
      store(sums + i * size + d, Vector{});
    }
    peak[i] = kMasked;
    mass[i] = 0;
  }
  for (const Block* block = a.blocks; block < a.blocks + a.blockCount; block++) {
    if ((block->queryStart + block->queryCount) * group <= begin) continue;
    for (Index offset = 0; offset < block->keyCount; offset += kPanel) {
      const Index first = most(begin, firstQuery(*block, offset) * group) - begin;
      const Index last = least(end, endQuery(*block, offset) * group) - begin;
      if (first >= end - begin) break;
      if (first >= last) continue;
      const Index count =
          visibleKeys(*block, (begin + last - 1) / group, offset, least(kPanel, block->keyCount - offset));
      const Index key = block->keyStart + offset, width = wholeVectors(count);
      const float* values = a.value.data + key * a.value.rowStride + keyHead * size;
      for (Index j = 0; j < count; j++) {
        for (Index d = 0; d < size; d += 16) __builtin_prefetch(values + j * a.value.rowStride + d);
      }
      transposeToPanel(a.key.data + key * a.key.rowStride + keyHead * size, a.key.rowStride, count, size, keys);
      multiplyPanel(
          {last - first, width, size, {queries + first * size, size, 1}, keys, kPanel, scores, kPanel, false});
      for (Index i = first; i < last; i++) {
        float* row = scores + (i - first) * kPanel;
        const Index visible = visibleKeys(*block, (begin + i) / group, offset, count);
        maskFirst(row, hiddenKeys(*block, (begin + i) / group, offset));
        Vector top = splat(peak[i]), added{};
        for (Index j = 0; j < width; j += kLanes) top = larger(top, maskedLoad(row + j, visible - j));
        const float newPeak = largest(top);
        for (Index j = 0; j < width; j += kLanes) {
          const Vector p = exponential(maskedLoad(row + j, visible - j) - newPeak);
          store(row + j, p);
          added += p;
        }
        const Vector shrink = exponential(splat(peak[i] - newPeak));
        for (Index d = 0; d < size; d += kLanes) store(sums + i * size + d, load(sums + i * size + d) * shrink);
        mass[i] = mass[i] * shrink[0] + total(added);
        peak[i] = newPeak;
      }
      addProduct(last - first, size, count, {scores, kPanel, 1}, values, a.value.rowStride, sums + first * size,
                 size);
    }
  }
  for (Index i = 0; i < end - begin; i++) {
    const Index slot = (begin + i) / group * a.heads + keyHead * group + (begin + i) % group;
    for (Index d = 0; d < size; d += kLanes) store(a.out + slot * size + d, load(sums + i * size + d) / mass[i]);
    a.logSum[slot] = peak[i] + __builtin_logf(mass[i]);
  }
}

inline void attend(const Attention& a, Index keyHead, Index begin, Index end) {
  const Index group = a.heads / a.keyHeads;
  for (Index i = begin * group; i < end * group; i += kQueryTile) {
    attendTile(a, keyHead, i, least(i + kQueryTile, end * group));
  }
}

inline void attendBackward(const Attention& a, const AttentionGradients& g, Index head) {
  const Index size = a.headSize, stride = a.heads * size, keyHead = head / (a.heads / a.keyHeads);
  const float scale = 1 / __builtin_sqrtf(float(size));
  alignas(64) float keys[kMaxHeadSize * kPanel], values[kMaxHeadSize * kPanel];
  alignas(64) float probabilities[kQueryTile * kPanel], slopes[kQueryTile * kPanel];
  for (const Block* block = a.blocks; block < a.blocks + a.blockCount; block++) {
    for (Index offset = 0; offset < block->keyCount; offset += kPanel) {
      const Index key = block->keyStart + offset, count = least(kPanel, block->keyCount - offset);
      const Index width = wholeVectors(count), keySlot = key * stride + head * size, last = endQuery(*block, offset);
      const float* keyRows = a.key.data + key * a.key.rowStride + keyHead * size;
      transposeToPanel(keyRows, a.key.rowStride, count, size, keys);
      transposeToPanel(a.value.data + key * a.value.rowStride + keyHead * size, a.value.rowStride, count, size,
                       values);
      for (Index first = firstQuery(*block, offset); first < last; first += kQueryTile) {
        const Index rows = least(kQueryTile, last - first), slot = first * stride + head * size;
        const float* queries = a.query.data + first * a.query.rowStride + head * size;
        multiplyPanel({rows, width, size, {queries, a.query.rowStride, 1}, keys, kPanel, probabilities, kPanel, false});
        multiplyPanel({rows, width, size, {g.out + slot, stride, 1}, values, kPanel, slopes, kPanel, false});
        for (Index i = 0; i < rows; i++) {
          Vector products{};
          for (Index d = slot + i * stride; d < slot + i * stride + size; d += kLanes) {
            products += load(g.out + d) * load(a.out + d);
          }
          const float expected = total(products), logSum = a.logSum[(first + i) * a.heads + head];
          const Index visible = visibleKeys(*block, first + i, offset, count);
          maskFirst(probabilities + i * kPanel, hiddenKeys(*block, first + i, offset));
          for (Index j = 0, at = i * kPanel; j < width; j += kLanes, at += kLanes) {
            const Vector p = exponential(maskedLoad(probabilities + at, visible - j) * scale - logSum);
            store(probabilities + at, p);
            store(slopes + at, p * (load(slopes + at) - expected) * scale);
          }
        }
        addProduct(rows, size, count, {slopes, kPanel, 1}, keyRows, a.key.rowStride, g.query + slot, stride);
        addProduct(count, size, rows, {slopes, 1, kPanel}, queries, a.query.rowStride, g.key + keySlot, stride);
        addProduct(count, size, rows, {probabilities, 1, kPanel}, g.out + slot, stride, g.value + keySlot, stride);
      }
    }
  }
}

}  // namespace
}  // namespace rlvr::RLVR_ISA
