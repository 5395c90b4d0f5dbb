// The gated delta rule, token by token. The columns of a head's state never mix, so it is run in strips one vector
// wide, each of which stays in the nearest cache. A state is stored strip by strip, as [strips][keySize][kLanes].
#pragma once

#include "vector.h"

namespace rlvr::RLVR_ISA {
namespace {

// What one strip of one head reads of a token.
struct StripInput {
  const float *query, *key;
  Vector value;
  float decay, strength;
};

inline StripInput stripInput(const DeltaRule& d, Index token, Index head, Index column) {
  const Index keyColumn = head / (d.heads / d.keyHeads) * d.keySize;
  return {d.query.data + token * d.query.rowStride + keyColumn,
          d.key.data + token * d.key.rowStride + keyColumn,
          load(d.value.data + token * d.value.rowStride + head * d.valueSize + column),
          d.decay.data[token * d.decay.rowStride + head],
          d.strength.data[token * d.strength.rowStride + head]};
}

inline Vector weightedSum(const float* weights, const float* strip, Index rows) {
  Vector sums[4] = {};
  for (Index i = 0; i < rows; i += 4) {
#pragma GCC unroll 4
    for (Index j = 0; j < 4; j++) sums[j] += weights[i + j] * load(strip + (i + j) * kLanes);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Takes a strip past one token. Returns how far the token's value is from what the state recalled for its key.
inline Vector advance(const StripInput in, Index rows, const float* before, float* after) {
  const Vector error = in.value - in.decay * weightedSum(in.key, before, rows), change = error * in.strength;
#pragma GCC unroll 4
  for (Index i = 0; i < rows; i++) store(after + i * kLanes, in.decay * load(before + i * kLanes) + in.key[i] * change);
  return error;
}

inline void deltaRule(const DeltaRule& d, Index head, float* states, Index slotStride, float* out) {
  for (const Piece* piece = d.pieces; piece < d.pieces + d.pieceCount; piece++) {
    for (Index column = 0; column < d.valueSize; column += kLanes) {
      const float* before = states + piece->from * slotStride + column * d.keySize;
      float* after = states + piece->to * slotStride + column * d.keySize;
      for (Index token = piece->start; token < piece->start + piece->count; token++, before = after) {
        const StripInput in = stripInput(d, token, head, column);
        advance(in, d.keySize, before, after);
        if (out) store(out + (token * d.heads + head) * d.valueSize + column, weightedSum(in.query, after, d.keySize));
      }
    }
  }
}

// Adds the sum of each vector's lanes to its place in `out`.
inline void addTotals(Vector (&terms)[kLanes], float* out) {
  transposeSquare(terms);
  Vector sum = load(out);
#pragma GCC unroll 16
  for (Index i = 0; i < kLanes; i++) sum += terms[i];
  store(out, sum);
}

// Takes a strip's gradient back past one token. `before` holds the strip before the token, and next the one after.
inline void retreat(const DeltaRule& d, const DeltaRuleGradients& g, Index token, Index head, Index column,
                    Vector error, const float* before, float* stripGrad) {
  const StripInput in = stripInput(d, token, head, column);
  const Index rows = d.keySize, slot = token * d.heads + head;
  const Vector outGrad = load(g.out + slot * d.valueSize + column);
  for (Index i = 0; i < rows; i++) store(stripGrad + i * kLanes, load(stripGrad + i * kLanes) + in.query[i] * outGrad);
  const Vector changeGrad = weightedSum(in.key, stripGrad, rows), valueGrad = changeGrad * in.strength;
  const Vector change = error * in.strength, recallGrad = valueGrad * in.decay;
  Vector decayTerms{};
  for (Index first = 0; first < rows; first += kLanes) {
    Vector terms[kLanes];
#pragma GCC unroll 16
    for (Index j = 0; j < kLanes; j++) terms[j] = load(before + (rows + first + j) * kLanes) * outGrad;
    addTotals(terms, g.query + slot * rows + first);
#pragma GCC unroll 16
    for (Index j = 0; j < kLanes; j++) {
      const Index i = first + j;
      const Vector state = load(before + i * kLanes), grad = load(stripGrad + i * kLanes);
      const Vector decayedGrad = grad - in.key[i] * valueGrad;
      terms[j] = grad * change - state * recallGrad;
      decayTerms += decayedGrad * state;
      store(stripGrad + i * kLanes, decayedGrad * in.decay);
    }
    addTotals(terms, g.key + slot * rows + first);
  }
  store(g.value + slot * d.valueSize + column, valueGrad);
  g.strength[slot] += total(changeGrad * error);
  g.decay[slot] += total(decayTerms);
}

// Only the states between pieces are kept. Those within a piece are worked out again when its turn comes.
inline void deltaRuleBackward(const DeltaRule& d, const DeltaRuleGradients& g, Index head, float* states,
                              float* stateGrads) {
  const Index slotStride = d.keySize * d.valueSize, stripSize = d.keySize * kLanes;
  alignas(64) float history[(kMaxPieceTokens + 1) * kMaxKeySize * kLanes];
  Vector errors[kMaxPieceTokens];
  deltaRule(d, head, states, slotStride, nullptr);
  for (Index index = d.pieceCount - 1; index >= 0; index--) {
    const Piece& piece = d.pieces[index];
    for (Index column = 0; column < d.valueSize; column += kLanes) {
      const Index from = piece.from * slotStride + column * d.keySize;
      float* stripGrad = stateGrads + piece.to * slotStride + column * d.keySize;
      std::memcpy(history, states + from, stripSize * sizeof(float));
      for (Index i = 0; i < piece.count; i++) {
        float* before = history + i * stripSize;
        errors[i] = advance(stripInput(d, piece.start + i, head, column), d.keySize, before, before + stripSize);
      }
      for (Index i = piece.count - 1; i >= 0; i--) {
        retreat(d, g, piece.start + i, head, column, errors[i], history + i * stripSize, stripGrad);
      }
      for (Index i = 0; i < stripSize; i += kLanes) {
        store(stateGrads + from + i, load(stateGrads + from + i) + load(stripGrad + i));
      }
    }
  }
}

inline void multiplyAdd(const float* a, const float* b, Index n, float* out) {
  for (Index i = 0; i < n; i += kLanes) {
    store(out + i, load(out + i, n - i) + load(a + i, n - i) * load(b + i, n - i), n - i);
  }
}

}  // namespace
}  // namespace rlvr::RLVR_ISA
