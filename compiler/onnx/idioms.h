#pragma once

// Rewrites of the file's nodes, before any is converted.

#include "compiler/onnx/source.h"

namespace nnc64::onnx {

// Leaves out the outputs that only name the top class. If there are no others, the scores take their place.
void drop_labels(Body& body);

// Where an exporter spells out one function in several nodes, the last of them becomes that function. Types
// that ONNX lacks start with "nnc64.".
void recognize_idioms(Body& body);

// Removes the nodes that no output needs.
void drop_unused_nodes(Body& body);

}  // namespace nnc64::onnx
