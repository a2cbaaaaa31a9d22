#pragma once

// Reads a TensorFlow Lite model.
// Leaves: a graph that the reference and lowering can trust. Indices, shapes, types and scales fit each
//         operator's definition, every tensor is written once before it is read, none is empty, and
//         shape arithmetic is folded away.

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/support/files.h"

namespace nnc64::import {

// A blocker or a warning.
struct Finding {
  int operator_index = graph::absent;  // in the file; absent for the model as a whole
  std::string message;
  std::string note;
  std::string help;
};

// The message with its "  note: " and "  help: " lines.
std::string to_string(const Finding& finding);

struct Model {
  graph::Graph graph;
  std::vector<Finding> warnings;
  // With blockers, the graph is good for describing and nothing else.
  std::vector<Finding> blockers;
  // The file's operators, those that were folded away included.
  std::vector<graph::Operator> listed_operators;
};

// Takes a .tflite file or its `xxd -i` C array, and throws if that is no model or a damaged one.
Model examine(ByteView file);

// The same, but also throws one Error that lists all blockers. Errors leave out the file's name, and each
// blocker after the first starts a line with "error: ".
Model load(ByteView file);
Model load(const Path& path);

}  // namespace nnc64::import
