#pragma once

// What each element-wise operator does to one element.

#include <functional>

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

bool is_elementwise(Opcode opcode);

// From the elements of an operator's inputs to that of its output; b is unused if there is one input.
// Floats stand as their bits. They, and the operators that exist only for 8 bits, need constants: they
// always end up in a table.
using Formula = std::function<Value(const Value& a, const Value& b)>;

Formula formula_of(Lowering& lowering, const Operator& op);

Multiplier product_multiplier(const graph::Graph& graph, const Operator& op);

// ADD, SUB and SQUARED_DIFFERENCE first bring their inputs to one scale.
class CommonScale {
 public:
  static constexpr int narrow_sum_headroom_bits = 20;

  CommonScale(const graph::Graph& graph, const Operator& op);

  // An element of input 0 or 1 on that scale.
  [[nodiscard]] Value term(size_t position, const Value& element) const;
  // The output element for two terms.
  [[nodiscard]] Value combine(const Value& a, const Value& b) const;
  [[nodiscard]] int headroom_bits() const { return headroom_bits_; }
  [[nodiscard]] Multiplier input_multiplier(size_t position) const { return input_multipliers_[position]; }
  [[nodiscard]] Multiplier output_multiplier() const { return output_multiplier_; }

 private:
  const graph::Graph& graph_;
  const Operator& op_;
  int headroom_bits_ = 0;
  std::vector<Multiplier> input_multipliers_;
  Multiplier output_multiplier_;
};

}  // namespace nnc64::lower
