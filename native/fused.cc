#include "fused.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <atomic>

#include "kernels/kernels.h"
#include "matrices.h"
#include "truncation.h"

namespace rlvr {
namespace {

std::vector<const Kernels*> runnable() {
  std::vector<const Kernels*> tables;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    tables.push_back(&avx512::table);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) tables.push_back(&avx2::table);
#endif
  tables.push_back(&portable::table);
  return tables;
}

std::atomic<const Kernels*> chosen = runnable().front();

// Whether int8 weights multiply in integers. Otherwise they are widened, which gains nothing.
bool hasByteProducts() {
#if defined(__x86_64__)
  return chosen == &avx2::table || (chosen == &avx512::table && __builtin_cpu_supports("avx512vnni"));
#else
  return false;
#endif
}

Tensor product(const Tensor& left, const Factor& right, Index columns, const Tensor& into = {}) {
  const Index rows = left.size(0), depth = left.size(1);
  const Rows out = into.defined() ? Rows(into, rows, columns) : newRows(rows, columns);
  TORCH_CHECK(out.tensor().is_contiguous(), "a product's result must be contiguous");
  const Matrix matrix{left.data_ptr<float>(), left.stride(0), left.stride(1)};
  Product p{rows, columns, depth, matrix, right, out[0], into.defined()};
  std::vector<QuantisedRun> runs;
  if (right.format == Format::int8 && right.layout == Factor::Layout::packed && hasByteProducts()) {
    const Rows in(left);
    const Index blocks = ceilDivide(depth, kPanel);
    runs.resize(rows * blocks);
    eachRow(in, [&](Index i) { kernels().quantiseRow(in[i], depth, &runs[i * blocks]); });
    p.quantisedLeft = runs.data();
  }
  // Each piece of a panel reads the panel again, so a piece is half of one, unless that would leave threads idle.
  const Index tiles = ceilDivide(rows, kTileRows), count = tiles * ceilDivide(columns, kPanel);
  const Index grain = std::min(ceilDivide(tiles, 2), count / (2 * kernelThreads()));
  shareWork(count, std::max(grain, ceilDivide(1024, depth)),
            [&](Index begin, Index end) { kernels().multiply(p, begin, end); });
  return out.tensor();
}

Factor stridedFactor(const Tensor& matrix) {
  return {Factor::Layout::strided, matrix.data_ptr(), Format::f32, matrix.stride(0), matrix.stride(1)};
}

Factor packedFactor(const Tensor& weight, Index outputs, Index inputs, Factor::Layout layout) {
  const auto type = weight.scalar_type();
  const bool quantised = type == at::kInt;
  const Format format = !quantised ? (type == at::kBFloat16 ? Format::bf16 : Format::f32)
                                   : (weight.size(2) == blockWords(Format::int8) ? Format::int8 : Format::nf4);
  TORCH_CHECK(weight.is_cpu() && weight.is_contiguous() && (quantised || type == at::kBFloat16 || type == at::kFloat) &&
                  outputs > 0 && weight.size(0) == ceilDivide(outputs, kPanel) && inputs > 0 &&
                  weight.size(1) == (quantised ? ceilDivide(inputs, kPanel) : inputs) &&
                  weight.size(2) == (quantised ? blockWords(format) : kPanel),
              "expected a packed weight of ", outputs, " outputs and ", inputs, " inputs, got shape ", weight.sizes());
  return {layout, weight.data_ptr(), format};
}

Index placeInPanel(Index output, bool bf16) { return bf16 ? output % (kPanel / 2) * 2 + output / (kPanel / 2) : output; }

template <class Element>
void packPanels(const Tensor& weight, const Tensor& packed) {
  const auto* from = static_cast<const Element*>(weight.data_ptr());
  auto* to = static_cast<Element*>(packed.data_ptr());
  const Index outputs = weight.size(0), inputs = weight.size(1);
  eachItem(packed.size(0), [&](Index panel) {
    for (Index k = 0; k < inputs; k++) {
      for (Index n = 0, row = panel * kPanel; n < kPanel; n++, row++) {
        const Index place = placeInPanel(n, sizeof(Element) == 2);
        to[(panel * inputs + k) * kPanel + place] = row < outputs ? from[row * inputs + k] : 0;
      }
    }
  });
}

struct CheckedAttention {
  Rows query, key, value;
  Tensor blocks;
  Attention plan;

  CheckedAttention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& b, Index size)
      : query(q), key(k), value(v, key.count, key.width), blocks(b.contiguous()) {
    TORCH_CHECK(size > 0 && size % 16 == 0 && size <= kMaxHeadSize && key.width % size == 0 &&
                    query.width % key.width == 0,
                "unsupported head size ", size, " for queries ", q.sizes(), " and keys ", k.sizes());
    checkMatrix(blocks, -1, 6, at::kLong);
    const auto* list = static_cast<const Block*>(blocks.data_ptr());
    for (const Block* block = list; block < list + blocks.size(0); block++) {
      TORCH_CHECK(block->queryStart >= 0 && block->keyStart >= 0 && block->queryCount > 0 && block->keyCount > 0 &&
                      block->queryCount <= query.count - block->queryStart &&
                      block->keyCount <= key.count - block->keyStart &&
                      (!block->causal || block->queryCount <= block->keyCount),
                  "attention block ", block - list, " is out of range");
    }
    plan = {query.matrix(), key.matrix(), value.matrix(), query.width / size, key.width / size,
            size,           list,         blocks.size(0), nullptr,            nullptr};
  }
};

Tensor checkedTokens(const Tensor& tokens, const Rows& logits) {
  const Tensor ids = tokens.contiguous();
  checkMatrix(ids.view({-1, 1}), logits.count, 1, at::kLong);
  const auto* first = ids.data_ptr<int64_t>();
  TORCH_CHECK(std::all_of(first, first + logits.count, [&](int64_t id) { return id >= 0 && id < logits.width; }),
              "a token id is outside the vocabulary of ", logits.width);
  return ids;
}

// The gradient of a log-prob by the other tokens' logits is -scale times their probabilities.
std::vector<float> probabilitiesOf(const float* logits, float scale, Softmax s, Index n) {
  std::vector<float> p(logits, logits + n);
  kernels().softmaxBackward(p.data(), scale, s, -1 / scale, 0, n);
  return p;
}

}  // namespace

const Kernels& kernels() { return *chosen; }

std::vector<std::string> instructionSets() {
  std::vector<std::string> names;
  for (const Kernels* table : runnable()) names.push_back(table->name);
  return names;
}

void useInstructionSet(const std::string& name) {
  for (const Kernels* table : runnable()) {
    if (name != table->name) continue;
    chosen = table;
    return;
  }
  TORCH_CHECK(false, "this CPU does not run the kernels named ", name);
}

Tensor pack(const Tensor& weight) {
  const bool bf16 = weight.scalar_type() == at::kBFloat16;
  checkMatrix(weight, -1, -1, bf16 ? at::kBFloat16 : at::kFloat);
  const Tensor packed = at::empty({ceilDivide(weight.size(0), kPanel), weight.size(1), kPanel}, weight.options());
  (bf16 ? packPanels<uint16_t> : packPanels<float>)(weight.contiguous(), packed);
  return packed;
}

Tensor lookUp(const Tensor& packed, const Tensor& ids) {
  TORCH_CHECK(packed.dim() == 3 && packed.is_floating_point(), "expected a packed weight that is not quantised");
  checkMatrix(ids.view({-1, 1}), -1, 1, at::kLong);
  const Tensor rows = at::empty({ids.numel(), packed.size(1)}, packed.options());
  const auto id = ids.accessor<int64_t, 1>();
  for (Index i = 0; i < ids.numel(); i++) {
    const Index place = placeInPanel(id[i] % kPanel, packed.scalar_type() == at::kBFloat16);
    rows[i].copy_(packed[id[i] / kPanel].select(1, place));
  }
  return rows.to(at::kFloat);
}

Tensor matrixProduct(const Tensor& left, const Tensor& right, const Tensor& into) {
  checkMatrix(left);
  checkMatrix(right, left.size(1));
  const Tensor r = right.stride(0) == 1 || right.stride(1) == 1 ? right : right.contiguous();
  return product(left, stridedFactor(r), r.size(1), into);
}

Tensor quantise(const Tensor& weight, int64_t outputs, int64_t inputs, int64_t bits) {
  const Format format = bits == 8 ? Format::int8 : Format::nf4;
  const bool packed = weight.dim() == 3;
  const Tensor source = packed ? weight : Rows(weight, outputs, inputs).tensor().t();
  const Factor factor = packed ? packedFactor(source, outputs, inputs, Factor::Layout::packed) : stridedFactor(source);
  const Tensor out = at::empty({ceilDivide(outputs, kPanel), ceilDivide(inputs, kPanel), blockWords(format)}, at::kInt);
  auto* blocks = static_cast<float*>(out.data_ptr());
  const Product p{0, outputs, inputs, {}, factor, nullptr, false};
  eachItem(out.size(0), [&](Index panel) { kernels().quantise(p, panel, format, blocks + panel * out.stride(0)); });
  return out;
}

Tensor project(const Tensor& x, const Tensor& weight, int64_t outputs, const Tensor& into) {
  if (weight.dim() != 3) return matrixProduct(x, weight.t(), into);
  checkMatrix(x);
  return product(x, packedFactor(weight, outputs, x.size(1), Factor::Layout::packed), outputs, into);
}

Tensor projectBack(const Tensor& grad, const Tensor& weight, int64_t inputs) {
  if (weight.dim() != 3) return matrixProduct(grad, weight);
  checkMatrix(grad);
  return product(grad, packedFactor(weight, grad.size(1), inputs, Factor::Layout::transposed), inputs);
}

std::tuple<Tensor, Tensor> attend(const Tensor& query, const Tensor& key, const Tensor& value,
                                  const Tensor& blocks, int64_t headSize) {
  CheckedAttention a(query, key, value, blocks, headSize);
  const Index tokens = a.query.count, keyHeads = a.plan.keyHeads;
  const Rows out = newRows(tokens, a.query.width), logSum = newRows(tokens, a.plan.heads);
  a.plan.out = out[0];
  a.plan.logSum = logSum[0];
  const Index span = tokens > 128 ? 32 : 8;
  eachItem(ceilDivide(tokens, span) * keyHeads, [&](Index item) {
    const Index begin = item / keyHeads * span;
    kernels().attend(a.plan, item % keyHeads, begin, std::min(begin + span, tokens));
  });
  return {out.tensor(), logSum.tensor()};
}

std::vector<Tensor> attendBackward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const Tensor& blocks, int64_t headSize, const Tensor& out,
                                   const Tensor& logSum, const Tensor& grad) {
  CheckedAttention a(query, key, value, blocks, headSize);
  a.plan.out = out.data_ptr<float>();
  a.plan.logSum = logSum.data_ptr<float>();
  const Rows outGrad(grad.contiguous(), a.query.count, a.query.width);
  const Tensor queryGrad = at::zeros(query.sizes(), at::kFloat);
  const Tensor pairGrad =
      at::zeros({2, a.key.count, a.plan.keyHeads, a.plan.heads / a.plan.keyHeads, headSize}, at::kFloat);
  const AttentionGradients gradients{outGrad[0], queryGrad.data_ptr<float>(), pairGrad[0].data_ptr<float>(),
                                     pairGrad[1].data_ptr<float>()};
  eachItem(a.plan.heads, [&](Index head) { kernels().attendBackward(a.plan, gradients, head); });
  const Tensor summed = pairGrad.sum(3).flatten(2);
  return {queryGrad, summed[0], summed[1]};
}

Tensor rmsNorm(const Tensor& x, const Tensor& weight, double epsilon) {
  const Rows in(x), scale(weight.view({1, -1}), 1, in.width), out = newRows(in.count, in.width);
  eachRow(in, [&](Index i) { kernels().rmsNorm(in[i], scale[0], float(epsilon), in.width, out[i]); });
  return out.tensor();
}

Tensor rmsNormBackward(const Tensor& x, const Tensor& weight, const Tensor& grad, double epsilon) {
  const Rows in(x), scale(weight.view({1, -1}), 1, in.width), g(grad, in.count, in.width);
  const Rows out = newRows(in.count, in.width);
  eachRow(in, [&](Index i) { kernels().rmsNormBackward(in[i], scale[0], g[i], float(epsilon), in.width, out[i]); });
  return out.tensor();
}

Tensor swiglu(const Tensor& gateUp) {
  const Rows in(gateUp), out = newRows(in.count, in.width / 2);
  TORCH_CHECK(in.width % 2 == 0, "expected a gate and an up projection of equal width");
  eachRow(in, [&](Index i) { kernels().swiglu(in[i], out.width, out[i]); });
  return out.tensor();
}

Tensor swigluBackward(const Tensor& gateUp, const Tensor& grad) {
  const Rows in(gateUp), g(grad, in.count, in.width / 2), out = newRows(in.count, in.width);
  eachRow(in, [&](Index i) { kernels().swigluBackward(in[i], g[i], g.width, out[i]); });
  return out.tensor();
}

Tensor rotate(const Tensor& x, const Tensor& cos, const Tensor& sin, int64_t heads, double sign) {
  const Rows in(x), c(cos, in.count), s(sin, in.count, c.width), out = newRows(in.count, in.width);
  TORCH_CHECK(heads >= 0 && heads <= in.width / (2 * c.width), "a row has fewer than ", heads, " heads");
  const Index rotated = heads * 2 * c.width;
  eachRow(in, [&](Index i) {
    kernels().rotate(in[i], c[i], s[i], float(sign), heads, c.width, out[i]);
    std::copy(in[i] + rotated, in[i] + in.width, out[i] + rotated);
  });
  return out.tensor();
}

Tensor tokenStats(const Tensor& logits, const Tensor& tokens, double scale) {
  const Rows in(logits), out = newRows(in.count, 3);
  const Tensor ids = checkedTokens(tokens, in);
  const auto* id = ids.data_ptr<int64_t>();
  eachRow(in, [&](Index i) {
    const Softmax s = kernels().softmax(in[i], float(scale), in.width);
    out[i][0] = float(in[i][id[i]] * scale - s.logSum);
    out[i][1] = s.entropy;
    out[i][2] = s.logSum;
  });
  return out.tensor();
}

Tensor tokenStatsBackward(const Tensor& logits, const Tensor& tokens, double scale, const Tensor& stats,
                          const Tensor& grads) {
  const Rows in(logits), s(stats, in.count, 3), g(grads, in.count, 2);
  const Tensor ids = checkedTokens(tokens, in);
  const auto* id = ids.data_ptr<int64_t>();
  eachRow(in, [&](Index i) {
    kernels().softmaxBackward(in[i], float(scale), {s[i][2], s[i][1]}, g[i][0], g[i][1], in.width);
    in[i][id[i]] += float(scale) * g[i][0];
  });
  return in.tensor();
}

Tensor draw(const Tensor& logits, const Tensor& settings) {
  const Rows in(logits), out = newRows(in.count, 3);
  checkMatrix(settings, in.count, 4, at::kDouble);
  const auto setting = settings.accessor<double, 2>();
  eachRow(in, [&](Index i) {
    const float scale = float(setting[i][0]);
    const Softmax s = kernels().softmax(in[i], scale, in.width);
    const double uniform = setting[i][1], topP = setting[i][3];
    const Index topK = Index(setting[i][2]);
    const bool isCut = uniform >= 0 && (topK > 0 || topP < 1);
    const Index token = isCut ? drawLikeliest(probabilitiesOf(in[i], scale, s, in.width), topK, topP, uniform)
                              : kernels().draw(in[i], scale, s, uniform, in.width);
    out[i][0] = float(token);
    out[i][1] = float(double(in[i][token]) * scale - s.logSum);
    out[i][2] = s.entropy;
  });
  return out.tensor();
}

}  // namespace rlvr
