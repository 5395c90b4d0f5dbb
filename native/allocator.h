// How the process gets and keeps the memory of CPU tensors.
#pragma once

#include <c10/core/CPUAllocator.h>

#include <cstdint>
#include <cstdlib>

#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace rlvr {

// glibc's posix_memalign can't use a freed block again for a request of the same size, so a pass that frees and
// asks for the same shapes in every layer leaves its heap full of holes. malloc can.
struct AlignedMalloc final : c10::Allocator {
  static constexpr uintptr_t kAlignment = 64;

  static void release(void* data) {
    if (data) std::free(static_cast<void**>(data)[-1]);
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, release, c10::DeviceType::CPU};
    void* block = bytes <= PTRDIFF_MAX ? std::malloc(bytes + kAlignment) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, block, "out of memory, asking for ", bytes, " bytes");
    auto** data = reinterpret_cast<void**>((reinterpret_cast<uintptr_t>(block) + kAlignment) & -kAlignment);
    data[-1] = block;
    return {data, data, release, c10::DeviceType::CPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

inline void setUpMemory() {
#if defined(__GLIBC__)
  static auto* allocator = new AlignedMalloc();
  c10::SetCPUAllocator(allocator, 1);
  // By default glibc hands activations back to the system after every pass, and each page then faults again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_TOP_PAD, 64 << 20);
#endif
}

}  // namespace rlvr
