#pragma once

#include "compiler/kernels/c/c_function.h"

namespace nnc64::kernels::c {

// Writes the map's loops into `function`. Returns a rough count of their cycles.
int64_t write_map(Function& function, const fixed::Program& program, const fixed::Map& map);

}  // namespace nnc64::kernels::c
