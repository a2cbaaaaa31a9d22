#pragma once

// Float arithmetic rounds in ways that no short formula follows. So the 6502 works out a close estimate, and
// the compiler, which tries every argument that can matter, lists the few for which that estimate is wrong.

#include <map>

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// What to add to the estimate, for each argument that needs it.
using Corrections = std::map<int64_t, int64_t>;

// Stores estimate + corrections[argument] at each index of `loops`.
void map_corrected(Lowering& lowering, const Shape& loops, const Access& output, const Value& estimate,
                   const Value& argument, const Corrections& corrections);

}  // namespace nnc64::lower
