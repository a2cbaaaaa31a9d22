#pragma once

#include "compiler/link/library.h"

namespace nnc64::runner {

// Calls a linked library's functions in the simulator, as its user's program would, and compares the outputs
// with the host's. Returns the mean cycles of an inference; throws if a byte differs.
double check_library(const graph::Graph& graph, const link::Library& library,
                     const std::vector<Bytes>& samples);

}  // namespace nnc64::runner
