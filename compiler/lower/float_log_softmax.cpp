// A float LOG_SOFTMAX between a DEQUANTIZE and a QUANTIZE, as PyTorch's exporter leaves it.
// Exact: each float rounding is done in whole numbers, and the estimates of exp and log are corrected
// wherever they would give another byte than this computer's expf and logf.

#include <bit>
#include <cmath>
#include <set>

#include "compiler/graph/edges.h"
#include "compiler/lower/corrections.h"
#include "compiler/lower/operators.h"

namespace nnc64::lower {
namespace {

// Distances and logarithms are added up with this many fraction bits, which hold every one of them.
constexpr int fine_bits = 48;
constexpr int64_t float_one = 0x3f800000;

int64_t to_fine(double real) { return std::llround(std::ldexp(real, fine_bits)); }
int64_t bits_of(float real) { return std::bit_cast<int32_t>(real); }
float float_of(int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); }

// x / 2^bits, with ties to even, for bits > 0.
Value shift_to_even(const Value& x, const Value& bits) {
  return (x + (Value(1) << (bits - 1)) - 1 + ((x >> bits) & 1)) >> bits;
}

// x, which is below 2^40, rounded to the 24 bits of a float.
Value to_float_precision(const Value& x) {
  const Value excess = maximum(16 - leading_zeros(x >> 8), 0);
  return shift_to_even(x << 1, excess + 1) << excess;
}

// The sum of two floats that are not negative, all as their bits.
Value add_floats(const Value& a, const Value& b) {
  const auto exponent = [](const Value& bits) { return maximum(bits >> 23, 1) - 1; };
  const auto mantissa = [&](const Value& bits) {
    return within(bits - (exponent(bits) << 23), 0, (1 << 24) - 1);
  };
  const Value larger = maximum(a, b);
  const Value smaller = minimum(a, b);
  const Value gap = clamp(exponent(larger) - exponent(smaller), 0, 26);
  const Value raised = mantissa(smaller) << 2;
  const Value lost = minimum(raised & ((Value(1) << gap) - 1), 1);
  const Value total = (mantissa(larger) << 3) + ((raised >> gap) << 1) + lost;
  const Value carry = within(total >> 27, 0, 1);
  return ((exponent(larger) + carry) << 23) + shift_to_even(total, carry + 3);
}

// The logarithm of a float from 1 up to 4096. A table takes off all but 1/40, and a series does the rest.
class FloatLogarithm {
 public:
  FloatLogarithm() {
    for (int part = 0; part < 64; ++part) {
      inverses_.push_back((256 * 64 + 63 + part) / (64 + part));
      logarithms_.push_back(
          std::llround(std::ldexp(std::log(256.0 / static_cast<double>(inverses_.back())), bits)));
    }
  }

  [[nodiscard]] Value estimate(Lowering& lowering, const Value& x) const {
    const Value part = (x >> 17) & 63;
    const Value product = ((x & 0x7fffff) + 0x800000) * lowering.look_up("inverses", inverses_, part);
    const Value rest = within(product - (int64_t{1} << 31), 0, (1 << 26) - 1);
    Value series = INT32_MAX / 5;
    for (const int divisor : {-4, 3, -2}) series = high_multiply(rest, series) + INT32_MAX / divisor;
    const Value fine_rest = rest << (bits - 31);
    const Value total = ((x >> 23) - 127) * std::llround(std::ldexp(std::log(2.0), bits)) +
                        lowering.look_up("logarithms", logarithms_, part) + fine_rest +
                        high_multiply(fine_rest, high_multiply(rest, series));
    return to_float_precision(within(total, 0, int64_t{9} << bits)) << (fine_bits - bits);
  }

 private:
  static constexpr int bits = 35;
  Numbers inverses_;
  Numbers logarithms_;
};

class FloatLogSoftmax {
 public:
  FloatLogSoftmax(Lowering& lowering, int input, int output)
      : lowering_(lowering),
        input_(lowering.graph.tensors[input]),
        output_(lowering.graph.tensors[output]),
        length_(input_.shape.back()),
        rows_(input_.elements() / length_),
        unit_bits_(23 - std::ilogb(input_.scale())),
        scale_(std::llround(std::ldexp(input_.scale(), unit_bits_))),
        element_(load(strided(lowering.place(input), {length_, 1}))),
        result_(strided(lowering.place(output), {length_, 1})) {}

  void lower() {
    find_distances();
    find_limits();
    const Value log_sum = logarithm(add_up(exponentials()));
    const Value total = fine_distance(steps_, error_) + log_sum;
    // An estimate of the quotient leaves two results, and a limit decides.
    const int coarse_bits = std::ilogb(output_.scale()) + fine_bits - 7;
    const int64_t inverse = std::llround(std::ldexp(1.0 / output_.scale(), 22 + coarse_bits - fine_bits));
    const Value about =
        minimum((minimum(total >> coarse_bits, UINT16_MAX) * inverse) >> 22, std::ssize(limits_) - 1);
    const Value steps = about + if_negative(lowering_.look_up("limits", limits_, about) - total, 1, 0);
    lowering_.map({rows_, length_}, result_, maximum(output_.zero_point() - steps, INT8_MIN));
  }

 private:
  [[nodiscard]] float real(int element) const {
    return graph::dequantize(element, input_.scale(), input_.zero_point());
  }
  [[nodiscard]] int64_t in_units(float value) const { return std::llround(std::ldexp(value, unit_bits_)); }
  [[nodiscard]] Value fine_distance(const Value& steps, const Value& error) const {
    return within(steps * scale_ + error, 0, UINT32_MAX) << (fine_bits - unit_bits_);
  }

  // How far an element lies below its row's largest: some steps of the scale, and the error of three
  // roundings.
  void find_distances() {
    Numbers errors;
    for (int element = INT8_MIN; element <= INT8_MAX; ++element) {
      errors.push_back(in_units(real(element)) - (element - input_.zero_point()) * scale_);
      for (int lower = INT8_MIN; lower <= element; ++lower)
        distances_.emplace(element - lower,
                           in_units(real(element) - real(lower)) - (element - lower) * scale_);
    }
    const Access largest = lowering_.temporary("largest", Element::int8, {rows_});
    lowering_.map({rows_}, largest, maximum_over(element_), {length_});
    steps_ = within(load(largest) - element_, 0, UINT8_MAX);
    const auto error_of = [&](const Value& element) {
      return lowering_.look_up("errors", errors, element + 128);
    };
    const Value unrounded =
        within(steps_ * scale_ + error_of(load(largest)) - error_of(element_), 0, UINT32_MAX);
    const Access kept = lowering_.temporary("errors", Element::int16, {rows_, length_});
    lowering_.map({rows_, length_}, kept, to_float_precision(unrounded) - steps_ * scale_);
    error_ = within(load(kept), -largest_error, largest_error);
  }

  // For each number of steps below the output's zero point, the largest sum that rounds to no more.
  void find_limits() {
    for (int steps = 0; steps <= output_.zero_point() - INT8_MIN; ++steps) {
      const auto is_within = [&](int64_t bits) {
        return std::round(float_of(bits) / output_.scale()) <= static_cast<float>(steps);
      };
      int64_t last = bits_of((static_cast<float>(steps) + 0.5F) * output_.scale());
      while (is_within(last)) ++last;
      while (!is_within(last)) --last;
      limits_.push_back((to_fine(float_of(last)) + to_fine(float_of(last + 1))) / 2 - last % 2);
    }
  }

  // A float's bits are a straight line in a small error.
  Access exponentials() {
    Numbers wholes;
    Numbers fractions;
    Numbers slopes;
    for (int steps = 0; steps <= UINT8_MAX; ++steps) {
      const double value = std::exp(-steps * double{input_.scale()});
      const int exponent = std::max(std::ilogb(value), -126);
      const double mantissa = std::ldexp(value, 23 + 16 - exponent);
      const int64_t fine = (int64_t{exponent + 126} << (23 + 16)) + std::llround(mantissa) + (1 << 15);
      wholes.push_back(fine >> 16);
      fractions.push_back(fine & UINT16_MAX);
      slopes.push_back(std::llround(std::ldexp(mantissa, -unit_bits_)));
    }
    const auto estimate = [&](const Value& steps, const Value& error) {
      return lowering_.look_up("exponentials", wholes, steps) +
             ((lowering_.look_up("fractions", fractions, steps) -
               lowering_.look_up("slopes", slopes, steps) * error) >>
              16);
    };
    const auto key = [](const Value& steps, const Value& error) { return (steps << 10) + error; };
    Corrections corrections;
    for (const auto& [steps, error] : distances_) {
      const float distance = std::ldexp(static_cast<float>(steps * scale_ + error), -unit_bits_);
      const int64_t amount = bits_of(std::exp(-distance)) - estimate(steps, error).constant();
      if (amount != 0) corrections[key(steps, error).constant()] = amount;
    }
    Access all = lowering_.temporary("exponentials", Element::int32, {rows_, length_});
    map_corrected(lowering_, {rows_, length_}, all, estimate(steps_, error_), key(steps_, error_),
                  corrections);
    return all;
  }

  // The order of a float sum matters.
  Value add_up(const Access& terms) {
    const int64_t most = bits_of(static_cast<float>(length_));
    const Access sum = lowering_.temporary("sum", Element::int32, {rows_});
    const Access position = lowering_.temporary("position", Element::uint16, {});
    lowering_.map({rows_}, sum, 0);
    lowering_.map({}, position, 0);
    lowering_.repeat(length_, [&] {
      const Value term = load(strided(terms, {length_}), within(load(position), 0, length_ - 1));
      lowering_.map({rows_}, sum, add_floats(within(load(sum), 0, most), within(term, 0, float_one)));
      lowering_.map({}, position, load(position) + 1);
    });
    return within(load(sum), float_one, most);
  }

  // The logarithm and its estimate both rise, so they can decide differently only where they cross a limit.
  Value logarithm(const Value& sum) {
    const FloatLogarithm close;
    const auto exact = [](int64_t bits) { return to_fine(std::log(float_of(bits))); };
    const auto estimate = [&](int64_t bits) { return close.estimate(lowering_, bits).constant(); };
    const int64_t largest = to_fine(std::log(length_ * 1.001));
    Corrections corrections;
    for (const auto& [steps, error] : distances_) {
      for (const int64_t limit : limits_) {
        const int64_t room = limit - fine_distance(steps, error).constant();
        if (room < 0 || room > largest) continue;
        int64_t last =
            bits_of(static_cast<float>(std::exp(std::ldexp(static_cast<double>(room), -fine_bits))));
        while (exact(last) <= room) ++last;
        while (exact(last) > room) --last;
        for (int64_t bits = last; estimate(bits) > room; --bits)
          corrections[bits] = exact(bits) - estimate(bits);
        for (int64_t bits = last + 1; estimate(bits) <= room; ++bits)
          corrections[bits] = exact(bits) - estimate(bits);
      }
    }
    const Access kept = lowering_.temporary("logarithm", Element::int64, {rows_});
    map_corrected(lowering_, {rows_}, kept, close.estimate(lowering_, sum), sum, corrections);
    return within(load(kept), 0, largest);
  }

  static constexpr int largest_error = 511;

  Lowering& lowering_;
  const Tensor& input_;
  const Tensor& output_;
  int length_;
  int rows_;
  int unit_bits_;  // the fraction bits that make the input's scale a whole number
  int64_t scale_;
  Value element_;
  Access result_;
  std::set<std::pair<int64_t, int64_t>> distances_;  // every pair of steps and error that can occur
  Numbers limits_;
  Value steps_ = 0;
  Value error_ = 0;
};

}  // namespace

void lower_float_log_softmax(Lowering& lowering, const Operator& op) {
  const graph::Graph& graph = lowering.graph;
  FloatLogSoftmax(lowering, graph.producer(op.inputs[0])->inputs[0],
                  graph.consumers(op.outputs[0])[0]->outputs[0])
      .lower();
}

}  // namespace nnc64::lower
