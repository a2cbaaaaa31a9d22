#include "compiler/reference/arithmetic.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "compiler/graph/edges.h"

namespace nnc64::reference {
namespace {

// TFLM's figures for 65536 * logistic(i / 24). They were tuned for interpolation, so no formula gives them.
constexpr std::array<int32_t, 256> logistic_table = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064,
    42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464,
    50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503,
    56823, 57133, 57433, 57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370,
    60565, 60753, 60935, 61110, 61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666,
    62778, 62886, 62990, 63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968,
    64030, 64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687,
    64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079,
    65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234, 65246, 65258, 65269, 65280, 65291,
    65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367, 65374, 65381, 65387, 65393, 65399, 65404,
    65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465,
    65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498,
    65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524, 65525, 65525,
    65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530, 65530,
    65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534,
    65535};

// The table at position / 2^fraction_bits, times 2^fraction_bits; `limit` past its end.
int32_t interpolate(int32_t position, int fraction_bits, int32_t limit) {
  const size_t entry = position >> fraction_bits;
  if (entry + 1 >= logistic_table.size()) return limit;
  const int32_t fraction = position % (1 << fraction_bits);
  return (logistic_table[entry] << fraction_bits) +
         fraction * (logistic_table[entry + 1] - logistic_table[entry]);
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
