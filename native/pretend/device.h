#pragma once

#include <ATen/core/Tensor.h>

namespace pretend {

// The same memory, as a CPU tensor.
at::Tensor onHost(const at::Tensor& tensor);

}  // namespace pretend
