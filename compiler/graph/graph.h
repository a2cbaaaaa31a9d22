#pragma once

// A model as import leaves it: static shapes, constants folded, operators in the order they run. Tensors
// keep the indices they have in the file, and operators the order of their operands.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/bytes.h"

namespace nnc64::graph {

// The values are the file format's. Types not named here appear only in refused models.
enum class Type {
  float32 = 0,
  float16 = 1,
  int32 = 2,
  uint8 = 3,
  int64 = 4,
  boolean = 6,  // a byte that is 0 or 1
  int16 = 7,
  int8 = 9,
  resource = 13,  // names a variable; import resolves it
  int4 = 17,      // import unpacks it to int8
};

// The values are the file format's. Operators not named here appear only in refused models.
enum class Opcode {
  add = 0,
  average_pool_2d = 1,
  concatenation = 2,
  conv_2d = 3,
  depthwise_conv_2d = 4,
  depth_to_space = 5,
  dequantize = 6,
  embedding_lookup = 7,
  fully_connected = 9,
  l2_normalization = 11,
  logistic = 14,
  max_pool_2d = 17,
  mul = 18,
  relu = 19,
  relu6 = 21,
  reshape = 22,
  resize_bilinear = 23,
  softmax = 25,
  space_to_depth = 26,
  svdf = 27,
  tanh = 28,
  custom = 32,
  pad = 34,
  gather = 36,
  transpose = 39,
  mean = 40,
  sub = 41,
  div = 42,
  squeeze = 43,
  unidirectional_sequence_lstm = 44,
  strided_slice = 45,
  exp = 47,
  split = 49,
  log_softmax = 50,
  cast = 53,
  prelu = 54,
  maximum = 55,
  arg_max = 56,
  minimum = 57,
  less = 58,
  neg = 59,
  padv2 = 60,
  greater = 61,
  greater_equal = 62,
  less_equal = 63,
  select = 64,
  slice = 65,
  sin = 66,
  transpose_conv = 67,
  tile = 69,
  expand_dims = 70,
  equal = 71,
  not_equal = 72,
  log = 73,
  sum = 74,
  sqrt = 75,
  rsqrt = 76,
  shape = 77,
  arg_min = 79,
  reduce_prod = 81,
  reduce_max = 82,
  pack = 83,
  logical_or = 84,
  logical_and = 86,
  logical_not = 87,
  unpack = 88,
  square = 92,
  fill = 94,
  resize_nearest_neighbor = 97,
  leaky_relu = 98,
  squared_difference = 99,
  mirror_pad = 100,
  abs = 101,
  split_v = 102,
  reverse_v2 = 105,
  cos = 108,
  elu = 111,
  quantize = 114,
  hard_swish = 117,
  select_v2 = 123,
  batch_matmul = 126,
  call_once = 129,
  broadcast_to = 130,
  var_handle = 142,
  read_variable = 143,
  assign_variable = 144,
  dynamic_update_slice = 151,
};

enum class Padding { same, valid };
enum class Activation { none, relu, relu_n1_to_1, relu6, tanh };

using Shape = std::vector<int>;

struct Tensor {
  std::string name;  // as in the file: pass it through harmless() before showing it
  Type type = Type::int8;
  Shape shape;  // empty for a scalar
  // None, one, or for weights and biases one for each output channel. The two have the same length.
  std::vector<float> scales;
  std::vector<int> zero_points;
  Bytes data;             // of a constant, little endian
  bool is_state = false;  // survives between inferences, inside an SVDF or LSTM

  [[nodiscard]] bool is_constant() const { return !data.empty(); }
  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int elements() const;
  [[nodiscard]] int bytes() const;
  // A tensor with one scale gives it for every channel; one with none gives 0.
  [[nodiscard]] float scale(int channel = 0) const;
  [[nodiscard]] int zero_point() const { return zero_points.empty() ? 0 : zero_points[0]; }
  // The elements of an integer constant.
  [[nodiscard]] std::vector<int64_t> integers() const;
  // The same for indices, axes and sizes.
  [[nodiscard]] std::vector<int> ints() const;
  // The elements of a float32 constant.
  [[nodiscard]] std::vector<float> floats() const;
};

// The options of all operators; each reads those that the file format gives it.
struct Options {
  Activation activation = Activation::none;

  // Convolutions and pools. The filter's size is filled in for convolutions too.
  Padding padding = Padding::valid;
  int filter_h = 1;
  int filter_w = 1;
  int stride_h = 1;
  int stride_w = 1;
  int dilation_h = 1;
  int dilation_w = 1;
  int depth_multiplier = 1;

  // CONCATENATION, GATHER, PACK and UNPACK, and from their constant operand SPLIT, SPLIT_V, ARG_MAX and
  // ARG_MIN. Never negative.
  int axis = 0;
  int batch_dims = 0;      // GATHER; never negative
  bool keep_dims = false;  // reductions and FULLY_CONNECTED

  // STRIDED_SLICE; see slice_ranges().
  int begin_mask = 0;
  int end_mask = 0;
  int ellipsis_mask = 0;
  int new_axis_mask = 0;
  int shrink_axis_mask = 0;
  bool offset = false;

  float beta = 1;   // SOFTMAX
  float alpha = 0;  // LEAKY_RELU

  bool align_corners = false;  // both resizes
  bool half_pixel_centers = false;

  bool adjoint_x = false;  // BATCH_MATMUL
  bool adjoint_y = false;

  bool repeats_edge = false;  // MIRROR_PAD: SYMMETRIC, not REFLECT

  int block_size = 0;  // DEPTH_TO_SPACE and SPACE_TO_DEPTH
  int rank = 0;        // SVDF

  float cell_clip = 0;  // UNIDIRECTIONAL_SEQUENCE_LSTM
  bool time_major = false;

  bool operator==(const Options&) const = default;
};

inline constexpr int absent = -1;

// Positions of an LSTM's operands. Weights and biases come in fours: input, forget, cell and output gate.
namespace lstm {
inline constexpr int input_weights = 1;
inline constexpr int recurrent_weights = 5;
inline constexpr int biases = 12;
inline constexpr int hidden_state = 18;
inline constexpr int cell_state = 19;
}  // namespace lstm

struct Operator {
  Opcode opcode = Opcode::custom;
  int index = 0;            // in the file
  std::vector<int> inputs;  // tensors; an optional one may be `absent` or left off the end
  std::vector<int> outputs;
  Options options;
  std::string custom_name;

  [[nodiscard]] bool has_input(size_t position) const {
    return position < inputs.size() && inputs[position] != absent;
  }
};

// An input or output of the model.
struct Port {
  int tensor = 0;
  std::string name;  // from the signature, or else the tensor's
};

// A value that one inference leaves for the next. It stands for all the operators on a resource variable, or
// for an output that is fed back to an input. Both tensors have one type and size, and the bytes carry over.
struct Variable {
  std::string name;
  int before = 0;  // the tensor that holds it as an inference starts; no operator writes it
  int after = 0;   // the tensor that the next inference finds in `before`
  Bytes initial;   // what a reset gives it
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Variable> variables;

  [[nodiscard]] const Tensor& input(const Operator& op, size_t position = 0) const {
    return tensors[op.inputs[position]];
  }
  [[nodiscard]] const Tensor& output(const Operator& op, size_t position = 0) const {
    return tensors[op.outputs[position]];
  }
  // The operator that writes `tensor`, or null.
  [[nodiscard]] const Operator* producer(int tensor) const;
  [[nodiscard]] std::vector<const Operator*> consumers(int tensor) const;
  // Whether an inference depends on those before it.
  [[nodiscard]] bool has_state() const;
};

int size_of(Type type);
int64_t lowest(Type type);  // of an integer type
int64_t highest(Type type);
int element_count(std::span<const int> shape);

// Element `index` of little-endian integers.
int64_t load_integer(Type type, ByteView bytes, size_t index);
void store_integer(Type type, std::span<uint8_t> bytes, size_t index, int64_t value);

// What a state tensor holds after a reset: its zero point if it is int8, otherwise 0.
Bytes initial_state(const Tensor& tensor);

// Multiply-accumulates in one inference, padded positions included.
int64_t macs(const Graph& graph, const Operator& op);

// The elements start, start + step, ... that SLICE, STRIDED_SLICE or REVERSE_V2 takes along one axis.
struct SliceRange {
  int start = 0;
  int step = 1;
  int count = 0;
};
std::vector<SliceRange> slice_ranges(const Graph& graph, const Operator& op);

// Where MIRROR_PAD finds the element at `index`, which counts from the input's start, on an axis of `size`.
int mirrored(const Options& options, int size, int index);

// Where RESIZE_BILINEAR samples its input for the output row or column `index`, in 1024ths.
int bilinear_position(const Options& options, int input_size, int output_size, int index);

std::string name_of(Type type);                                  // int8
std::string name_of(Opcode opcode);                              // CONV_2D
std::string name_of(const Operator& op);                         // the same, or a custom operator's own name
std::string name_of(Padding padding);                            // SAME
std::string name_of(Activation activation);                      // RELU6
std::string to_string(const Shape& shape);                       // [1, 49, 10, 1]
std::string layer_name(const Graph& graph, const Operator& op);  // dense_1; harmless, and may be empty
// How messages refer to an operator: op 2 (FULLY_CONNECTED "dense_1")
std::string label(const Graph& graph, const Operator& op);

}  // namespace nnc64::graph
