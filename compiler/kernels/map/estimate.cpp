#include "compiler/kernels/map/estimate.h"

#include <algorithm>

namespace nnc64::kernels::map {
namespace {

using fixed::Range;
using Op = fixed::Node::Op;

// A multiplier's factor and nudges, exactly, with 64 bits of fraction.
class FoldedRounding {
 public:
  using Wide = __int128;

  FoldedRounding(fixed::Multiplier multiplier, int64_t addend)
      : factor(Wide{multiplier.mantissa} << (33 + multiplier.shift)),
        half_(Wide{addend} * (Wide{1} << 64) + (Wide{1} << 63)),
        second_rounding_(multiplier.shift < 0 ? Wide{1} << (63 + multiplier.shift) : 0) {}

  [[nodiscard]] Wide nudge(bool negative) const {
    return negative ? half_ - second_rounding_ : half_ + second_rounding_;
  }
  // Rounded down.
  static int64_t in_256ths(Wide value) { return static_cast<int64_t>(value >> 56); }

  const Wide factor;

 private:
  Wide half_;
  Wide second_rounding_;
};

int byte_of(Rewriter& formula, int x, int byte) {
  return formula.make(Op::bit_and, {formula.right(x, 8 * byte), formula.number(255)});
}

}  // namespace

Estimate estimate_by_tables(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend) {
  const FoldedRounding exact(multiplier, addend);
  const int top = formula.range(x).bytes() - 1;
  int total = formula.number(0);
  for (int i = 0; i <= top; ++i) {  // the narrowest shares first
    const int share =
        formula.look_up(i == top ? formula.right(x, 8 * i) : byte_of(formula, x, i), [&](int64_t digit) {
          return FoldedRounding::in_256ths(exact.factor * digit * (int64_t{1} << (8 * i)) +
                                           (i == top ? exact.nudge(digit < 0) : 0));
        });
    total = formula.make(Op::add, {total, share});
  }
  return {total, top + 1};
}

Estimate estimate_by_products(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend) {
  const FoldedRounding exact(multiplier, addend);
  const Range range = formula.range(x);
  const int64_t bias = range.is_signed() ? int64_t{1} << (8 * range.bytes() - 1) : 0;
  const auto start = [&](bool negative) {
    return FoldedRounding::in_256ths(exact.nudge(negative) - exact.factor * bias);
  };
  Estimate estimate{formula.number(0), 1};
  for (int i = 0; i < range.bytes(); ++i) {
    const int64_t factor = FoldedRounding::in_256ths(exact.factor << (8 * i + 8));
    // The factor and the product are each rounded down.
    const int share = formula.right(
        formula.make(Op::multiply, {byte_of(formula, formula.plus(x, bias), i), formula.number(factor)}), 8);
    estimate = {formula.make(Op::add, {estimate.node, share}), estimate.error + (factor == 0 ? 1 : 2)};
  }
  // Where the nudges lie close, the lower one serves both signs.
  const int64_t spread = range.is_signed() ? start(false) - start(true) : 0;
  if (spread <= 2)
    return {formula.plus(estimate.node, start(range.is_signed())), estimate.error + static_cast<int>(spread)};
  const int nudge =
      formula.make(Op::if_negative, {x, formula.number(start(true)), formula.number(start(false))});
  return {formula.make(Op::add, {estimate.node, nudge}), estimate.error};
}

}  // namespace nnc64::kernels::map
