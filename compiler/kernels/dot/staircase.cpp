#include "compiler/kernels/dot/staircase.h"

#include <algorithm>

#include "compiler/fixed/arithmetic.h"

namespace nnc64::kernels::dot {
namespace {

using Wide = __int128;

// In 256ths of an output, the short multiply lies strictly within these of v * multiplier. Each of the two
// high bytes errs by less than 1 either way, and the first add brings a carry of 1. The lowest partial
// product and the rest of the mantissa each lose less than 1, and a right shift less than 2.
constexpr int most_above = 3;
constexpr int most_below = 3;
constexpr int most_lost_by_right_shift = 2;

Wide floor_divide(Wide a, Wide b) { return a / b - (a % b < 0 ? 1 : 0); }

}  // namespace

std::vector<int64_t> find_steps(fixed::Multiplier multiplier, Clamp clamp) {
  const int64_t limit = INT32_MAX >> std::max(multiplier.shift, 0);
  std::vector<int64_t> steps;
  int64_t low = -limit;
  for (int output = clamp.low + 1; output <= clamp.high; ++output) {
    for (int64_t high = limit + 1; low < high;) {
      const int64_t middle = (low + high) >> 1;
      if (fixed::requantize(static_cast<int32_t>(middle), multiplier) >= output - clamp.zero_point) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    steps.push_back(low);
  }
  return steps;
}

std::optional<ShortMultiply> prove_short_multiply(fixed::Multiplier multiplier,
                                                  const std::vector<int64_t>& steps) {
  if (multiplier.shift >= 0 || steps.empty()) return std::nullopt;
  // v * mantissa / unit is the true result, in 256ths of an output.
  const Wide unit = Wide{1} << (23 - multiplier.shift);
  const auto level = [](size_t step) { return Wide{256} * static_cast<int>(step + 1); };

  // Just below a step, the result must not reach that step.
  int64_t origin = INT64_MIN;
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto largest_v = static_cast<int64_t>((level(step) - most_above) * unit / multiplier.mantissa);
    origin = std::max(origin, steps[step] - 1 - largest_v);
  }
  if (origin >= steps.front()) return std::nullopt;

  // On a step, it may fall short, but only into the fractions that are not trusted.
  const int below = most_below + (normalising_shift(multiplier) < 0 ? most_lost_by_right_shift : 0);
  Wide shortfall = 1;
  for (size_t step = 0; step < steps.size(); ++step) {
    const Wide least_result =
        floor_divide(Wide{steps[step] - origin} * multiplier.mantissa, unit) - below + 1;
    shortfall = std::max(shortfall, level(step) - least_result);
  }
  return ShortMultiply{origin, static_cast<int>(std::max<Wide>(256 - shortfall, 0))};
}

}  // namespace nnc64::kernels::dot
