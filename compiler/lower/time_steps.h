#pragma once

// Finds the time steps of recurrent layers that an exporter has unrolled.
//
// Dense layers that share their weights, each fed by the one before, mark the steps off. What lies between
// two marks is followed back from the later one, in all steps at once, for as long as the operators are
// alike.

#include <vector>

#include "compiler/lower/elementwise.h"

namespace nnc64::lower {

// One tensor or operator, as each step has it.
using TensorSeries = std::vector<int>;
using OperatorSeries = std::vector<const Operator*>;

struct TimeSteps {
  struct Carry {
    TensorSeries read;  // the first comes from outside
    int written = 0;    // in the first step
  };

  std::vector<OperatorSeries> body;    // in an order that can run
  std::vector<Carry> carried;          // from one step to the next
  std::vector<TensorSeries> fed;       // from outside, and different in each step
  std::vector<TensorSeries> kept;      // read from outside, in any step but the last
  std::vector<TensorSeries> left;      // read from outside, in the last step alone
  std::vector<const Operator*> needs;  // all the other operators that must run first, in order

  [[nodiscard]] int count() const { return static_cast<int>(body.front().size()); }
};

// Those that are worth a loop, earliest first. No operator is in two.
std::vector<TimeSteps> find_time_steps(const Lowering& lowering, const Elementwise& elementwise);

// Whether the steps' operators differ in nothing that their lowering depends on.
bool is_uniform(const graph::Graph& graph, const OperatorSeries& series);

}  // namespace nnc64::lower
