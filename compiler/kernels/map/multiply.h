#pragma once

// Code for products: calls of the shared routines, or quarter-square lookups written out in line.

#include <map>
#include <optional>

#include "compiler/kernels/map/loops.h"

namespace nnc64::kernels::map {

// The unsigned `digits`, less 256 to the power of their count if the whole is negative. So a top byte that
// holds only the sign is not multiplied.
struct Factor {
  Factor(Number number, fixed::Range range, std::optional<int> known_before);

  Number whole;
  Number digits;
  std::optional<int> depth;  // of the loop before which it is known, if that is open
};

class Multiplication {
 public:
  Multiplication(Code& code, Loops& loops, bool in_line) : code_(code), loops_(loops), in_line_(in_line) {}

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

  std::vector<Partial> partials(const Factor& first, const Factor& second, int width);
  std::vector<Partial> looked_up(const Number& a, std::optional<int> depth, const Number& b, int width);
  std::vector<int> new_pointers();
  void point(const std::vector<int>& pointers, const Operand& digit);
  std::vector<int> held_pointers(const Operand& digit, int depth);
  Number called(const Number& a, const Number& b);
  Number difference(const std::vector<Operand>& tables, bool with_high);
  void correct_signs(const Number& total, const Factor& a, const Factor& b);
  static std::vector<Number> rows(const std::vector<Partial>& partials);

  Code& code_;
  Loops& loops_;
  bool in_line_;
  bool carry_is_set_ = false;  // between one `difference` and the next
  // Pointers come in fours, one into each table of squares.
  std::vector<int> shared_;               // once needed
  std::map<int, std::vector<int>> held_;  // by the variable that they stay at while a loop runs
};

}  // namespace nnc64::kernels::map
