#pragma once

// TFLM's fixed-point approximations of real functions, as formulas.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// These two take x * 3 * 4096 and give the function's value * 32768.
Value logistic_16(Lowering& lowering, const Value& argument);
Value tanh_16(Lowering& lowering, const Value& argument);

// 2^61 / x, at most the highest int32, for x from 2^30 up to 2^31.
Value reciprocal(const Value& x);

// 1 / sqrt(x) as a multiplier, in parts, so that a program can loop over the costly one. The estimate
// starts as `first_estimate` and is refined `refinements` times.
class InverseRoot {
 public:
  static constexpr int64_t first_estimate = 1 << 28;
  static constexpr int refinements = 5;

  explicit InverseRoot(const Value& x);

  [[nodiscard]] Value refine(const Value& estimate) const;
  [[nodiscard]] Value mantissa(const Value& estimate) const;
  [[nodiscard]] Value shift() const;

 private:
  Value past_one_;  // negative for x <= 1, which TFLM answers with 1
  Value right_shift_ = 0;
  Value half_scaled_ = 0;
};

// The nearest whole log2 of `scale`, and whether TFLM takes `scale` for that power of two.
struct Log2 {
  int power = 0;
  bool is_whole = false;
};
Log2 rounded_log2(float scale);

}  // namespace nnc64::lower
