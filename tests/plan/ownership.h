#pragma once

#include <string>

#include "compiler/fixed/program.h"
#include "compiler/place/arena.h"

namespace nnc64::testing {

// Runs the program in one flat arena, in the orders that kernels promise, and notes which buffer wrote
// each byte last. Returns the first read that meets another buffer's byte, or nothing. It shares no code with
// the planner.
std::string first_clobbered_read(const fixed::Program& program, const place::Arena& arena,
                                 bool inputs_survive);

}  // namespace nnc64::testing
