// Gives the fused functions their gradients, and registers them with the dispatcher as rlvr::*, so that the
// addon's one generic call reaches them like any other operator.
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "fused.h"

namespace rlvr {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::Function;
using Optional = std::optional<Tensor>;
using List = torch::autograd::variable_list;

// How x was made, if by a step that is cheap to repeat: from `source` by a norm with this weight, or without one by
// SwiGLU. That step keeps `source` anyway, so x need not be kept too, which saves a third of a pass's memory.
struct Origin {
  Optional source, normWeight;
  double epsilon;
};

// x * weight^T + (x * down^T) * up^T + bias
struct Linear : Function<Linear> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, int64_t outputs,
                        const Optional& bias, const Optional& down, const Optional& up, const Origin& origin) {
    TORCH_CHECK(down.has_value() == up.has_value(), "an adapter needs both of its matrices");
    Tensor out = project(x, weight, outputs), low;
    if (down) {
      // Packed or not, the rank is the second size of `up`.
      low = project(x, *down, up->size(1));
      project(low, *up, outputs, out);
    }
    if (bias) out.add_(*bias);
    const Tensor none, input = down || weight.requires_grad() ? origin.source.value_or(x) : none;
    context->save_for_backward(
        {input, origin.normWeight.value_or(none), weight, down.value_or(none), up.value_or(none), low});
    context->saved_data["notes"] =
        std::make_tuple(x.size(1), bias && bias->requires_grad(), origin.source.has_value(), origin.epsilon);
    return out;
  }

  static List backward(AutogradContext* context, List grads) {
    const List saved = context->get_saved_variables();
    const Tensor &normWeight = saved[1], &weight = saved[2], &down = saved[3], &up = saved[4], &low = saved[5];
    const auto [inputs, trainsBias, remake, epsilon] =
        context->saved_data["notes"].to<std::tuple<int64_t, bool, bool, double>>();
    Tensor x = saved[0];
    if (x.defined() && remake) x = normWeight.defined() ? rmsNorm(x, normWeight, epsilon) : swiglu(x);
    const Tensor grad = grads[0].contiguous();
    List out(7);
    if (context->needs_input_grad(0)) out[0] = projectBack(grad, weight, inputs);
    if (weight.requires_grad()) out[1] = matrixProduct(grad.t(), x);
    if (trainsBias) out[3] = grad.sum(0);
    if (down.defined()) {
      const Tensor lowGrad = matrixProduct(grad, up);
      if (out[0].defined()) matrixProduct(lowGrad, down, out[0]);
      out[4] = matrixProduct(lowGrad.t(), x);
      out[5] = matrixProduct(low.t(), grad).t();
    }
    return out;
  }
};

struct Attend : Function<Attend> {
  static Tensor forward(AutogradContext* context, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Tensor& blocks, int64_t headSize) {
    auto [out, logSum] = attend(query, key, value, blocks, headSize);
    context->save_for_backward({query, key, value, blocks, out, logSum});
    context->saved_data["headSize"] = headSize;
    return out;
  }

  static List backward(AutogradContext* context, List grads) {
    const List s = context->get_saved_variables();
    List out = attendBackward(s[0], s[1], s[2], s[3], context->saved_data["headSize"].toInt(), s[4], s[5], grads[0]);
    out.resize(5);
    return out;
  }
};

struct RmsNorm : Function<RmsNorm> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& weight, double epsilon) {
    context->save_for_backward({x, weight});
    context->saved_data["epsilon"] = epsilon;
    return rmsNorm(x, weight, epsilon);
  }

  static List backward(AutogradContext* context, List grads) {
    const List saved = context->get_saved_variables();
    const Tensor &x = saved[0], &weight = saved[1];
    const double epsilon = context->saved_data["epsilon"].toDouble();
    List out{rmsNormBackward(x, weight, grads[0], epsilon), {}, {}};
    if (weight.requires_grad()) out[1] = rmsNorm(x, weight.new_ones(weight.sizes()), epsilon).mul_(grads[0]).sum(0);
    return out;
  }
};

struct Swiglu : Function<Swiglu> {
  static Tensor forward(AutogradContext* context, const Tensor& gateUp) {
    context->save_for_backward({gateUp});
    return swiglu(gateUp);
  }

  static List backward(AutogradContext* context, List grads) {
    return {swigluBackward(context->get_saved_variables()[0], grads[0])};
  }
};

struct Rotate : Function<Rotate> {
  static Tensor forward(AutogradContext* context, const Tensor& x, const Tensor& cos, const Tensor& sin,
                        int64_t heads) {
    context->save_for_backward({cos, sin});
    context->saved_data["heads"] = heads;
    return rotate(x, cos, sin, heads, 1);
  }

  static List backward(AutogradContext* context, List grads) {
    const List saved = context->get_saved_variables();
    return {rotate(grads[0], saved[0], saved[1], context->saved_data["heads"].toInt(), -1), {}, {}, {}};
  }
};

}  // namespace

TORCH_LIBRARY(rlvr, library) {
  library.def("pack", pack);
  library.def("quantise", quantise);
  library.def("look_up", lookUp);
  library.def("linear", [](const Tensor& x, const Tensor& weight, int64_t outputs, const Optional& bias,
                           const Optional& down, const Optional& up, const Optional& source,
                           const Optional& normWeight, double epsilon) {
    return Linear::apply(x, weight, outputs, bias, down, up, Origin{source, normWeight, epsilon});
  });
  library.def("attend", [](const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& blocks,
                           int64_t headSize) { return Attend::apply(query, key, value, blocks, headSize); });
  library.def("rms_norm",
              [](const Tensor& x, const Tensor& weight, double epsilon) { return RmsNorm::apply(x, weight, epsilon); });
  library.def("swiglu", [](const Tensor& gateUp) { return Swiglu::apply(gateUp); });
  library.def("rotate", [](const Tensor& x, const Tensor& cos, const Tensor& sin, int64_t heads) {
    return Rotate::apply(x, cos, sin, heads);
  });
  library.def("token_stats", tokenStats);
  library.def("token_stats_backward", tokenStatsBackward);
  library.def("draw", draw);
}

}  // namespace rlvr
