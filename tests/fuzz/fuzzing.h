#pragma once

#include <memory>
#include <random>

#include "compiler/graph/graph.h"

namespace nnc64::tflite {
struct ModelT;
}

namespace nnc64::testing {

// A sound file as objects that can be changed, and back.
std::unique_ptr<tflite::ModelT> unpack(ByteView file);
Bytes pack(const tflite::ModelT& model);

// Changes one field, or one size throughout, so that more files get past import than with changed bytes.
// Gives nothing for a file that can't be read.
Bytes mutate_model(ByteView file, std::mt19937& random);

// Imports and lowers a file, and returns false if either refuses it. If the model is small, it also runs the
// result beside the reference. Any exception that comes out is a fault of ours.
bool exercise(ByteView file);

// The same for the quantizer: it reads the file as an original and, if it is small, quantizes it on noise.
bool exercise_quantizer(ByteView file);

// The same two for ONNX, which is read and then run in floats.
Bytes mutate_onnx(ByteView file, std::mt19937& random);
bool exercise_onnx(ByteView file);

bool is_quick_to_run(const graph::Graph& graph);

}  // namespace nnc64::testing
