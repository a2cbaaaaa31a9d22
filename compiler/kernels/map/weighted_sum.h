#pragma once

// The sum of x * weight over a reduction, for constant weights and factors of up to 16 bits.
//
// Both factors are cut into digits from -128 to 127, and a * b = T(a + b) - T(a) - T(b) with triangular
// numbers T. That is one table read for each pair of digits and one for each digit of x, with no signs to
// correct. The T of the weights' digits is summed at compile time, into the value that each sum starts from.

#include "compiler/kernels/map/formula.h"
#include "compiler/kernels/map/loops.h"
#include "compiler/kernels/map/tables.h"

namespace nnc64::kernels::map {

class WeightedSums {
 public:
  WeightedSums(const fixed::Program& program, const fixed::Map& map, Code& code, Loops& loops, Tables& tables)
      : program_(program), map_(map), code_(code), loops_(loops), tables_(tables) {}

  // Whether the node is a plain load from a constant buffer.
  [[nodiscard]] bool is_known(const fixed::Node& node) const;
  [[nodiscard]] bool suits(const fixed::Node& weight, fixed::Range weight_range, fixed::Range x_range) const;

  struct Sum {
    fixed::Access weights;
    fixed::Range weight_range;
    fixed::Range x_range;
    const fixed::Access* bias;  // known, and added for nothing; may be null
    Number total;
    Number x_triangles;
  };

  // Before the reduction's loops, inside them, and after them. `x` has all the bytes of its range.
  void start(Sum& sum, int width);
  void add_term(const Sum& sum, const Number& x);
  void finish(const Sum& sum);

  // Adds the code that must have run first.
  void prepare();

 private:
  [[nodiscard]] int64_t element_at(const fixed::Access& access, int offset) const;
  [[nodiscard]] std::vector<int> counts() const;
  [[nodiscard]] int64_t first_value(const Sum& sum, const std::vector<int>& row) const;
  Number weight_digits(const Sum& sum);

  const fixed::Program& program_;
  const fixed::Map& map_;
  Code& code_;
  Loops& loops_;
  Tables& tables_;
  std::vector<int> pointers_;  // for each digit of x, into the low and the high table
};

}  // namespace nnc64::kernels::map
