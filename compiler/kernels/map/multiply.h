#pragma once

// Code for products: calls of the shared routines, or quarter-square lookups written out in line.

#include "compiler/kernels/map/number.h"

namespace nnc64::kernels::map {

class Multiplication {
 public:
  Multiplication(Code& code, bool compact_runtime, bool in_line)
      : code_(code), compact_runtime_(compact_runtime), in_line_(in_line && !compact_runtime) {}

  Number multiply(const Number& a, const Number& b, int width);
  // Changes the variables of `total`.
  void multiply_and_add(const Number& total, const Number& a, const Number& b);

  Number high_multiply(const Number& a, const Number& b);
  Number requantize(const Number& a, const Number& mantissa, const Number& shift);
  // For an `a` in `range`, which the multiplier's left shift doesn't carry out of int32.
  Number requantize(const Number& a, fixed::Range range, fixed::Multiplier multiplier, int width);

  // Adds the code that the in-line products need to have run first.
  void prepare();

 private:
  // A product of two bytes or of two longer parts, and the byte of the whole at which it counts.
  struct Partial {
    int position;
    Number value;
  };

  std::vector<Partial> partials(Number a, Number b, int width);
  std::vector<Partial> looked_up(const Number& a, const Number& b, int width);
  Number called(const Number& a, const Number& b);
  Number difference(const std::vector<Operand>& tables, bool with_low, bool with_high);
  void correct_signs(const Number& total, const Number& a, const Number& b);
  [[nodiscard]] double long_multiply_cycles(const Number& a) const;
  static std::vector<Number> rows(const std::vector<Partial>& partials);

  Code& code_;
  bool compact_runtime_;
  bool in_line_;
  bool carry_is_set_ = false;  // between one `difference` and the next
  std::vector<int> pointers_;  // into each table of squares, once needed
};

}  // namespace nnc64::kernels::map
