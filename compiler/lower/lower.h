#pragma once

#include "compiler/fixed/program.h"
#include "compiler/graph/graph.h"

namespace nnc64::lower {

// Where a formula can be quick or short. The bytes that come out are the same.
enum class Goal { speed, size };

// Turns every operator into maps, dots, depthwise convolutions and copies.
// Needs:  a graph that import accepted.
// Leaves: a program with no floats, whose edges lie in temporary buffers.
// Exact:  each operator keeps TFLM's integer steps, or tabulates them for every input they can meet.
fixed::Program lower(const graph::Graph& graph, Goal goal = Goal::speed);

}  // namespace nnc64::lower
