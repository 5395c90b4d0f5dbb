// The kernels as functions of fp32 CPU tensors: they check their arguments, allocate and divide the work
// between threads. Gradients are wired up in autograd.cc.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <tuple>
#include <vector>

namespace rlvr {

using at::Tensor;

// The instruction sets that this CPU runs, best first. The best is used until another is chosen.
std::vector<std::string> instructionSets();
void useInstructionSet(const std::string& name);

// [outputs, inputs] in fp32 or bf16, to [panels, inputs, 64] in the same type.
Tensor pack(const Tensor& weight);
// Rows of a packed weight, in fp32, so that a tied embedding needs no copy of its own.
Tensor lookUp(const Tensor& packed, const Tensor& ids);
// A plain or packed weight in 8 bits, or in 4 as NF4: [panels, blocks, words] in int32.
Tensor quantise(const Tensor& weight, int64_t outputs, int64_t inputs, int64_t bits);
// left * right, added to `into` if that is given. Either factor may be a transposed view.
Tensor matrixProduct(const Tensor& left, const Tensor& right, const Tensor& into = {});
// x * weight^T, added to `into` if that is given, and grad * weight, for a plain or a packed weight.
Tensor project(const Tensor& x, const Tensor& weight, int64_t outputs, const Tensor& into = {});
Tensor projectBack(const Tensor& grad, const Tensor& weight, int64_t inputs);

// `blocks` is [n, 6] in int64, as in Block. Returns the result and each softmax's log-sum.
std::tuple<Tensor, Tensor> attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const Tensor& blocks, int64_t headSize);
std::vector<Tensor> attendBackward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const Tensor& blocks, int64_t headSize, const Tensor& out,
                                   const Tensor& logSum, const Tensor& grad);

Tensor rmsNorm(const Tensor& x, const Tensor& weight, double epsilon);
Tensor rmsNormBackward(const Tensor& x, const Tensor& weight, const Tensor& grad, double epsilon);
Tensor swiglu(const Tensor& gateUp);
Tensor swigluBackward(const Tensor& gateUp, const Tensor& grad);
// Rotates the first `heads` heads of each row, and copies the rest. A sign of -1 rotates back.
Tensor rotate(const Tensor& x, const Tensor& cos, const Tensor& sin, int64_t heads, double sign);

// [rows, 3]: the token's log-prob, the entropy and the log-sum, of softmax(logits * scale).
Tensor tokenStats(const Tensor& logits, const Tensor& tokens, double scale);
// Overwrites `logits` with their gradient. `grads` is [rows, 2], for the log-prob and the entropy.
Tensor tokenStatsBackward(const Tensor& logits, const Tensor& tokens, double scale, const Tensor& stats,
                          const Tensor& grads);
// `settings` is [rows, 4] in fp64: scale, uniform, top-k or 0, and top-p.
// Returns [rows, 3]: token, log-prob and entropy.
Tensor draw(const Tensor& logits, const Tensor& settings);

}  // namespace rlvr
