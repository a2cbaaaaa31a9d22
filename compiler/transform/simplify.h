#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Applies the rewrites that pay with any memory. For size, none of them spends bytes on speed.
// Exact: each leaves the program's outputs and state as they were.
void simplify(fixed::Program& program, bool is_for_size = false);

}  // namespace nnc64::transform
