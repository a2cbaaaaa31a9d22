#pragma once

// Reads an ONNX model, as PyTorch and skl2onnx write it.
// Leaves: a float32 graph of TensorFlow Lite's operators, channels last inside, whose ports keep the file's
//         shapes and axis order. Inputs that pick rows of an embedding are int32. It has no state.

#include "compiler/graph/graph.h"
#include "compiler/support/files.h"

namespace nnc64::onnx {

// By its extension or, since the format has no signature, by how it starts.
bool is_model(const Path& path, ByteView file);

// External data is read from `folder` and nowhere else. Throws one Error that lists all blockers. It leaves
// out the file's name, and each blocker after the first starts a line with "error: ".
graph::Graph load(ByteView file, const Path& folder);

}  // namespace nnc64::onnx
