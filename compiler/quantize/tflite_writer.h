#pragma once

#include "compiler/graph/graph.h"

namespace nnc64::quantize {

// A .tflite file that TFLM runs and import reads back as `graph`, less the tensors that nothing uses. The
// ports' names go into a signature, and each variable becomes a resource variable that CALL_ONCE starts.
Bytes write_tflite(const graph::Graph& graph);

}  // namespace nnc64::quantize
