// Operators that work along whole axes.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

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
