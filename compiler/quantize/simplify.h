#pragma once

#include "compiler/graph/graph.h"

namespace nnc64::quantize {

// Spells each operator of a float graph in the one way that later stages know.
// Leaves: a float bias of its own on each layer, and each tensor's index and values.
void normalize(graph::Graph& graph);

// Fuses activations, and folds scaling and shifting by constants into the layer before or after, wherever
// that is exact. Fewer tensors are then rounded.
// Needs: normalize().
void simplify(graph::Graph& graph);

}  // namespace nnc64::quantize
