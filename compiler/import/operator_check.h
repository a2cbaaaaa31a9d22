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

// Holds an operator against its definition. Completes its options, and its outputs' open shapes.
// `float_rule` explains the floats of this model; with `shapes_are_open`, misfits between shapes are
// only an echo of the open input, and go unreported.
Verdict check_operator(Source& source, graph::Operator& op, const Rule& float_rule, bool shapes_are_open);

// The rule that tells best why a model has floats in it.
const Rule& explain_floats(const graph::Graph& graph);

// What is wrong with a tensor's scales and zero points, if it may have `channels` of them.
Breach check_scales(const Tensor& tensor, int channels = 1);

Finding breach_of(const Rule& rule, std::string message, int operator_index = graph::absent);

}  // namespace nnc64::import
