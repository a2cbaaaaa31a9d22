#pragma once

// The passes of import that change a graph. An operator that one adds takes the index of the operator in
// the file that it stands for.

#include <vector>

#include "compiler/import/import.h"
#include "compiler/import/reader.h"

namespace nnc64::import {

// Makes constants of what TFLM_DECODE operators would unpack, and removes those operators.
std::vector<Finding> decode_constants(Source& source);

// Replaces the operators on resource variables by Graph::variables. `setup` is the subgraph of CALL_ONCE,
// with its constants folded.
std::vector<Finding> resolve_variables(Source& source, const Source& setup);
bool is_variable_operator(graph::Opcode opcode);

// Makes a variable of each pair of edges. Throws if the model has no such edges, or they don't match.
void feed_back(graph::Graph& graph, const std::vector<Feedback>& pairs);

// Ends each output before its last SOFTMAX, LOG_SOFTMAX or LOGISTIC. Returns the positions of the outputs
// that hold scores: those that it cut, or else the first.
std::vector<size_t> cut_to_logits(graph::Graph& graph);
// Makes the output at `position` the index of its largest score, by an operator with the given index.
void append_arg_max(graph::Graph& graph, size_t position, int operator_index);

// Where floats are only moved about before a QUANTIZE, quantizes them first and moves the integers.
// Exact: QUANTIZE works element by element, so it doesn't matter where an element lies.
void quantize_early(graph::Graph& graph);
// The floats that are left must be ones that lowering can work out beforehand.
std::vector<Finding> check_floats(const graph::Graph& graph);

// Removes the operators and variables that no output depends on.
void drop_unused(graph::Graph& graph);

// Returns the tensor's index.
int add_tensor(graph::Graph& graph, graph::Tensor tensor);

}  // namespace nnc64::import
