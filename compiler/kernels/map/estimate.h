#pragma once

// Requantization by a known multiplier, cut down to the digits that nearly always decide it.
//
// Both of TFLM's roundings fold into one: the result is floor((x * factor + nudge) / 256^fraction_bytes),
// where the nudge depends only on the sign of x. An estimate works out the result and one guard byte below
// it, and drops the rest. It is arranged to fall short by less than `error` units of the guard byte, so it
// is exact unless the guard byte is within that of overflowing. Those few cases take the long way.

#include <algorithm>

#include "compiler/fixed/program.h"

namespace nnc64::kernels::map {

struct Estimate {
  using Wide = __int128;

  explicit Estimate(fixed::Multiplier multiplier)
      : fraction_bytes(std::max(1, (31 - multiplier.shift + 7) / 8)),
        factor(Wide{multiplier.mantissa} << (8 * fraction_bytes - 31 + multiplier.shift)),
        half(Wide{1} << (8 * fraction_bytes - 1)),
        second_rounding(multiplier.shift < 0 ? half >> -multiplier.shift : 0) {}

  [[nodiscard]] Wide nudge(bool negative) const {
    return negative ? half - second_rounding : half + second_rounding;
  }
  // In whole units of the guard byte, rounded down.
  [[nodiscard]] int64_t in_guard_units(Wide value) const {
    return static_cast<int64_t>(value >> (8 * (fraction_bytes - 1)));
  }
  // If so, one more unit of error covers the difference between the two nudges.
  [[nodiscard]] bool may_ignore_sign() const { return in_guard_units(2 * second_rounding) == 0; }
  // The lowest guard byte that leaves the result in doubt; 256 if none does.
  static int first_doubtful(int error) { return 257 - error; }

  int fraction_bytes;
  Wide factor;
  Wide half;
  Wide second_rounding;
};

}  // namespace nnc64::kernels::map
