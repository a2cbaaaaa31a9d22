#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Applies the rewrites that pay with any memory.
// Exact: each leaves the program's outputs and state as they were.
void simplify(fixed::Program& program);

}  // namespace nnc64::transform
