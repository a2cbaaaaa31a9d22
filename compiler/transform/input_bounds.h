#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Follows the clamps of earlier steps to the inputs of each Dot and Depthwise.
// Leaves: their `input_bounds`.
// Exact:  a buffer's bounds cover all that any step stores in it. State and the model's inputs have none.
void bound_inputs(fixed::Program& program);

}  // namespace nnc64::transform
