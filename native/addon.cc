// The bridge between JavaScript and LibTorch: one generic call into the dispatcher, plus the few things that
// are not operators. It knows nothing of models.
#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <napi.h>

#include <cstring>

#include "allocator.h"
#include "fused.h"
#include "handles.h"
#include "threads.h"

namespace rlvr {
namespace {

using Call = Napi::CallbackInfo;
using Napi::Value;

Handles& handles(Napi::Env env) { return *env.GetInstanceData<Handles>(); }

double numberOf(Value value) { return value.As<Napi::Number>().DoubleValue(); }
int64_t integerOf(Value value) { return value.As<Napi::Number>().Int64Value(); }
std::string textOf(Value value) { return value.As<Napi::String>().Utf8Value(); }

Tensor tensorOf(Value value) {
  TORCH_CHECK(value.IsObject(), "expected a tensor");
  return handles(value.Env()).get(numberOf(value.As<Napi::Object>().Get("handle")));
}

c10::IValue toArgument(Value value, const c10::TypePtr& type) {
  switch (type->kind()) {
    case c10::TypeKind::TensorType:
      return tensorOf(value);
    case c10::TypeKind::OptionalType:
      if (value.IsNull() || value.IsUndefined()) return {};
      return toArgument(value, type->containedType(0));
    case c10::TypeKind::IntType:
    case c10::TypeKind::SymIntType:
      return integerOf(value);
    case c10::TypeKind::FloatType:
      return numberOf(value);
    case c10::TypeKind::NumberType:
      // Whole numbers stay integers, so that they do not promote an integer tensor.
      if (double(integerOf(value)) == numberOf(value)) return integerOf(value);
      return numberOf(value);
    case c10::TypeKind::BoolType:
      return value.As<Napi::Boolean>().Value();
    case c10::TypeKind::StringType:
      return textOf(value);
    case c10::TypeKind::DeviceObjType:
      return c10::Device(textOf(value));
    case c10::TypeKind::ListType: {
      const auto items = value.As<Napi::Array>();
      const auto element = type->containedType(0);
      c10::impl::GenericList list(element);
      for (uint32_t i = 0, n = items.Length(); i < n; i++) list.push_back(toArgument(items.Get(i), element));
      return list;
    }
    default:
      TORCH_CHECK(false, "arguments of type ", type->str(), " are not supported");
  }
}

Value toHandle(Napi::Env env, const Tensor& tensor) {
  if (!tensor.defined()) return env.Undefined();
  return Napi::Number::New(env, handles(env).add(tensor));
}

template <class Items, class Convert>
Value toArray(Napi::Env env, const Items& items, const Convert& convert) {
  auto array = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); i++) array.Set(i, convert(items[i]));
  return array;
}

Value toResult(Napi::Env env, const c10::IValue& result) {
  if (!result.isList()) return toHandle(env, result.toTensor());
  return toArray(env, result.toListRef(), [&](const c10::IValue& item) { return toResult(env, item); });
}

// Turns LibTorch's exceptions into JavaScript's, named after the operation.
template <class Body>
Napi::Function wrap(Napi::Env env, const std::string& name, Body body) {
  return Napi::Function::New(env, [name, body](const Call& call) -> Value {
    try {
      if constexpr (std::is_void_v<decltype(body(call))>) {
        body(call);
        return call.Env().Undefined();
      } else {
        return Value::From(call.Env(), body(call));
      }
    } catch (const c10::OutOfMemoryError& error) {
      auto thrown = Napi::Error::New(call.Env(), name + ": " + error.what_without_backtrace());
      thrown.Set("code", "OUT_OF_MEMORY");
      throw thrown;
    } catch (const c10::Error& error) {
      throw Napi::Error::New(call.Env(), name + ": " + error.what_without_backtrace());
    } catch (const std::exception& error) {
      throw Napi::Error::New(call.Env(), name + ": " + error.what());
    }
  });
}

// Arguments are positional, in the schema's order; a missing or undefined one takes its default.
Value findOperator(const Call& lookup) {
  const auto name = textOf(lookup[0]);
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), textOf(lookup[1]).c_str());
  return wrap(lookup.Env(), name, [op](const Call& call) {
    const auto& parameters = op.schema().arguments();
    TORCH_CHECK(call.Length() <= parameters.size(), "takes at most ", parameters.size(), " arguments");
    torch::jit::Stack stack;
    stack.reserve(parameters.size());
    for (size_t i = 0; i < parameters.size(); i++) {
      const auto& fallback = parameters[i].default_value();
      stack.push_back(fallback && call[i].IsUndefined() ? *fallback : toArgument(call[i], parameters[i].type()));
    }
    op.callBoxed(stack);
    if (stack.size() == 1) return toResult(call.Env(), stack[0]);
    return toArray(call.Env(), stack, [&](const c10::IValue& item) { return toResult(call.Env(), item); });
  });
}

// (tensor, byte offset, Uint8Array): copies one way or the other, for a contiguous tensor on the CPU.
void copyBytes(const Call& call, bool intoTensor) {
  const Tensor tensor = tensorOf(call[0]);
  const int64_t offset = integerOf(call[1]);
  TORCH_CHECK(call[2].IsTypedArray(), "expected bytes");
  auto bytes = call[2].As<Napi::Uint8Array>();
  const size_t length = bytes.ByteLength();
  TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous(), "expected a contiguous tensor on the CPU");
  TORCH_CHECK(offset >= 0 && size_t(offset) + length <= tensor.nbytes(), "the bytes do not fit the tensor");
  if (length == 0) return;
  auto* data = static_cast<uint8_t*>(tensor.data_ptr()) + offset;
  std::memcpy(intoTensor ? data : bytes.Data(), intoTensor ? bytes.Data() : data, length);
}

Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  setUpMemory();
  // cuDNN's attention compiles a plan for each shape, and every decode step has a new one.
  at::globalContext().setSDPUseCuDNN(false);
  env.SetInstanceData(new Handles());
  const auto define = [&](const char* name, auto body) { exports.Set(name, wrap(env, name, body)); };
  define("operator", findOperator);
  define("free", [](const Call& call) { handles(call.Env()).free(numberOf(call[0])); });
  define("live", [](const Call& call) { return double(handles(call.Env()).live()); });
  define("shape", [](const Call& call) {
    return toArray(call.Env(), tensorOf(call[0]).sizes().vec(), [](int64_t size) { return double(size); });
  });
  define("dtype", [](const Call& call) { return int(tensorOf(call[0]).scalar_type()); });
  define("device", [](const Call& call) { return tensorOf(call[0]).device().str(); });
  define("write", [](const Call& call) { copyBytes(call, true); });
  define("read", [](const Call& call) { copyBytes(call, false); });
  define("requireGrad", [](const Call& call) { tensorOf(call[0]).requires_grad_(); });
  define("backward", [](const Call& call) { tensorOf(call[0]).backward(tensorOf(call[1])); });
  define("grad", [](const Call& call) { return toHandle(call.Env(), tensorOf(call[0]).grad()); });
  define("clearGrad", [](const Call& call) { tensorOf(call[0]).mutable_grad().reset(); });
  define("setGradMode", [](const Call& call) {
    const bool before = c10::GradMode::is_enabled();
    c10::GradMode::set_enabled(call[0].As<Napi::Boolean>().Value());
    return before;
  });
  define("setThreads", [](const Call& call) {
    at::set_num_threads(int(integerOf(call[0])));
    setKernelThreads(int(integerOf(call[1])));
  });
  define("accelerator", [](const Call&) {
    const auto type = at::getAccelerator();
    return type ? c10::DeviceTypeName(*type, true) : "cpu";
  });
  define("acceleratorCount", [](const Call&) { return int(at::accelerator::deviceCount()); });
  // LibTorch's cache of freed blocks would count as used, so it is given back first.
  define("freeDeviceBytes", [](const Call& call) {
    const auto index = c10::DeviceIndex(integerOf(call[0]));
    at::accelerator::setDeviceIndex(index);
    at::accelerator::emptyCache();
    return double(at::accelerator::getMemoryInfo(index).first);
  });
  define("address", [](const Call& call) {
    const Tensor tensor = tensorOf(call[0]);
    TORCH_CHECK(tensor.is_cpu() && tensor.is_contiguous(), "expected a contiguous tensor on the CPU");
    return Napi::External<void>::New(call.Env(), tensor.data_ptr());
  });
  define("instructionSets", [](const Call& call) {
    return toArray(call.Env(), instructionSets(), [](const std::string& name) { return name; });
  });
  define("useInstructionSet", [](const Call& call) { useInstructionSet(textOf(call[0])); });
  return exports;
}

}  // namespace
}  // namespace rlvr

static Napi::Object initialiseAddon(Napi::Env env, Napi::Object exports) { return rlvr::initialise(env, exports); }

NODE_API_MODULE(rlvr, initialiseAddon)
