#pragma once

// Code for products: calls of the shared routines, or quarter-square lookups written out in line.

#include "compiler/kernels/map/number.h"

namespace nnc64::kernels::map {

// The unsigned `digits`, less 256 to the power of their count if the whole is negative. So a top byte that
// holds only the sign is not multiplied.
struct Factor {
  Factor(Number number, fixed::Range range);

  Number whole;
  Number digits;
};

class Multiplication {
 public:
  Multiplication(Code& code, bool in_line) : code_(code), in_line_(in_line) {}

  Number multiply(const Factor& a, const Factor& b, int width);
  // Changes the variables of `total`.
  void multiply_and_add(const Number& total, const Factor& a, const Factor& b);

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
  Number difference(const std::vector<Operand>& tables, bool with_high);
  void correct_signs(const Number& total, const Factor& a, const Factor& b);
  static std::vector<Number> rows(const std::vector<Partial>& partials);

  Code& code_;
  bool in_line_;
  bool carry_is_set_ = false;  // between one `difference` and the next
  std::vector<int> pointers_;  // into each table of squares, once needed
};

}  // namespace nnc64::kernels::map
