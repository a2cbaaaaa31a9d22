#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Where a map makes each input of a sparse dense layer coarse, that layer takes the map in. Its kernels copy
// every input anyway, and a table costs them 2 cycles more.
// Leaves: a Dot with an `input_table`.
// Exact:  the table is what the map gives for each of the 256 bytes.
void fuse_input_tables(fixed::Program& program);

}  // namespace nnc64::transform
