#include "compiler/reference/arithmetic.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <cmath>

#include "compiler/graph/edges.h"
#include "compiler/graph/sigmoid_table.h"

namespace nnc64::reference {
namespace {

using graph::sigmoid_table;

// The table at position / 2^fraction_bits, times 2^fraction_bits; `limit` past its end.
int32_t interpolate(int32_t position, int fraction_bits, int32_t limit) {
  const size_t entry = position >> fraction_bits;
  if (entry + 1 >= sigmoid_table.size()) return limit;
  const int32_t fraction = position % (1 << fraction_bits);
  return (sigmoid_table[entry] << fraction_bits) +
         fraction * (sigmoid_table[entry + 1] - sigmoid_table[entry]);
}

}  // namespace

Multiplier Multiplier::of(double factor) {
  int shift = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(factor, &shift), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++shift;
  }
  return shift < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(mantissa), shift};
}

int32_t Multiplier::times(int64_t value) const {
  const auto shifted = static_cast<int32_t>(value << std::max(shift, 0));
  return gemmlowp::RoundingDivideByPOT(gemmlowp::SaturatingRoundingDoublingHighMul(shifted, mantissa),
                                       std::max(-shift, 0));
}

int32_t Multiplier::times_wide(int64_t value) const {
  const int64_t short_mantissa = std::min<int64_t>(shift_half_up(mantissa, 16), INT16_MAX);
  return static_cast<int32_t>(shift_half_up(value * short_mantissa, 15 - shift));
}

Finish::Finish(const graph::Tensor& output, graph::Activation activation)
    : zero_point_(output.zero_point()), low_(lowest(output.type)), high_(highest(output.type)) {
  using enum graph::Activation;
  const auto quantized = [&](float real) {
    return graph::quantize(real, output.scale(), zero_point_, output.type);
  };
  if (activation != none) low_ = quantized(activation == relu_n1_to_1 ? -1 : 0);
  if (activation == relu6) high_ = quantized(6);
  if (activation == relu_n1_to_1) high_ = quantized(1);
}

int64_t Finish::operator()(int64_t scaled) const { return clamp(static_cast<int32_t>(scaled + zero_point_)); }

int64_t Finish::clamp(int64_t value) const { return std::clamp(value, low_, high_); }

Multiplier inverse_square_root(int32_t value) {
  if (value <= 1) return {INT32_MAX, 0};

  // Powers of 4 bring the value into [2^27, 2^29), and move the root by powers of 2.
  int shift = -11;
  for (; value >= 1 << 29; value /= 4) --shift;
  for (; value < 1 << 27; value *= 4) ++shift;

  // Five Newton steps from 1: root = 1.5 root - value root^3 / 2.
  using Q3 = gemmlowp::FixedPoint<int32_t, 3>;
  const Q3 half_value = gemmlowp::SaturatingRoundingMultiplyByPOT<-1>(Q3::FromRaw(value / 2));
  const Q3 three_halves = Q3::FromRaw(3 << 27);
  Q3 root = Q3::One();
  for (int step = 0; step < 5; ++step) {
    root = gemmlowp::Rescale<3>(three_halves * root - half_value * gemmlowp::Rescale<3>(root * root * root));
  }
  const int32_t mantissa = (root * gemmlowp::FixedPoint<int32_t, 0>::FromDouble(std::sqrt(0.5))).raw();
  return {mantissa << std::max(shift, 0), std::min(shift, 0)};
}

int16_t logistic16(int32_t scaled) {
  const int32_t upper_half = interpolate(std::abs(scaled), 9, INT16_MAX << 10);
  return static_cast<int16_t>(shift_half_up(scaled >= 0 ? upper_half : (1 << 25) - 1 - upper_half, 10));
}

int16_t tanh16(int32_t scaled) {
  // tanh(x) = 2 logistic(2 x) - 1
  const int32_t magnitude = interpolate(std::abs(scaled), 8, UINT16_MAX << 8) - (1 << 23);
  return static_cast<int16_t>(shift_half_up(scaled >= 0 ? magnitude : -magnitude - 1, 8));
}

}  // namespace nnc64::reference
