#pragma once

// TFLM's fixed-point approximations of real functions, as formulas.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// These two give the function of argument * factor / (3 * 4096), times 32768.
Value logistic_16(Lowering& lowering, const Value& argument, int64_t factor);
Value tanh_16(Lowering& lowering, const Value& argument, int64_t factor);

// The same for argument * factor / 2^shift, rounded.
using Sigmoid16 = Value (*)(Lowering&, const Value&, int64_t);
Value rescaled(Sigmoid16 function, Lowering& lowering, const Value& argument, int64_t factor, int shift);

// 2^61 / x, at most the highest int32, for x from 2^30 up to 2^31. The second form is shorter code: it adds
// steps that refine `count` estimates in a loop.
Value reciprocal(const Value& x);
Value reciprocal_by_loop(Lowering& lowering, const Value& x, int count);

// 1 / sqrt(x) as a multiplier, in parts, so that a program can loop over the costly one. The estimate
// starts as `first_estimate` and is refined `refinements` times.
class InverseRoot {
 public:
  static constexpr int64_t first_estimate = 1 << 28;
  static constexpr int refinements = 5;

  explicit InverseRoot(const Value& x);

  [[nodiscard]] Value half_scaled() const { return half_scaled_; }
  static Value refine(const Value& half_scaled, const Value& estimate);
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
