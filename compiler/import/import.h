#pragma once

// Reads a TensorFlow Lite model.
// Leaves: a graph that the reference and lowering can trust. Indices, shapes, types and scales fit each
//         operator's definition, every tensor is written once before it is read, none is empty, and
//         shape arithmetic is folded away. Variables are in Graph::variables, and compressed constants
//         are unpacked.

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
// All of them, with `separator` between. Those that break one rule come together and share its lines.
std::string to_string(const std::vector<Finding>& findings, std::string_view separator);

// An operator as the file has it.
struct ListedOperator {
  graph::Operator op;
  bool is_dropped = false;  // folded into constants or variables, or of no use to any output
  int64_t macs = 0;
};

struct Model {
  graph::Graph graph;
  std::vector<Finding> warnings;
  // With blockers, the graph is good for describing and nothing else.
  std::vector<Finding> blockers;
  std::vector<ListedOperator> listed_operators;
};

// Where the model ends: as in the file, before a last softmax or sigmoid, or at the best score's index.
enum class Head { model, logits, argmax };

// An output that becomes an input of the next inference. Each is given by its name or its number.
struct Feedback {
  std::string output;
  std::string input;
};

struct Options {
  Head head = Head::model;
  std::vector<Feedback> states;

  [[nodiscard]] bool changes_edges() const { return head != Head::model || !states.empty(); }
};

// Takes a .tflite file or its `xxd -i` C array, and throws if that is no model or a damaged one.
Model examine(ByteView file, const Options& options = {});

// The same, but also throws one Error that lists all blockers. Errors leave out the file's name, and each
// blocker after the first starts a line with "error: ".
Model load(ByteView file, const Options& options = {});
Model load(const Path& path, const Options& options = {});

// The text of docs/operators.md.
std::string operators_page();

}  // namespace nnc64::import
