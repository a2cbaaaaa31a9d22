#pragma once

#include <vector>

#include "compiler/import/definition.h"
#include "compiler/import/import.h"
#include "compiler/import/reader.h"

namespace nnc64::import {

struct Verdict {
  std::vector<Finding> blockers;
  std::vector<Finding> warnings;
  bool has_sound_shapes = false;  // even if its types are refused
  bool folds = false;
};

// What a model's floats are.
struct Floats {
  const Rule* rule;  // tells best why it has them
  bool lie_inside;   // among quantized tensors, where some are compiled
};
Floats explain_floats(const graph::Graph& graph);

// Holds an operator against its definition. Completes its options, and its outputs' open shapes.
// With `shapes_are_open`, misfits between shapes are only an echo of the open input, and go unreported.
Verdict check_operator(Source& source, graph::Operator& op, Floats floats, bool shapes_are_open);

// What is wrong with a tensor's scales and zero points, if it may have `channels` of them, up to `largest`.
Breach check_scales(const Tensor& tensor, int channels = 1, float largest = 0x1p30F);

Finding breach_of(const Rule& rule, std::string message, int operator_index = graph::absent);

}  // namespace nnc64::import
