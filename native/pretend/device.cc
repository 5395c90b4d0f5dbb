// An accelerator for tests, named "pretend", on which the engine takes the branches that it takes on CUDA. Its memory
// is the host's, starts as NaN and can run out. It refuses mixed devices, and counts the reads that would wait for a
// real card. Operators run as LibTorch's CPU kernels. Loading this addon registers it.
#include "device.h"

#include <ATen/EmptyTensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <napi.h>
#include <torch/library.h>

#include <atomic>
#include <cstring>

namespace pretend {

using at::Tensor;

Tensor onHost(const Tensor& t) {
  if (t.is_cpu()) return t;
  const auto options = t.options().device(at::kCPU);
  return t.numel() == 0 ? at::empty(t.sizes(), options) : at::from_blob(t.data_ptr(), t.sizes(), t.strides(), options);
}

namespace {

constexpr auto kType = c10::DeviceType::PrivateUse1;
const c10::Device kDevice(kType, 0);

std::atomic<int64_t> capacity = int64_t(8) << 30, used = 0, peak = 0, reads = 0;

struct Memory final : c10::DeviceAllocator {
  struct Block {
    void* data;
    int64_t bytes;
  };

  static void release(void* context) {
    auto* block = static_cast<Block*>(context);
    used -= block->bytes;
    c10::free_cpu(block->data);
    delete block;
  }

  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, used + int64_t(bytes) <= capacity, "the pretend device is out of memory");
    peak = std::max<int64_t>(peak, used += bytes);
    void* data = c10::alloc_cpu(bytes);
    if (data) std::memset(data, 0xff, bytes);
    return {data, new Block{data, int64_t(bytes)}, release, kDevice};
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex) override {
    return {std::max<int64_t>(0, capacity - used), capacity};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override { return {}; }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {}
};

Memory* const memory = new Memory();

// One device with one stream, on which all work is done by the time that it returns.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  static c10::Stream stream() { return c10::Stream(c10::Stream::DEFAULT, kDevice); }
  c10::DeviceType type() const override { return kType; }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return kDevice; }
  c10::Device exchangeDevice(c10::Device) const override { return kDevice; }
  void setDevice(c10::Device) const override {}
  void uncheckedSetDevice(c10::Device) const noexcept override {}
  c10::Stream getStream(c10::Device) const override { return stream(); }
  c10::Stream getDefaultStream(c10::Device) const override { return stream(); }
  c10::Stream exchangeStream(c10::Stream) const override { return stream(); }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
};

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
};

const c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);
using MaybeType = std::optional<at::ScalarType>;
using MaybeLayout = std::optional<at::Layout>;
using MaybeDevice = std::optional<at::Device>;

Tensor empty(at::IntArrayRef sizes, MaybeType type, MaybeLayout, MaybeDevice, std::optional<bool>,
             std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, memory, kKeys, c10::dtype_or_default(type), format);
}

Tensor emptyStrided(at::IntArrayRef sizes, at::IntArrayRef strides, MaybeType type, MaybeLayout, MaybeDevice,
                    std::optional<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, memory, kKeys, c10::dtype_or_default(type));
}

Tensor copy(const Tensor& from, const Tensor& to, bool) {
  if (!from.is_cpu() && to.is_cpu()) reads++;
  onHost(to).copy_(onHost(from));
  return to;
}

const Tensor& resize(const Tensor& t, at::IntArrayRef sizes, std::optional<at::MemoryFormat>) {
  if (t.sizes() == sizes) return t;
  t.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  const size_t bytes = (t.storage_offset() + t.numel()) * t.itemsize();
  if (bytes > t.storage().nbytes()) {
    t.storage().set_data_ptr_noswap(memory->allocate(bytes));
    t.storage().set_nbytes(bytes);
  }
  return t;
}

// Applies `change` to a tensor, or to each in a list.
template <class Change>
c10::IValue mapTensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isList()) return value;
  auto list = value.toList().copy();
  for (size_t i = 0; i < list.size(); i++) list.set(i, mapTensors(list.get(i), change));
  return list;
}

// Runs the CPU's kernel on views of the arguments' memory, and moves new results to the device.
void runOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const auto& schema = op.schema();
  const auto given = torch::jit::pop(*stack, schema.arguments().size());
  if (schema.name() == "aten::_local_scalar_dense" || schema.name() == "aten::nonzero") reads++;
  torch::jit::Stack own;
  std::vector<std::pair<Tensor, Tensor>> written;
  for (size_t i = 0; i < given.size(); i++) {
    const auto& parameter = schema.arguments()[i];
    const bool isWritten = parameter.alias_info() && parameter.alias_info()->isWrite();
    const auto toHost = [&](const Tensor& t) {
      TORCH_CHECK(!t.is_cpu() || t.dim() == 0, "mixed devices in ", schema.name());
      // A kernel may resize its `out`, which a view of other memory would refuse.
      const Tensor host = parameter.is_out() ? onHost(t).clone() : onHost(t);
      if (isWritten) written.emplace_back(t, host);
      return host;
    };
    own.push_back(given[i].isDevice() ? c10::IValue(c10::Device(at::kCPU)) : mapTensors(given[i], toHost));
  }
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &own);
  for (const auto& [t, host] : written) {
    if (host.data_ptr() != t.data_ptr()) copy(host, resize(t, host.sizes(), {}), false);
  }
  const auto toDevice = [&](const Tensor& result) {
    for (const auto& [t, host] : written) {
      if (result.is_same(host)) return t;
    }
    return copy(result, empty(result.sizes(), result.scalar_type(), {}, {}, {}, {}), false);
  };
  for (const auto& result : own) stack->push_back(mapTensors(result, toDevice));
}

Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  [[maybe_unused]] static const bool registered = [] {
    c10::register_privateuse1_backend("pretend");
    c10::SetAllocator(kType, memory);
    at::RegisterPrivateUse1HooksInterface(new Hooks());
    return true;
  }();
  const auto define = [&](const char* name, auto body) { exports.Set(name, Napi::Function::New(env, body)); };
  using Call = Napi::CallbackInfo;
  define("setCapacity", [](const Call& call) { capacity = call[0].As<Napi::Number>().Int64Value(); });
  define("usedBytes", [](const Call& call) { return Napi::Value::From(call.Env(), double(used)); });
  // These two count from when they were last called.
  define("takePeakBytes", [](const Call& call) { return Napi::Value::From(call.Env(), double(peak.exchange(used))); });
  define("takeReads", [](const Call& call) { return Napi::Value::From(call.Env(), double(reads.exchange(0))); });
  return exports;
}

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", emptyStrided);
  library.impl("_copy_from", copy);
  library.impl("resize_", resize);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) { library.fallback(torch::CppFunction::makeFromBoxedFunction<&runOnHost>()); }

}  // namespace pretend

static Napi::Object initialisePretend(Napi::Env env, Napi::Object exports) { return pretend::initialise(env, exports); }

NODE_API_MODULE(pretend, initialisePretend)
