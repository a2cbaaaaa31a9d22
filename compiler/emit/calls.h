#pragma once

// The calls that NAME_invoke() makes. They follow the layers and not the steps, so that the C is the same
// however a layer's work has been split.

#include <string>
#include <vector>

#include "compiler/plan/plan.h"

namespace nnc64::emit {

// A C kernel, or a run of assembly steps within one layer and one repeat.
struct Call {
  std::string name;  // C knows it as NAME_name
  int first = 0;
  int last = 0;
};

std::vector<Call> calls_of(const plan::Plan& plan);

}  // namespace nnc64::emit
