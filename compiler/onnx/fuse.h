#pragma once

// Folds operators into the layers before them, and removes what no output needs.
// Needs:  a graph as Builder leaves it.
// Leaves: no MUL or ADD by a constant for each channel, and no RELU or RELU6, after a layer that nothing else
//         reads; no unused operator or tensor.

#include "compiler/graph/graph.h"

namespace nnc64::onnx {

void fuse(graph::Graph& graph);

}  // namespace nnc64::onnx
