#pragma once

// TFLM's fixed-point arithmetic. Where its int32 values overflow they wrap, as they do on x86-64.

#include <cstdint>

#include "compiler/graph/graph.h"

namespace nnc64::reference {

// A real factor held as mantissa * 2^(shift - 31).
struct Multiplier {
  int32_t mantissa = 0;
  int shift = 0;

  static Multiplier of(double factor);

  // Rounds twice: half up, and then half away from zero.
  [[nodiscard]] int32_t times(int64_t value) const;
  // For the int64 sums of 16x8 layers: cuts the mantissa to 16 bits and rounds once.
  [[nodiscard]] int32_t times_wide(int64_t value) const;
};

// The last step of most operators: adds the output's zero point, and clamps to its type and activation.
class Finish {
 public:
  explicit Finish(const graph::Tensor& output, graph::Activation activation = graph::Activation::none);

  [[nodiscard]] int64_t operator()(int64_t scaled) const;
  [[nodiscard]] int64_t clamp(int64_t value) const;

 private:
  int zero_point_;
  int64_t low_;
  int64_t high_;
};

// 1 / sqrt(value), for a value that is not negative.
Multiplier inverse_square_root(int32_t value);

// Both take 3 * 4096 * x and give 32768 * f(x).
int16_t logistic16(int32_t scaled);
int16_t tanh16(int32_t scaled);

// floor(value / 2^shift + 1/2)
constexpr int64_t shift_half_up(int64_t value, int shift) {
  return (value + (int64_t{1} << shift >> 1)) >> shift;
}

// value / divisor, with halves away from zero.
constexpr int64_t divide_rounding(int64_t value, int64_t divisor) {
  return (value > 0 ? value + divisor / 2 : value - divisor / 2) / divisor;
}

}  // namespace nnc64::reference
