#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// A dense layer on looked-up rows of a constant table, such as an embedding, has only as many results as the
// table has rows. They are worked out here, unless that makes the model grow by more than `spare_bytes`.
// Leaves: a Copy from a table of the layer's outputs.
// Exact:  the table is what the Dot gives for each row that the index can reach.
void fold_lookups(fixed::Program& program, int spare_bytes);

}  // namespace nnc64::transform
