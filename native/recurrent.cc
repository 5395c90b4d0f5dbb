// The operators of recurrent layers, with their gradients: a causal convolution, and the gated delta rule.
#include <ATen/ops/zeros.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <algorithm>

#include "matrices.h"

namespace rlvr {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::Function;
using List = torch::autograd::variable_list;

Rows zeroRows(Index rows, Index columns) { return Rows(at::zeros({rows, columns}, at::kFloat)); }

// Calls work(token, tap, source row, first column, columns). Threads divide the columns, since rows are shared.
template <class Work>
void eachTap(const Rows& rows, const Rows& weight, const Tensor& sources, const Work& work) {
  checkMatrix(sources, -1, weight.count, at::kLong);
  const auto source = sources.accessor<int64_t, 2>();
  constexpr Index kColumns = 512;
  eachItem(ceilDivide(rows.width, kColumns), [&](Index item) {
    const Index first = item * kColumns, columns = std::min(kColumns, rows.width - first);
    for (Index token = 0; token < source.size(0); token++) {
      for (Index tap = 0; tap < weight.count; tap++) {
        const Index row = source[token][tap];
        TORCH_CHECK(row >= 0 && row < rows.count, "a convolution reads row ", row, " of ", rows.count);
        work(token, tap, row, first, columns);
      }
    }
  });
}

// out[token] is the sum over taps of input[sources[token, tap]] * taps[tap].
struct Convolve : Function<Convolve> {
  static Tensor forward(AutogradContext* context, const Tensor& input, const Tensor& taps, const Tensor& sources) {
    const Rows rows(input), weight(taps, -1, rows.width), out = zeroRows(sources.size(0), rows.width);
    eachTap(rows, weight, sources, [&](Index token, Index tap, Index row, Index first, Index columns) {
      kernels().multiplyAdd(rows[row] + first, weight[tap] + first, columns, out[token] + first);
    });
    context->save_for_backward({taps.requires_grad() ? input : Tensor(), taps, sources});
    context->saved_data["rows"] = rows.count;
    return out.tensor();
  }

  static List backward(AutogradContext* context, List grads) {
    const List saved = context->get_saved_variables();
    const Rows weight(saved[1]), grad(grads[0]), inputGrad = zeroRows(context->saved_data["rows"].toInt(), grad.width);
    eachTap(inputGrad, weight, saved[2], [&](Index token, Index tap, Index row, Index first, Index columns) {
      kernels().multiplyAdd(grad[token] + first, weight[tap] + first, columns, inputGrad[row] + first);
    });
    if (!saved[0].defined()) return {inputGrad.tensor(), {}, {}};
    const Rows rows(saved[0]), weightGrad = zeroRows(weight.count, weight.width);
    eachTap(rows, weight, saved[2], [&](Index token, Index tap, Index row, Index first, Index columns) {
      kernels().multiplyAdd(grad[token] + first, rows[row] + first, columns, weightGrad[tap] + first);
    });
    return {inputGrad.tensor(), weightGrad.tensor(), {}};
  }
};

// `inputs` are the query, key, value, decay and strength, as in DeltaRule, and then the pieces as [n, 4] in int64.
struct CheckedDeltaRule {
  Rows query, key, value, decay, strength;
  Tensor pieces;
  DeltaRule plan;
  Index slots = 1;

  CheckedDeltaRule(const List& inputs, Index keySize)
      : query(inputs[0]),
        key(inputs[1], query.count, query.width),
        value(inputs[2], query.count),
        decay(inputs[3], query.count),
        strength(inputs[4], query.count, decay.width),
        pieces(inputs[5].contiguous()) {
    const Index heads = decay.width;
    TORCH_CHECK(keySize > 0 && keySize % 16 == 0 && keySize <= kMaxKeySize && key.width % keySize == 0 &&
                    heads % (key.width / keySize) == 0 && value.width % (16 * heads) == 0,
                "unsupported sizes for the delta rule: keys ", inputs[1].sizes(), ", values ", inputs[2].sizes());
    checkMatrix(pieces, -1, 4, at::kLong);
    const auto* list = static_cast<const Piece*>(pieces.data_ptr());
    Index tokens = 0;
    for (const Piece* piece = list; piece < list + pieces.size(0); tokens += piece++->count) {
      TORCH_CHECK(piece->start == tokens && piece->count > 0 && piece->count <= kMaxPieceTokens && piece->from >= 0 &&
                      piece->to > 0,
                  "piece ", piece - list, " is out of range");
      slots = std::max({slots, piece->from + 1, piece->to + 1});
    }
    TORCH_CHECK(tokens == query.count, "the pieces hold ", tokens, " tokens of ", query.count);
    plan = {query.matrix(), key.matrix(),        value.matrix(), decay.matrix(),      strength.matrix(),
            heads,          key.width / keySize, keySize,        value.width / heads, list,
            pieces.size(0)};
  }

  Index stateSize() const { return plan.keySize * plan.valueSize; }
};

// Without `states`, each head has a table of its own for as long as it runs.
Tensor runDeltaRule(const List& inputs, Index keySize, const Tensor& states) {
  const CheckedDeltaRule d(inputs, keySize);
  const Rows out = newRows(d.value.count, d.value.width);
  if (states.defined()) {
    checkMatrix(states, -1, d.plan.heads * d.stateSize());
    TORCH_CHECK(states.is_contiguous() && states.size(0) >= d.slots, "expected at least ", d.slots, " states");
  }
  eachItem(d.plan.heads, [&](Index head) {
    const Rows table = states.defined() ? Rows(states) : zeroRows(d.slots, d.stateSize());
    kernels().deltaRule(d.plan, head, table[0] + (states.defined() ? head * d.stateSize() : 0), table.width, out[0]);
  });
  return out.tensor();
}

struct GatedDeltaRule : Function<GatedDeltaRule> {
  static Tensor forward(AutogradContext* context, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Tensor& decay, const Tensor& strength, const Tensor& pieces, int64_t keySize) {
    const List inputs{query, key, value, decay, strength, pieces};
    context->save_for_backward(inputs);
    context->saved_data["keySize"] = keySize;
    return runDeltaRule(inputs, keySize, {});
  }

  static List backward(AutogradContext* context, List grads) {
    const CheckedDeltaRule d(context->get_saved_variables(), context->saved_data["keySize"].toInt());
    const Index tokens = d.value.count, heads = d.plan.heads, keySize = d.plan.keySize;
    const Rows out(grads[0].contiguous(), tokens, d.value.width), value = newRows(tokens, d.value.width);
    const Rows query = zeroRows(tokens, heads * keySize), key = zeroRows(tokens, heads * keySize);
    const Rows decay = zeroRows(tokens, heads), strength = zeroRows(tokens, heads);
    const DeltaRuleGradients gradients{out[0], query[0], key[0], value[0], decay[0], strength[0]};
    eachItem(heads, [&](Index head) {
      const Rows tables = zeroRows(2, d.slots * d.stateSize());
      kernels().deltaRuleBackward(d.plan, gradients, head, tables[0], tables[1]);
    });
    const auto byKeyHead = [&](const Rows& rows) {
      return rows.tensor().view({tokens, d.plan.keyHeads, -1, keySize}).sum(2).flatten(1);
    };
    return {byKeyHead(query), byKeyHead(key), value.tensor(), decay.tensor(), strength.tensor(), {}, {}};
  }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(rlvr, library) {
  library.def("convolve", [](const Tensor& input, const Tensor& taps, const Tensor& sources) {
    return Convolve::apply(input, taps, sources);
  });
  // With `states` it reads and writes them, and has no gradient.
  library.def("delta_rule", [](const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& decay,
                               const Tensor& strength, const Tensor& pieces, int64_t keySize,
                               const std::optional<Tensor>& states) {
    if (states) return runDeltaRule({query, key, value, decay, strength, pieces}, keySize, *states);
    return GatedDeltaRule::apply(query, key, value, decay, strength, pieces, keySize);
  });
}

}  // namespace rlvr
