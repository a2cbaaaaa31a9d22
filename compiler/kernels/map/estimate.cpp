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
  // What the top byte of x gives, with the nudge.
  [[nodiscard]] Wide of_top(int64_t digit, int byte) const {
    return factor * digit * (int64_t{1} << (8 * byte)) + nudge(digit < 0);
  }
  // Rounded down.
  static int64_t in_256ths(Wide value) { return static_cast<int64_t>(value >> 56); }

  const Wide factor;

 private:
  Wide half_;
  Wide second_rounding_;
};

int byte_of(Rewriter& formula, int x, int byte) { return formula.low_bytes(formula.right(x, 8 * byte), 1); }

// A sum of products seldom comes near its bounds, so a short top digit is mostly 0 or -1. Telling those apart
// pays where the digit's share has three bytes.
bool has_quiet_top(Range x, fixed::Multiplier multiplier) {
  return x.bytes() == 3 && x.inside({-(1 << 19), 1 << 19}) && multiplier.shift >= -7 && multiplier.shift <= 0;
}

}  // namespace

Estimate estimate_by_tables(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend) {
  using Wide = FoldedRounding::Wide;
  const FoldedRounding exact(multiplier, addend);
  const int top = formula.range(x).bytes() - 1;
  const bool skips_top = has_quiet_top(formula.range(x), multiplier) && addend >= 0;
  // Then the two lower bytes take the nudge, in parts of 1 and 256 so that their tables still share planes.
  const Wide part = skips_top ? exact.nudge(false) / 257 : 0;
  int lower = formula.number(0);
  for (int i = 0; i < top; ++i) {  // the narrowest shares first
    const int share = formula.look_up(byte_of(formula, x, i), [&](int64_t digit) {
      return FoldedRounding::in_256ths((exact.factor * digit + part) << (8 * i));
    });
    lower = formula.make(Op::add, {lower, share});
  }
  const auto top_share = [&](int64_t digit) {
    return FoldedRounding::in_256ths(exact.of_top(digit, top) - 257 * part);
  };
  const int digit = formula.right(x, 8 * top);
  int total = formula.make(Op::add, {lower, formula.look_up(digit, top_share)});
  if (!skips_top) return {total, top + 1};

  const int byte = formula.low_bytes(digit, 1);
  if (formula.range(x).is_signed()) {
    const int below_zero = formula.plus(lower, top_share(-1));
    total = formula.range(digit).inside({-1, 0})
                ? below_zero
                : formula.make(Op::if_negative, {formula.plus(byte, -255), total, below_zero}, 192);
  }
  return {formula.make(Op::if_negative, {formula.plus(byte, -1), lower, total}, 120), top + 1};
}

Estimate estimate_by_products(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend) {
  const FoldedRounding exact(multiplier, addend);
  const Range range = formula.range(x);
  const int top = range.bytes() - 1;
  // A top digit with few values is smaller as a table, which takes the nudge too.
  const bool looks_up_top =
      top > 0 && range.inside({-(int64_t{8} << (8 * top)), (int64_t{8} << (8 * top)) - 1});
  const int64_t bias = range.is_signed() && !looks_up_top ? int64_t{1} << (8 * range.bytes() - 1) : 0;
  const auto start = [&](bool negative) {
    return FoldedRounding::in_256ths(exact.nudge(negative) - exact.factor * bias);
  };
  Estimate estimate{formula.number(0), 1};
  for (int i = 0; i < (looks_up_top ? top : top + 1); ++i) {
    const int64_t factor = FoldedRounding::in_256ths(exact.factor << (8 * i + 8));
    // The factor and the product are each rounded down.
    const int share = formula.right(
        formula.make(Op::multiply, {byte_of(formula, formula.plus(x, bias), i), formula.number(factor)}), 8);
    estimate = {formula.make(Op::add, {estimate.node, share}), estimate.error + (factor == 0 ? 1 : 2)};
  }
  if (looks_up_top) {
    const int share = formula.look_up(formula.right(x, 8 * top), [&](int64_t digit) {
      return FoldedRounding::in_256ths(exact.of_top(digit, top));
    });
    return {formula.make(Op::add, {estimate.node, share}), estimate.error};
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
