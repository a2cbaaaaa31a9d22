#pragma once

#include "compiler/fixed/program.h"
#include "compiler/graph/graph.h"

namespace nnc64::lower {

// Turns every operator into maps, dots and depthwise convolutions.
// Needs:  a graph that import accepted.
// Leaves: a program with no floats, whose edges lie in temporary buffers.
// Exact:  each operator keeps TFLM's integer steps, or tabulates them for every input they can meet.
fixed::Program lower(const graph::Graph& graph);

}  // namespace nnc64::lower
