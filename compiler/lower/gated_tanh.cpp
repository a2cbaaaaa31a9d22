#include "compiler/lower/gated_tanh.h"

#include <algorithm>
#include <cmath>

#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

// factor * logistic_16(x) as a straight line for each high byte of x. It falls short by at most `error`.
struct CoarseSigmoid {
  CoarseSigmoid(Lowering& lowering, double factor, int slope_bits) : step_bits(slope_bits) {
    static const Numbers exact = [&] {
      Numbers all;
      for (int x = INT16_MIN; x <= INT16_MAX; ++x)
        all.push_back(logistic_16(lowering, SigmoidArgument::of(x)).constant());
      return all;
    }();
    for (int first = 0; first < std::ssize(exact); first += 256) {
      const auto wanted = [&](int along) { return factor * static_cast<double>(exact[first + along]); };
      const int64_t slope =
          std::min<int64_t>(std::llround(std::ldexp((wanted(255) - wanted(0)) / 255, 8 - step_bits)), 255);
      std::vector<double> rests;
      rests.reserve(256);
      for (int along = 0; along < 256; ++along)
        rests.push_back(wanted(along) - static_cast<double>(rise(slope, along).constant()));
      const auto [least, most] = std::ranges::minmax(rests);
      slopes.push_back(slope);
      starts.push_back(static_cast<int64_t>(std::floor(least)));
      error = std::max(error, most - std::floor(least));
    }
  }

  [[nodiscard]] Value rise(const Value& slope, const Value& along) const {
    return (slope * along >> 8) << step_bits;
  }

  [[nodiscard]] Value at(Lowering& lowering, const Value& x) const {
    const Value biased = x - INT16_MIN;
    const Value risen = rise(lowering.look_up("gate slopes", slopes, biased >> 8), biased & 255);
    return within(lowering.look_up_bytes("gate", starts, biased >> 8) + risen, 0, UINT16_MAX);
  }

  int step_bits;
  Numbers starts;
  Numbers slopes;
  double error = 0;
};

}  // namespace

// With s = 2^23 * multiplier * sigmoid and t = 2 |tanh|, the result's magnitude is (s t / 65536 + 128) / 256,
// rounded down, but for a nudge of under 2^-14 that TFLM's first rounding adds to the numerator.
Value gated_tanh(Lowering& lowering, const Value& gate, const SigmoidArgument& cell, Multiplier multiplier,
                 const Tensor& output) {
  const Value tanh = tanh_magnitude(lowering, cell);
  const Value product =
      logistic_16(lowering, SigmoidArgument::of(gate)) * if_negative(cell.sign, -tanh, tanh);
  Value exact = to_output(requantize(product, multiplier), output);
  const double factor = std::ldexp(multiplier.mantissa, multiplier.shift - 8);
  if (factor > 1.99) return exact;

  // The steepest line rises by 512 * factor, and a slope has one byte.
  const CoarseSigmoid coarse(lowering, factor, std::max(0, std::ilogb(factor * 3.9)));
  if (std::ranges::min(coarse.starts) < 0) return exact;
  const Value s = coarse.at(lowering, gate);
  const Value t = tanh << 1;
  const Value estimate = ((s >> 8) * t >> 8) + ((s & 255) * (t >> 8) >> 8) + 128;
  // Each shift loses less than 1, and so does leaving out the low bytes' product.
  const int error = static_cast<int>(std::ceil(coarse.error + 3.001));
  const Value magnitude = within(estimate, 0, UINT16_MAX) >> 8;
  const int zero = output.zero_point();
  const Value likely = if_negative(cell.sign, zero - minimum(magnitude, zero - INT8_MIN),
                                   zero + minimum(magnitude, INT8_MAX - zero));
  return if_negative((estimate & 255) + error - 257, likely, exact, error);
}

}  // namespace nnc64::lower
