#pragma once

#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/select/timing.h"

namespace nnc64::link {

// The inputs that kernels are timed on: some of the user's samples, or else seeded ones. The larger the
// model, the fewer.
select::Samples typical_inputs(const graph::Graph& graph, const std::vector<Bytes>& calibration);

}  // namespace nnc64::link
