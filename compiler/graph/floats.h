#pragma once

// The floats that a converter leaves inside a quantized model. The 6502 never holds one: those that follow
// from 8-bit tensors take few values, so the compiler works out every result beforehand.

#include "compiler/graph/graph.h"

namespace nnc64::graph {

bool takes_floats(const Graph& graph, const Operator& op);
bool makes_floats(const Graph& graph, const Operator& op);

// What an element-wise operator that takes or makes floats gives for one element of each input. Floats stand
// as their bits.
int64_t float_result(const Graph& graph, const Operator& op, int64_t a, int64_t b = 0);

// QUANTIZE inside a model. Like TFLM on x86-64, and unlike an edge, it takes a NaN or a quotient past int32
// for the lowest int32, which a negative zero point then wraps.
int64_t quantize_inside(float value, const Tensor& output);

// The result of a comparison operator.
template <typename Number>
bool compare(Opcode opcode, Number a, Number b) {
  switch (opcode) {
    case Opcode::equal: return a == b;
    case Opcode::not_equal: return a != b;
    case Opcode::less: return a < b;
    case Opcode::less_equal: return a <= b;
    case Opcode::greater: return a > b;
    default: return a >= b;
  }
}

bool is_comparison(Opcode opcode);

}  // namespace nnc64::graph
