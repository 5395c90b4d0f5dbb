// The CPU kernels: raw pointers in, one thread each. kernels.cc is compiled once per instruction set, and
// the best table is chosen at run time. Nothing here includes LibTorch.
#pragma once

#include <cstdint>

namespace rlvr {

using Index = int64_t;

// A packed weight is cut into panels of this many outputs, each stored input by input.
constexpr Index kPanel = 64;
// Rows that one register tile covers.
constexpr Index kTileRows = 6;
constexpr Index kMaxHeadSize = 512;
// Limits of the delta rule.
constexpr Index kMaxKeySize = 256;
constexpr Index kMaxPieceTokens = 16;

struct Matrix {
  const float* data;
  Index rowStride;
  Index columnStride;
};

// How a packed weight is stored. In bf16, a 32-bit word holds output j in its low half and output j + 32 in its
// high half. For int8 and nf4, see quantised.h.
enum class Format { f32, bf16, int8, nf4 };

// 32-bit words in a quantised block of kPanel inputs.
constexpr Index blockWords(Format format) { return kPanel * kPanel / (format == Format::int8 ? 4 : 8) + kPanel; }

// kPanel activations in 8 bits. `offset` undoes the offset of the weights' codes.
struct QuantisedRun {
  int32_t codes[kPanel / 4];
  float scale;
  int32_t offset;
};

// The right-hand side of a product, [depth, columns].
struct Factor {
  enum class Layout {
    strided,     // element (k, n) is data[k * depthStride + n * columnStride]; one of the strides is 1
    packed,      // [panels][depth][kPanel]
    transposed,  // a packed weight, read as its transpose
  };
  Layout layout;
  const void* data;
  Format format = Format::f32;
  Index depthStride = 0;
  Index columnStride = 0;
};

// out[rows, columns] (+)= left[rows, depth] * right. A row's result never depends on the other rows.
struct Product {
  Index rows, columns, depth;
  Matrix left;
  Factor right;
  float* out;
  bool accumulate;
  // `left` in 8 bits, to multiply with int8 weights in integers.
  const QuantisedRun* quantisedLeft = nullptr;
};

// Queries [queryStart, +queryCount) see keys [keyStart, +keyCount). If causal, the last query sees the last
// key, and each earlier query one key fewer. A sliding window hides the first `hidden` keys from the first query,
// and one more from each later query. Without a window, `hidden` is far below zero.
struct Block {
  int64_t queryStart, queryCount, keyStart, keyCount, causal, hidden;
};

struct Attention {
  Matrix query, key, value;  // [tokens, heads * headSize], and [keys, keyHeads * headSize] twice
  Index heads, keyHeads, headSize;
  const Block* blocks;
  Index blockCount;
  float* out;     // [tokens, heads * headSize]
  float* logSum;  // [tokens, heads]
};

// All [tokens, heads * headSize]. The three results start at zero; key and value get one slice per query head.
struct AttentionGradients {
  const float* out;
  float *query, *key, *value;
};

// Tokens [start, +count) take the state in slot `from` of a table, and leave theirs in slot `to`. Slot 0 is zeros.
struct Piece {
  int64_t start, count, from, to;
};

struct DeltaRule {
  Matrix query, key;       // [tokens, keyHeads * keySize]
  Matrix value;            // [tokens, heads * valueSize]
  Matrix decay, strength;  // [tokens, heads]
  Index heads, keyHeads, keySize, valueSize;  // both sizes are multiples of 16
  const Piece* pieces;
  Index pieceCount;
};

// Shaped as in DeltaRule, but query and key get one slice per value head. All results but `value` start at zero.
struct DeltaRuleGradients {
  const float* out;
  float *query, *key, *value, *decay, *strength;
};

struct Softmax {
  float logSum, entropy;
};

struct Kernels {
  const char* name;
  // Work is numbered panel by panel, and within a panel by tiles of rows.
  void (*multiply)(const Product&, Index begin, Index end);
  // Writes one panel of `right` in another format.
  void (*quantise)(const Product&, Index panel, Format, float* blocks);
  void (*attend)(const Attention&, Index keyHead, Index begin, Index end);
  void (*attendBackward)(const Attention&, const AttentionGradients&, Index head);
  void (*deltaRule)(const DeltaRule&, Index head, float* states, Index slotStride, float* out);
  // The two tables start at zero. No two pieces may write one slot.
  void (*deltaRuleBackward)(const DeltaRule&, const DeltaRuleGradients&, Index head, float* states, float* stateGrads);
  // The rest take one row.
  void (*multiplyAdd)(const float* a, const float* b, Index n, float* out);
  void (*quantiseRow)(const float* x, Index n, QuantisedRun* runs);
  void (*rmsNorm)(const float* x, const float* weight, float epsilon, Index n, float* out);
  void (*rmsNormBackward)(const float* x, const float* weight, const float* grad, float epsilon, Index n,
                          float* out);
  void (*swiglu)(const float* gateUp, Index n, float* out);
  void (*swigluBackward)(const float* gateUp, const float* grad, Index n, float* out);
  void (*rotate)(const float* x, const float* cos, const float* sin, float sign, Index heads, Index half,
                 float* out);
  Softmax (*softmax)(const float* logits, float scale, Index n);
  void (*softmaxBackward)(float* logits, float scale, Softmax, float logpGrad, float entropyGrad, Index n);
  // By inverse CDF, or the likeliest token if `uniform` is negative.
  Index (*draw)(const float* logits, float scale, Softmax, double uniform, Index n);
};

namespace avx512 {
extern const Kernels table;
}
namespace avx2 {
extern const Kernels table;
}
namespace portable {
extern const Kernels table;
}

}  // namespace rlvr
