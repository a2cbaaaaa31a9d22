#pragma once

#include "compiler/link/library.h"

namespace nnc64::runner {

// The means of one inference.
struct LibraryCosts {
  double cycles = 0;
  double calls = 0;
};

// Calls a linked library's functions in the simulator, as its user's program would, in slices if it has them.
// Throws if a byte differs from the host's, or if a call takes longer than the library promises.
LibraryCosts check_library(const graph::Graph& graph, const link::Library& library,
                           const std::vector<Bytes>& samples);

}  // namespace nnc64::runner
