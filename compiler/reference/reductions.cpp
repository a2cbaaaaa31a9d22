// Operators that work along whole axes.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "compiler/graph/constants.h"
#include "compiler/reference/arithmetic.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

using Row = std::span<const int64_t>;
using OutputRow = std::span<int64_t>;

// Calls visit(input row, output row) along the last axis.
template <typename Visit>
void for_each_row(Call& call, Visit visit) {
  const Row input = call.inputs[0].values;
  const OutputRow output = call.outputs[0].values;
  const size_t length = call.inputs[0].shape().back();
  for (size_t at = 0; at < input.size(); at += length)
    visit(input.subspan(at, length), output.subspan(at, length));
}

// Folds the input's elements into `initial` along the axes that the second operand names.
template <typename Combine>
void accumulate(Call& call, int64_t initial, Combine combine) {
  const Array& input = call.inputs[0];
  Tensor kept{.shape = input.shape()};
  for (const int64_t axis : call.inputs[1].values) kept.shape[axis < 0 ? axis + kept.rank() : axis] = 1;
  const Array layout{&kept};
  std::vector<int64_t>& results = call.outputs[0].values;
  std::ranges::fill(results, initial);
  for_each_index(input.shape(), [&](const Index& index) {
    int64_t& result = results[layout.offset(index)];
    result = combine(result, input.at(index));
  });
}

void mean_or_sum(Call& call) {
  const Array& input = call.inputs[0];
  Array& output = call.outputs[0];
  accumulate(call, 0, [&](int64_t sum, int64_t x) { return sum + x - input.zero_point(); });
  Multiplier multiplier = Multiplier::of(double{input.scale()} / output.scale());
  if (call.op.opcode == Opcode::mean) {
    // The division goes into the multiplier.
    const int count = input.size() / output.size();
    const int shift = std::min(std::ilogb(count), 31 + multiplier.shift);
    multiplier = {static_cast<int32_t>((int64_t{multiplier.mantissa} << shift) / count),
                  multiplier.shift - shift};
  }
  const Finish finish(*output.tensor);
  for (int64_t& value : output.values) value = finish(multiplier.times(value));
}

void softmax8(Call& call) {
  using Q0 = gemmlowp::FixedPoint<int32_t, 0>;
  using Q5 = gemmlowp::FixedPoint<int32_t, 5>;
  constexpr int sum_integer_bits = 12;
  const Array& output = call.outputs[0];
  const double factor = std::ldexp(double{call.options.beta} * call.inputs[0].scale(), Q5::kFractionalBits);
  const Multiplier to_q5 = Multiplier::of(std::min<double>(factor, INT32_MAX));
  const int64_t radius = int64_t{31} << Q5::kFractionalBits >> to_q5.shift;
  const auto exponential = [&](int64_t difference) {
    return difference < -radius ? Q0::Zero()
                                : gemmlowp::exp_on_negative_values(Q5::FromRaw(to_q5.times(difference)));
  };
  for_each_row(call, [&](Row row, OutputRow results) {
    const int64_t largest = std::ranges::max(row);
    uint32_t sum = 0;
    for (const int64_t x : row) sum += gemmlowp::Rescale<sum_integer_bits>(exponential(x - largest)).raw();
    // sum = (1 + fraction) * 2^(12 - headroom)
    const int headroom = std::countl_zero(sum);
    const Q0 fraction = Q0::FromRaw(static_cast<int32_t>((sum << headroom) & INT32_MAX));
    const Q0 reciprocal = gemmlowp::one_over_one_plus_x_for_x_in_0_1(fraction);
    const int shift = sum_integer_bits - headroom + 31 - 8 * size_of(output.type());
    std::ranges::transform(row, results.begin(), [&](int64_t x) {
      const int64_t share = shift_half_up((reciprocal * exponential(x - largest)).raw(), shift);
      return output.saturate(share + lowest(output.type()));
    });
  });
}

// A function from int16 to 32768 * f, as 512 straight pieces. Each is moved to halve its error midway.
class Curve {
 public:
  Curve(float span, int input_zero_point, float (*function)(float)) {
    const float input_scale = span / 65535;
    const float output_scale = 2.0F / 65535;
    const float first = input_scale * static_cast<float>(INT16_MIN - input_zero_point);
    const float last = input_scale * static_cast<float>(INT16_MAX - input_zero_point);
    const float step = (last - first) / pieces;
    const float gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
    const auto scaled = [&](float x) { return function(x) * gain; };
    const auto start = [&](int piece) { return first + static_cast<float>(piece) * step; };
    const auto saturate = [](float x) {
      return static_cast<int>(std::clamp<float>(x, INT16_MIN, INT16_MAX));
    };
    for (int piece = 0; piece < pieces; ++piece) {
      const float point = std::round(scaled(start(piece)));
      const float midway = std::round((scaled(start(piece + 1)) + point) / 2);
      const float error = midway - std::round(scaled(start(piece) + step / 2));
      points_[piece] = saturate(point - std::round(error / 2));
    }
    points_[pieces] = saturate(std::round(scaled(last)));
  }

  int64_t operator()(int64_t x) const {
    const int64_t position = std::clamp<int64_t>(x, INT16_MIN, INT16_MAX) - INT16_MIN;
    const int64_t piece = position / 128;
    return points_[piece] + shift_half_up((points_[piece + 1] - points_[piece]) * (position % 128), 7);
  }

 private:
  static constexpr int pieces = 512;
  std::array<int, pieces + 1> points_{};
};

void softmax16(Call& call) {
  static const Curve exponential(10, INT16_MAX, [](float x) { return std::exp(x); });  // on [-10, 0]
  static const Curve reciprocal(1, INT16_MIN, [](float x) { return 1 / (1 + x); });    // on [0, 1]
  const Multiplier rescale =
      Multiplier::of(double{call.inputs[0].scale()} * call.options.beta / (10.0 / 65535));
  for_each_row(call, [&](Row row, OutputRow results) {
    const int64_t largest = std::ranges::max(row);
    std::ranges::transform(row, results.begin(), [&](int64_t x) {
      return exponential(static_cast<int32_t>(int64_t{rescale.times(x - largest)} + INT16_MAX));
    });
    const int64_t sum = std::accumulate(results.begin(), results.end(), int64_t{0});
    const int headroom = std::countl_zero(static_cast<uint32_t>(sum));
    const int64_t factor = reciprocal(shift_half_up(sum << (headroom - 1), 14) - 65536 + INT16_MIN);
    for (int64_t& result : results) {
      result = std::min<int64_t>(shift_half_up(result * factor, 31 - headroom), INT16_MAX);
    }
  });
}

// TFLM's logarithm of a sum with 12 integer bits. It brings the sum to between 2^-1/2 and 1 by a power of the
// root of two, and takes a rational function of what is left.
gemmlowp::FixedPoint<int32_t, 5> logarithm(int32_t sum) {
  using Q0 = gemmlowp::FixedPoint<int32_t, 0>;
  using Q6 = gemmlowp::FixedPoint<int32_t, 6>;
  namespace constant = graph::logarithm;
  const auto headroom = [](Q0 x) { return std::countl_zero(static_cast<uint32_t>(x.raw())) - 1; };
  const auto raised = [](Q0 x, int bits) {
    return Q0::FromRaw(static_cast<int32_t>(std::min<int64_t>(int64_t{x.raw()} << bits, INT32_MAX)));
  };
  const Q0 x = Q0::FromRaw(sum);
  const Q0 root_half = Q0::FromRaw(constant::root_half);
  const Q0 middle = Q0::FromRaw(constant::fourth_root_half);
  const int odd_headroom = headroom(x * root_half);
  const Q0 r = Q0::FromRaw(
      std::min(raised(raised(x, headroom(x)) * root_half, 1).raw(), raised(x, odd_headroom).raw()));
  const int quarters = std::max(4 * (11 - headroom(x)) + 1, 4 * (12 - odd_headroom) - 1);

  const Q0 p = gemmlowp::RoundingHalfSum(r, middle);
  const Q0 q = (r - middle) + (r - middle);
  const Q0 numerator = q * r + q * (q * q) * Q0::FromRaw(constant::numerator_cubic);
  const Q0 denominator_less_one = p * (Q0::FromRaw(constant::denominator_base) + q +
                                       Q0::FromRaw(constant::denominator_square) * (q * q)) +
                                  Q0::FromRaw(constant::denominator_linear) * q;
  return gemmlowp::Rescale<5>(Q6::FromRaw(quarters << 23) * Q0::FromRaw(constant::of_two) +
                              gemmlowp::Rescale<6>(numerator) *
                                  gemmlowp::one_over_one_plus_x_for_x_in_0_1(denominator_less_one));
}

void log_softmax8(Call& call) {
  using Q5 = gemmlowp::FixedPoint<int32_t, 5>;
  const Multiplier to_q5 = Multiplier::of(std::ldexp(double{call.inputs[0].scale()}, Q5::kFractionalBits));
  const Multiplier from_q5 = Multiplier::of(std::ldexp(1.0 / to_q5.mantissa, 31 - to_q5.shift));
  const int64_t radius = int64_t{31} << Q5::kFractionalBits >> to_q5.shift;
  for_each_row(call, [&](Row row, OutputRow results) {
    const int64_t largest = std::ranges::max(row);
    int32_t sum = 0;
    for (const int64_t x : row) {
      if (x - largest >= -radius)
        sum += gemmlowp::Rescale<12>(gemmlowp::exp_on_negative_values(Q5::FromRaw(to_q5.times(x - largest))))
                   .raw();
    }
    const int64_t log_sum = logarithm(sum).raw();
    const int64_t too_low = std::max<int64_t>(-radius - 1, from_q5.times(log_sum + INT32_MIN));
    std::ranges::transform(row, results.begin(), [&](int64_t x) -> int64_t {
      if (x - largest <= too_low) return INT8_MIN;
      const auto result = static_cast<int32_t>(to_q5.times(x - largest) - log_sum);
      return call.outputs[0].saturate(gemmlowp::RoundingDivideByPOT(result, 22) + INT8_MAX);
    });
  });
}

void log_softmax_of_floats(Call& call) {
  const auto real = [](int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); };
  for_each_row(call, [&](Row row, OutputRow results) {
    const float largest = real(std::ranges::max(row, {}, real));
    float sum = 0;
    for (const int64_t x : row) sum += std::exp(real(x) - largest);
    std::ranges::transform(row, results.begin(), [&](int64_t x) {
      return std::bit_cast<int32_t>(real(x) - largest - std::log(sum));
    });
  });
}

}  // namespace

void reduce(Call& call) {
  if (call.op.opcode == Opcode::reduce_max) {
    accumulate(call, INT64_MIN, [](int64_t a, int64_t b) { return std::max(a, b); });
  } else if (call.op.opcode == Opcode::reduce_prod) {
    accumulate(call, 1, [](int64_t a, int64_t b) { return static_cast<int32_t>(a * b); });
  } else {
    mean_or_sum(call);
  }
}

// The first of equals wins.
void arg_extreme(Call& call) {
  const Array& input = call.inputs[0];
  const int length = input.shape()[call.options.axis];
  const int inner = graph::element_count(std::span(input.shape()).subspan(call.options.axis + 1));
  const int sign = call.op.opcode == Opcode::arg_max ? 1 : -1;
  for (int at = 0; at < call.outputs[0].size(); ++at) {
    const auto score = [&](int i) {
      return sign * input.values[(at / inner * length + i) * inner + at % inner];
    };
    int best = 0;
    for (int i = 1; i < length; ++i) {
      if (score(i) > score(best)) best = i;
    }
    call.outputs[0].values[at] = best;
  }
}

void softmax(Call& call) { (call.inputs[0].type() == Type::int8 ? softmax8 : softmax16)(call); }

void log_softmax(Call& call) {
  (call.inputs[0].type() == Type::int8 ? log_softmax8 : log_softmax_of_floats)(call);
}

void l2_normalization(Call& call) {
  const int zero_point = call.inputs[0].zero_point();
  for_each_row(call, [&](Row row, OutputRow results) {
    int64_t squares = 0;
    for (const int64_t x : row) squares += (x - zero_point) * (x - zero_point);
    Multiplier multiplier = inverse_square_root(static_cast<int32_t>(squares));
    multiplier.shift += 7;  // the output's scale is 1/128
    std::ranges::transform(row, results.begin(), [&](int64_t x) {
      return call.outputs[0].saturate(multiplier.times(x - zero_point));
    });
  });
}

}  // namespace nnc64::reference
