#pragma once

// What the code after a point may read before it writes it, and a check must therefore keep.

#include <bitset>
#include <set>

#include "compiler/assembler/timing.h"

namespace nnc64::assembler {

enum Register : uint8_t { accumulator = 1, sign_and_zero = 2, carry = 4, overflow = 8 };

// Whether any of the `Register` bits may be read. It looks only a short way ahead.
bool may_be_read(Flow& flow, Point point, int registers);

using ZeroPageBytes = std::bitset<page_bytes>;

// Those of the step's `own` bytes that may be in use at one of `points`, while the step at `entry` runs. No
// pointer may point into the zero page.
ZeroPageBytes live_zero_page(Flow& flow, Timer& timer, Point entry, const std::set<Point>& points,
                             const ZeroPageBytes& own);

}  // namespace nnc64::assembler
