#pragma once

#include <map>
#include <set>

#include "compiler/quantize/ranges.h"

namespace nnc64::quantize {

// How an int8 tensor stands for real values.
struct Steps {
  float scale = 1;
  int zero_point = 0;

  // `levels` steps from the least int8 on that span `range`, with one of them at 0.
  static Steps spanning(Range range, int levels = 255);

  bool operator==(const Steps&) const = default;
};

// A simplified float graph on its way to integers, with the decisions that have been made for it.
struct Draft {
  // Weights that have been chosen are int8 already. A QUANTIZE does nothing unless its output has `steps`.
  graph::Graph graph;
  std::map<int, Steps> steps;  // of the tensors whose steps don't follow from their range
  std::set<int> floats;  // computed tensors that stay floats, since the host computes them from an input
};

}  // namespace nnc64::quantize
