#pragma once

// Runs a graph in floats, quickly enough to calibrate on thousands of samples.
// Needs: the graph of a real::Model, whose operators can_run() accepts.

#include <functional>
#include <vector>

#include "compiler/real/model.h"

namespace nnc64::real {

using Tensors = std::vector<Values>;
// One operator, made ready: it reads and writes the tensors of its graph, which have their sizes already.
using Step = std::function<void(Tensors&)>;

bool can_run(graph::Opcode opcode);

// Whether the operator only moves elements about. Its float operands are what it moves.
bool only_moves(graph::Opcode opcode);

// The outputs of an operator whose inputs are all constant.
std::vector<Values> fold(const graph::Graph& graph, const graph::Operator& op);

// For each element of `to`, the element of `from` that broadcasting pairs it with.
std::vector<int> broadcast_indices(const graph::Shape& from, const graph::Shape& to);

class Runner {
 public:
  // Starts reset, and keeps no reference to `graph`.
  explicit Runner(const graph::Graph& graph);

  void reset();
  Sample run(const Sample& inputs);
  // Runs one operator on the tensors as they stand.
  void run_operator(size_t position) { steps_[position](tensors_); }

  // Any tensor's values after the last inference.
  [[nodiscard]] const Values& tensor(int index) const { return tensors_[index]; }
  [[nodiscard]] Values& tensor(int index) { return tensors_[index]; }

 private:
  struct State {
    int before;
    int after;
    Values initial;
    Values next;
  };

  Tensors tensors_;
  std::vector<Step> steps_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<State> states_;
};

}  // namespace nnc64::real
