// Checked views of tensors as the kernels' matrices, and the ways to divide their work between threads.
#pragma once

#include <ATen/ops/empty.h>

#include "fused.h"
#include "kernels/kernels.h"
#include "threads.h"

namespace rlvr {

// Those of the instruction set in use.
const Kernels& kernels();

inline Index ceilDivide(Index a, Index b) { return (a + b - 1) / b; }

inline void checkMatrix(const Tensor& t, Index rows = -1, Index columns = -1, at::ScalarType type = at::kFloat) {
  TORCH_CHECK(t.defined() && t.is_cpu() && t.scalar_type() == type && t.dim() == 2, "expected a ", type,
              " matrix on the CPU");
  TORCH_CHECK(t.size(1) > 0 && (rows < 0 || t.size(0) == rows) && (columns < 0 || t.size(1) == columns),
              "expected shape [", rows, ", ", columns, "] (-1 for any), got ", t.sizes());
}

// A checked matrix whose rows are each in one piece.
class Rows {
 public:
  explicit Rows(const Tensor& t, Index rows = -1, Index columns = -1) {
    checkMatrix(t, rows, columns);
    tensor_ = t.stride(1) == 1 ? t : t.contiguous();
    data_ = tensor_.data_ptr<float>();
    stride_ = tensor_.stride(0);
    count = t.size(0);
    width = t.size(1);
  }
  float* operator[](Index row) const { return data_ + row * stride_; }
  Matrix matrix() const { return {data_, stride_, 1}; }
  const Tensor& tensor() const { return tensor_; }

  Index count, width;

 private:
  Tensor tensor_;
  float* data_;
  Index stride_;
};

inline Rows newRows(Index rows, Index columns) { return Rows(at::empty({rows, columns}, at::kFloat)); }

template <class Work>
void eachRow(const Rows& rows, const Work& work) {
  shareWork(rows.count, ceilDivide(16384, rows.width), [&](Index begin, Index end) {
    for (Index row = begin; row < end; row++) work(row);
  });
}

template <class Work>
void eachItem(Index count, const Work& work) {
  shareWork(count, 1, [&](Index begin, Index end) {
    for (Index item = begin; item < end; item++) work(item);
  });
}

}  // namespace rlvr
