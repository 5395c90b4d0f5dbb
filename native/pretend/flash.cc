// Reference kernels for FlashAttention 2's operators, which only CUDA has. They follow the documented contract and
// refuse what the real ones refuse, one sequence at a time in fp32.
#include <ATen/ATen.h>
#include <torch/library.h>

#include <cstdlib>

#include "device.h"

namespace pretend {
namespace {

using at::Tensor;
using MaybeTensor = std::optional<Tensor>;
using MaybeInt = std::optional<int64_t>;

// PRETEND_FLASH=missing imitates an older card, and PRETEND_FLASH=wrong a kernel that masks from the wrong corner.
bool flashIs(const std::string& state) {
  const char* setting = std::getenv("PRETEND_FLASH");
  return setting && state == setting;
}

void checkInputs(const Tensor& query, const Tensor& key, const Tensor& value) {
  TORCH_CHECK(!flashIs("missing"), "FlashAttention only supports Ampere GPUs or newer.");
  for (const Tensor& t : {query, key, value}) {
    TORCH_CHECK(t.is_privateuseone() && t.stride(-1) == 1, "expected rows in one piece on the device");
    TORCH_CHECK(t.scalar_type() == query.scalar_type() && t.element_size() == 2, "expected fp16 or bf16");
  }
  TORCH_CHECK(query.dim() == 3 && query.size(2) % 8 == 0 && query.size(2) <= 256, "unsupported head size");
  TORCH_CHECK(query.size(1) % key.size(-2) == 0, "key heads must divide query heads");
}

Tensor indices(const Tensor& t) {
  TORCH_CHECK(t.is_privateuseone() && t.scalar_type() == at::kInt && t.is_contiguous(), "expected int32 on the device");
  return onHost(t).to(at::kLong);
}

int64_t item(const Tensor& list, int64_t index) { return list.data_ptr<int64_t>()[index]; }

Tensor partOf(const Tensor& t, const Tensor& offsets, int64_t index) {
  return t.slice(0, item(offsets, index), item(offsets, index + 1));
}

// [tokens, heads, size] to [heads, tokens, size] in fp32, with each key head repeated for its group.
Tensor byHead(const Tensor& t, int64_t heads) {
  return t.to(at::kFloat).repeat_interleave(heads / t.size(1), 1).transpose(0, 1);
}

// The last query sees the last key.
Tensor weightsOf(const Tensor& q, const Tensor& k, bool causal, MaybeInt before) {
  const int64_t shift = flashIs("wrong") ? 0 : k.size(1) - q.size(1);
  Tensor seen = at::ones({q.size(1), k.size(1)}, at::kBool);
  if (causal) seen = seen.tril(shift);
  if (before && *before >= 0) seen = seen.triu(shift - *before);
  return (q.matmul(k.mT()) / std::sqrt(double(q.size(2)))).masked_fill(~seen, -INFINITY).softmax(-1);
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> forward(
    const Tensor& query, const Tensor& key, const Tensor& value, const MaybeTensor& queryOffsets,
    const MaybeTensor& keyOffsets, int64_t mostQueries, int64_t mostKeys, double dropout, bool causal, bool,
    std::optional<double> scale, MaybeInt before, MaybeInt, const MaybeTensor& keyCounts, const MaybeTensor&,
    const MaybeTensor& pageTable, MaybeInt splits) {
  checkInputs(query, key, value);
  TORCH_CHECK(dropout == 0 && !scale, "dropout and scales have no reference here");
  const bool paged = pageTable && pageTable->defined();
  TORCH_CHECK(key.dim() == (paged ? 4 : 3), "keys have the wrong number of dimensions");
  TORCH_CHECK(!paged || (key.size(1) % 256 == 0 && keyCounts && splits == 1), "pages need 256 slots, counts and 1 split");
  const Tensor queryStarts = indices(queryOffsets.value()), keyStarts = indices(keyOffsets.value());
  TORCH_CHECK(keyStarts.numel() == queryStarts.numel() && item(queryStarts, queryStarts.numel() - 1) == query.size(0),
              "the offsets do not fit the queries");
  const Tensor out = at::empty(query.sizes(), query.options());
  const int64_t heads = query.size(1);
  for (int64_t i = 0; i + 1 < queryStarts.numel(); i++) {
    const auto keysOf = [&](const Tensor& pool) {
      if (!paged) return partOf(onHost(pool), keyStarts, i);
      const Tensor pages = onHost(pool).index_select(0, indices(*pageTable)[i]);
      return pages.flatten(0, 1).narrow(0, 0, item(indices(*keyCounts), i));
    };
    const Tensor q = byHead(partOf(onHost(query), queryStarts, i), heads), k = byHead(keysOf(key), heads);
    TORCH_CHECK(q.size(1) <= mostQueries && k.size(1) <= mostKeys, "a sequence is longer than was declared");
    const Tensor result = weightsOf(q, k, causal, before).matmul(byHead(keysOf(value), heads));
    partOf(onHost(out), queryStarts, i).copy_(result.transpose(0, 1));
  }
  const auto unset = [&](at::IntArrayRef sizes) { return at::empty(sizes, query.options().dtype(at::kFloat)); };
  return {out, unset({heads, query.size(0)}), unset({2}), unset({}), unset({0})};
}

std::tuple<Tensor, Tensor, Tensor> backward(const Tensor& grad, const Tensor& query, const Tensor& key,
                                            const Tensor& value, const Tensor&, const Tensor&,
                                            const Tensor& queryOffsets, const Tensor& keyOffsets, int64_t, int64_t,
                                            double, bool causal, const Tensor&, const Tensor&, std::optional<double>,
                                            MaybeInt before, MaybeInt) {
  checkInputs(query, key, value);
  const Tensor queryStarts = indices(queryOffsets), keyStarts = indices(keyOffsets);
  const auto like = [](const Tensor& t) { return at::empty(t.sizes(), t.options()); };
  const Tensor queryGrad = like(query), keyGrad = like(key), valueGrad = like(value);
  const int64_t heads = query.size(1);
  for (int64_t i = 0; i + 1 < queryStarts.numel(); i++) {
    const auto read = [&](const Tensor& t, const Tensor& starts) { return byHead(partOf(onHost(t), starts, i), heads); };
    const auto write = [&](const Tensor& t, const Tensor& starts, const Tensor& result) {
      partOf(onHost(t), starts, i).copy_(result.unflatten(0, {t.size(1), -1}).sum(1).transpose(0, 1));
    };
    const Tensor q = read(query, queryStarts), g = read(grad, queryStarts);
    const Tensor k = read(key, keyStarts), v = read(value, keyStarts);
    const Tensor p = weightsOf(q, k, causal, before), weightGrad = g.matmul(v.mT());
    const Tensor scoreGrad = p * (weightGrad - (weightGrad * p).sum(-1, true)) / std::sqrt(double(q.size(2)));
    write(queryGrad, queryStarts, scoreGrad.matmul(k));
    write(keyGrad, keyStarts, scoreGrad.mT().matmul(q));
    write(valueGrad, keyStarts, p.mT().matmul(g));
  }
  return {queryGrad, keyGrad, valueGrad};
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_flash_attention_forward", forward);
  library.impl("_flash_attention_backward", backward);
}

}  // namespace pretend
