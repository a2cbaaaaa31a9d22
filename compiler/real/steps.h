#pragma once

// The interpreter's operators. Each function makes the step for one operator, less its fused activation.

#include "compiler/real/interpreter.h"

namespace nnc64::real {

using graph::Graph;
using graph::Opcode;
using graph::Operator;
using graph::Shape;

// layers.cpp
Step fully_connected(const Graph& graph, const Operator& op);
Step convolution(const Graph& graph, const Operator& op);
Step depthwise_convolution(const Graph& graph, const Operator& op);
Step transpose_convolution(const Graph& graph, const Operator& op);
Step batch_matmul(const Graph& graph, const Operator& op);
Step pool(const Graph& graph, const Operator& op);
Step resize_bilinear(const Graph& graph, const Operator& op);
Step lstm(const Graph& graph, const Operator& op);

// functions.cpp
Step unary(const Graph& graph, const Operator& op);
Step binary(const Graph& graph, const Operator& op);
Step reduce(const Graph& graph, const Operator& op);
Step arg_extreme(const Graph& graph, const Operator& op);
Step along_rows(const Graph& graph, const Operator& op);

// moves.cpp
Step view(const Graph& graph, const Operator& op);
Step rearrange(const Graph& graph, const Operator& op);
Step gather(const Graph& graph, const Operator& op);
Step select(const Graph& graph, const Operator& op);
Step update_slice(const Graph& graph, const Operator& op);

}  // namespace nnc64::real
