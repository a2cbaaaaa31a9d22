#pragma once

// TFLM's fixed-point approximations of real functions, as formulas.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// The real number x * factor / (3 * 4096). Both functions are symmetric, so x is held in two parts.
struct SigmoidArgument {
  // For x * factor / 2^shift, rounded.
  static SigmoidArgument of(const Value& x, int64_t factor = 3, int shift = 0);

  Value sign;  // negative if x is
  Value magnitude;
  int64_t factor = 3;
};

// Each is the function times 32768. `logistic_16` can shift that left by one bit at no cost.
Value logistic_16(Lowering& lowering, const SigmoidArgument& x, int left_shift = 0);
Value tanh_16(Lowering& lowering, const SigmoidArgument& x);
Value tanh_magnitude(Lowering& lowering, const SigmoidArgument& x);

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
