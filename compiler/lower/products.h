#pragma once

// Products by triangular numbers. With T(n) = n (n + 1) / 2,
//     a b = T(a + b) - T(a) - T(b),
// which for two int8 is three table reads, with no signs to correct. In a sum of products, only the first
// needs to be read for every term: the others can often be summed once, or at compile time.

#include <span>

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// A number of one or two bytes, as `rest` plus int8 digits in base 256.
struct Digits {
  // From its bytes, low first, with 128 added to the top one.
  static Digits of_biased(const std::vector<Value>& bytes);
  static Digits of(const Value& number, int bytes);

  std::vector<Value> digits;
  int rest = 0;
};

// a b = paired(a, b) - own_part(a, b's size) - own_part(b, a's size) + a.rest * b.rest.
Value paired(const Digits& a, const Digits& b);
Value own_part(Lowering& lowering, const Digits& a, int other_bytes);

// The sum of paired(a, weight) - own_part(a) over all terms, in the order that is quickest.
Value written_out(const std::vector<Digits>& terms, std::span<const int8_t> weights);

// Constant factors of one or two bytes.
class ConstantFactors {
 public:
  ConstantFactors(Numbers values, int bytes) : values_(std::move(values)), bytes_(bytes) {}

  // The one that the loops select, by `strides` that count elements.
  Digits each(Lowering& lowering, const std::vector<int>& strides) const;
  // For each run of `terms` factors: the part of their products that does not depend on the other factors.
  Numbers constant_parts(Lowering& lowering, int terms, int other_bytes) const;

 private:
  Numbers values_;
  int bytes_;
};

}  // namespace nnc64::lower
