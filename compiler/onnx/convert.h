#pragma once

// Converts the nodes in their order, and gathers the blockers of all.

#include "compiler/onnx/source.h"

namespace nnc64::onnx {

graph::Graph convert(const Source& source);

}  // namespace nnc64::onnx
