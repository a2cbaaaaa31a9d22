#pragma once

// A Dot takes variable weights with 128 added, so attention converts its whole cache in every inference. This
// keeps such a cache in the converted form, and converts only what is stored into it.
// Needs:  a state buffer that only Copies write, before its one reader: a map that adds 128 to each byte.
// Exact:  nothing else reads the buffer, and it does not change while the map's result would be read.

#include "compiler/fixed/program.h"

namespace nnc64::transform {

void store_biased(fixed::Program& program);

}  // namespace nnc64::transform
