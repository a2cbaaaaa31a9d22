#pragma once

// A requantization is a staircase: as the sum rises, the output climbs from its low clamp to its high one.
// A cheaper function is exact if it agrees on both sides of every step.

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/kernels/dot/channels.h"

namespace nnc64::kernels::dot {

// Element k is the lowest biased sum whose output is above low + k. Steps that no int32 reaches lie just
// outside that range.
std::vector<int64_t> find_steps(fixed::Multiplier multiplier, Clamp clamp);

// The short multiply takes v = biased sum - origin, shifts it to 16 bits, and multiplies by 1 and the next
// 16 bits of the mantissa, with two of the partial products cut to their high bytes. Its result is the
// output above the low clamp, with 8 bits of fraction.
struct ShortMultiply {
  int64_t origin = 0;  // every sum up to it gives the low clamp
  // A result whose fraction is below this is exact; the rest are too near a step to tell.
  int fraction_limit = 0;
};

// How far v is shifted left.
constexpr int normalising_shift(fixed::Multiplier multiplier) { return multiplier.shift + 7; }

// Nothing, if the short multiply could overshoot the high clamp.
std::optional<ShortMultiply> prove_short_multiply(fixed::Multiplier multiplier,
                                                  const std::vector<int64_t>& steps);

}  // namespace nnc64::kernels::dot
