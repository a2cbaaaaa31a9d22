#pragma once

#include <map>
#include <vector>

#include "compiler/lower/formulas.h"
#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// Lowers element-wise operators. Whatever follows from one 8-bit tensor, element by element, is a table
// of 256 entries, however many operators make it: a chain, a float island, or x * logistic(x). Only the
// tensors that something else reads are written to memory.
class Elementwise {
 public:
  explicit Elementwise(Lowering& lowering);

  [[nodiscard]] bool takes(const Operator& op) const;
  // Gets the graph's element-wise operators in order.
  void lower(const Operator& op);

  // Whether the operator's output is a table of another tensor, its source.
  [[nodiscard]] bool is_table(const Operator& op) const { return source_of(op.outputs[0]) != op.outputs[0]; }
  [[nodiscard]] int source_of(int tensor) const { return sources_[tensor]; }
  [[nodiscard]] bool is_read(int tensor) const { return is_read_[tensor]; }
  // The two halves of `lower` for such an operator.
  const Numbers& tabulate(const Operator& op);
  void store(int tensor);

 private:
  [[nodiscard]] int common_source(const Operator& op) const;
  [[nodiscard]] Formula formula(const Operator& op) const;
  [[nodiscard]] Numbers values_of(int tensor) const;
  void compute(const Operator& op);

  Lowering& lowering_;
  const graph::Graph& graph_;
  std::vector<int> sources_;  // for each tensor, the one it is a table of, or else itself
  std::vector<bool> is_read_;
  std::map<int, Numbers> tables_;  // by the source's byte
};

}  // namespace nnc64::lower
