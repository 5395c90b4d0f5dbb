// Attention over a tree from LibTorch's own operators, for any device. Each segment's keys are gathered from its
// ancestors' and its own. Autograd would keep those copies until the backward pass, a shared prompt once for each
// branch, so here they are dropped at once and gathered again on the way back.
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/index.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

namespace rlvr {
namespace {

using at::Tensor;
using torch::autograd::AutogradContext;
using List = torch::autograd::variable_list;
using Plan = std::vector<Tensor>;
using Sizes = std::vector<int64_t>;

// On CUDA the gradient of `index` sums in a fixed order, and on MPS it compiles nothing for each shape.
Tensor rowsOf(const Tensor& x, const Tensor& rows) {
  return x.is_cpu() ? x.index_select(0, rows) : at::index(x, c10::List<std::optional<Tensor>>{rows});
}

// FlashAttention 2 over segments that lie one after another. Its causal mask ends at each segment's last key.
// plan: key rows, query offsets, key offsets. sizes: head size, most queries, most keys, window or 0.
Tensor ragged(const Tensor& query, const Tensor& key, const Tensor& value, const Plan& plan, const Sizes& sizes) {
  const auto byHead = [&](const Tensor& x) { return x.reshape({x.size(0), -1, sizes[0]}); };
  const int64_t before = sizes[3] - 1, after = sizes[3] ? 0 : -1;  // -1 is no limit
  const auto results =
      at::_flash_attention_forward(byHead(query), byHead(rowsOf(key, plan[0])), byHead(rowsOf(value, plan[0])), plan[1],
                                   plan[2], sizes[1], sizes[2], 0.0, true, false, std::nullopt, before, after);
  return std::get<0>(results).flatten(1);
}

// Segments padded to one size, under a mask of [segments, 1, queries, keys].
// plan: key rows, mask. sizes: head size.
Tensor padded(const Tensor& query, const Tensor& key, const Tensor& value, const Plan& plan, const Sizes& sizes) {
  const Tensor& mask = plan[1];
  const int64_t count = mask.size(0), size = sizes[0], keyHeads = key.size(1) / size;
  const int64_t group = query.size(1) / key.size(1);
  const auto byHead = [&](const Tensor& x, int64_t heads) { return x.reshape({count, -1, heads, size}).transpose(1, 2); };
  const Tensor k = rowsOf(key, plan[0]), v = rowsOf(value, plan[0]);
  // With a mask, CUDA's fused kernel needs as many key heads as query heads. In decoding, the heads that share a key
  // can stand in for that many tokens. Otherwise the keys are repeated.
  if (mask.size(2) == 1) {
    const Tensor folded = query.reshape({count, keyHeads, group, size});
    return at::scaled_dot_product_attention(folded, byHead(k, keyHeads), byHead(v, keyHeads), mask).reshape({count, -1});
  }
  const int64_t heads = keyHeads * group;
  const auto repeated = [&](const Tensor& x) { return byHead(x.reshape({-1, 1, size}).expand({-1, group, -1}), heads); };
  const Tensor out = at::scaled_dot_product_attention(byHead(query, heads), repeated(k), repeated(v), mask);
  return out.transpose(1, 2).reshape({-1, query.size(1)});
}

// Hides the plan from autograd, which would take its tensors for inputs.
struct Layout {
  Plan plan;
  Sizes sizes;
};

template <auto Attend>
struct Recomputed : torch::autograd::Function<Recomputed<Attend>> {
  static Tensor forward(AutogradContext* context, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Layout& layout) {
    context->save_for_backward({query, key, value});
    context->saved_data["plan"] = layout.plan;
    context->saved_data["sizes"] = layout.sizes;
    return Attend(query, key, value, layout.plan, layout.sizes);
  }

  static List backward(AutogradContext* context, List grads) {
    List inputs = context->get_saved_variables();
    for (Tensor& input : inputs) input = input.detach().requires_grad_();
    const at::AutoGradMode recording(true);
    const Tensor out = Attend(inputs[0], inputs[1], inputs[2], context->saved_data["plan"].toTensorVector(),
                              context->saved_data["sizes"].toIntVector());
    List results = torch::autograd::grad({out}, inputs, {grads[0]});
    results.resize(4);
    return results;
  }
};

template <auto Attend>
Tensor attendGathered(const Tensor& query, const Tensor& key, const Tensor& value, Plan plan, Sizes sizes) {
  return Recomputed<Attend>::apply(query, key, value, Layout{std::move(plan), std::move(sizes)});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(rlvr, library) {
  library.def("attend_ragged", attendGathered<ragged>);
  library.def("attend_padded", attendGathered<padded>);
}

}  // namespace rlvr
