#pragma once

// Where a program's variable buffers lie, and what they leave free at each step.

#include <vector>

#include "compiler/place/arena.h"
#include "compiler/place/machine.h"

namespace nnc64::place {

struct TensorRules {
  bool keeps_inputs = false;
  bool has_fixed_address = false;  // then the inputs and outputs must lie low
  bool splits_steps = false;       // a Dot with many weights must be free to run in groups of channels
  bool has_c_kernels = false;
  bool is_for_size = false;
  std::vector<int> workspaces;  // if given, the bytes to keep free for each step at the start of the arena

  auto operator<=>(const TensorRules&) const = default;  // NOLINT(modernize-use-nullptr)
};

class Tensors {
 public:
  Tensors(const fixed::Program& program, const TensorRules& rules);

  Arena ram;
  Arena reu;

  // The workspace ends in the arena's first bytes, as far as they are free. This is the rest of it.
  [[nodiscard]] int workspace_below(int step, int workspace_bytes) const;

  // The stretches of `data` that are free during a step, from page to page, if the arena starts `below`
  // bytes into it.
  [[nodiscard]] std::vector<Span> gaps(int step, Span data, int below, int workspace_bytes) const;

 private:
  std::vector<std::vector<Span>> live_;  // for each step, in the arena
};

}  // namespace nnc64::place
