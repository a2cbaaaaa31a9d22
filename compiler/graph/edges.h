#pragma once

// The model's inputs and outputs as the 6502 sees them. It has no floats: the host does the QUANTIZE after
// a float input and the DEQUANTIZE before a float output, exactly as TFLM would. Before that QUANTIZE, a
// MUL and an ADD may give each element of the input a range of its own.

#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::graph {

struct Edge {
  std::string name;  // the port's: pass it through harmless() before showing it
  int tensor = 0;    // the one that the 6502 sees, which the next five describe
  Type type = Type::int8;
  Shape shape;
  int bytes = 0;
  float scale = 0;  // 0 for plain integers, such as indices
  int zero_point = 0;
  bool is_float = false;  // in the model, and so in sample files
  // None, or one of each for every element: the tensor then holds value * gain + offset.
  std::vector<float> gains;
  std::vector<float> offsets;

  [[nodiscard]] int elements() const { return element_count(shape); }
  // Its share of a sample in the model's own types.
  [[nodiscard]] int sample_bytes() const { return is_float ? 4 * elements() : bytes; }
  // Real values to and from the tensor's integers. Plain integers stand for themselves.
  [[nodiscard]] int64_t quantize(float value) const;
  [[nodiscard]] float dequantize(int64_t value) const;
  // An edge without gains that takes the same values as one element, to within half a step. Its zero point
  // may lie outside its type.
  [[nodiscard]] Edge element(int index) const;
};

std::vector<Edge> input_edges(const Graph& graph);
std::vector<Edge> output_edges(const Graph& graph);

// The operators that the host runs on a float input, in order; none if it has no such conversion.
std::vector<const Operator*> input_conversion(const Graph& graph, int tensor);
// Whether only the host runs `op`.
bool is_edge_conversion(const Graph& graph, const Operator& op);

// A sample is the bytes of each edge in turn, in the model's own types.
size_t sample_bytes(const std::vector<Edge>& edges);
std::vector<Bytes> from_sample(const std::vector<Edge>& edges, ByteView sample);
Bytes to_sample(const std::vector<Edge>& edges, const std::vector<Bytes>& tensors);

// TFLM's QUANTIZE from float32, and its DEQUANTIZE.
int64_t quantize(float value, float scale, int zero_point, Type type);
float dequantize(int64_t value, float scale, int zero_point);

}  // namespace nnc64::graph
