#pragma once

#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// The steps during which a buffer's bytes matter. Step -1 is the time before an inference, and the one
// past the last is the time after it.
struct Lifetime {
  int first = 0;
  int last = -2;
  bool starts_with_write = false;  // nothing in it matters until step `first` stores
  bool ends_with_read = false;     // nothing in it matters once step `last` has read it

  [[nodiscard]] bool is_used() const { return first <= last; }
};

// Constants and unused buffers get no lifetime. State lives throughout.
std::vector<Lifetime> lifetimes_of(const Program& program, bool keep_inputs);

// For each step, the buffers that are alive in it.
std::vector<std::vector<int>> live_buffers(const Program& program, const std::vector<Lifetime>& lifetimes);

// For each buffer, whether it holds an input or output of the model.
std::vector<bool> edge_buffers(const Program& program);

}  // namespace nnc64::fixed
