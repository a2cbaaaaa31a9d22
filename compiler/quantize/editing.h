#pragma once

// What the rewrites of a float graph share.

#include <optional>

#include "compiler/real/model.h"

namespace nnc64::quantize {

using graph::Activation;
using graph::Graph;
using graph::Opcode;
using graph::Operator;
using graph::Tensor;
using graph::Type;
using real::Values;

// Whether its values outlast the operators that read it: it is an output, or a variable's next value.
bool is_kept(const Graph& graph, int tensor);
// The position of the one operator that reads a tensor which is not kept, or else `absent`.
int sole_consumer(const Graph& graph, int tensor);
// The position of the operator that writes it, or `absent`.
int producer_position(const Graph& graph, int tensor);

// Makes all that read `from`, ports and variables included, read `to`.
void replace_uses(Graph& graph, int from, int to);
void drop_unused_operators(Graph& graph);

// A graph of just that operator, with a tensor of its own for each operand.
Graph isolate(const Graph& graph, Operator op);

// A computed tensor with the type and shape of `model`, named after it.
int add_tensor_like(Graph& graph, int model, std::string_view suffix);
void set_values(Tensor& constant, const Values& values);

// y = x * gain + offset, for each element of x.
struct Affine {
  int input = 0;
  Values gains;
  Values offsets;
};
// What an ADD or MUL with a constant does before its activation, unless it broadcasts its input.
std::optional<Affine> affine_of(const Graph& graph, const Operator& op);

}  // namespace nnc64::quantize
