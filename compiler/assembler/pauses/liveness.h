#pragma once

// The registers that the code after a point may read before it writes them, and a check must therefore keep.

#include <map>
#include <set>

#include "compiler/assembler/timing.h"

namespace nnc64::assembler {

enum Register : uint8_t { accumulator = 1, sign_and_zero = 2, carry = 4, overflow = 8 };

bool is_in_runtime(const Flow& flow, Point point);

// For each instruction that leaves a subroutine, the calls to which it may return.
using Returns = std::map<Point, std::set<Point>>;
// Without the root's own calls, across which it keeps nothing, and without the runtime library's returns: its
// checks must not depend on who calls it.
Returns returns_below(Flow& flow, Timer& timer, Point root);

// Whether any of the `Register` bits may be read. It looks only a short way ahead.
bool may_be_read(Flow& flow, Point point, int registers, const Returns& returns = {});

}  // namespace nnc64::assembler
