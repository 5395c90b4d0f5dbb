// JavaScript holds tensors as numbers. A handle carries its slot's generation, so a freed one can never
// reach the tensor that took its place.
#pragma once

#include <ATen/core/Tensor.h>

#include <stdexcept>
#include <vector>

namespace rlvr {

class Handles {
 public:
  double add(at::Tensor tensor) {
    if (vacant_.empty()) {
      if (slots_.size() == kSlots) throw std::runtime_error("too many live tensors");
      vacant_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const size_t index = vacant_.back();
    vacant_.pop_back();
    slots_[index].tensor = std::move(tensor);
    return double(slots_[index].generation * kSlots + index);
  }

  const at::Tensor& get(double handle) {
    const Slot* slot = find(handle);
    if (!slot) throw std::runtime_error("this tensor has been freed; return it from its scope() to use it afterwards");
    return slot->tensor;
  }

  // Freeing twice is harmless.
  void free(double handle) {
    Slot* slot = find(handle);
    if (!slot) return;
    slot->tensor.reset();
    slot->generation = (slot->generation + 1) % kGenerations;
    vacant_.push_back(size_t(slot - slots_.data()));
  }

  size_t live() const { return slots_.size() - vacant_.size(); }

 private:
  // Together they fill a double's 53 bits.
  static constexpr uint64_t kSlots = 1 << 21, kGenerations = uint64_t{1} << 32;

  struct Slot {
    at::Tensor tensor;
    uint64_t generation = 0;
  };

  Slot* find(double handle) {
    if (!(handle >= 0 && handle < double(kSlots * kGenerations))) return nullptr;
    const uint64_t index = uint64_t(handle) % kSlots;
    if (index >= slots_.size()) return nullptr;
    Slot& slot = slots_[index];
    return slot.generation == uint64_t(handle) / kSlots && slot.tensor.defined() ? &slot : nullptr;
  }

  std::vector<Slot> slots_;
  std::vector<size_t> vacant_;
};

}  // namespace rlvr
