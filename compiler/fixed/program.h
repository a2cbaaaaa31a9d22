#pragma once

// The fixed-point program: what lowering makes of a graph. It has four primitives and no floats.
// Offsets and strides count bytes, and strides may be zero or negative.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/support/bytes.h"

namespace nnc64::fixed {

enum class Element { int8, uint8, int16, uint16, int32, int64 };

constexpr int size_of(Element element) {
  switch (element) {
    case Element::int8:
    case Element::uint8: return 1;
    case Element::int16:
    case Element::uint16: return 2;
    case Element::int32: return 4;
    case Element::int64: break;
  }
  return 8;
}

struct Buffer {
  enum class Role {
    temporary,  // lives from its first use to its last; holds anything before it is written
    constant,   // holds `contents`
    state,      // survives between inferences; a reset gives it `contents`
  };

  std::string name;
  int bytes = 0;
  Role role = Role::temporary;
  Bytes contents;
  bool is_in_reu = false;  // then only a Copy may touch it

  bool operator==(const Buffer&) const = default;
};

// The place buffer + offset + sum(index[i] * strides[i]), with one stride for each enclosing loop.
struct Access {
  int buffer = -1;
  Element element = Element::int8;
  int offset = 0;
  std::vector<int> strides;

  bool operator==(const Access&) const = default;
};

// One operation on whole numbers. Results are exact, never wrapped, and must fit 64 bits. The operands
// a, b and c are earlier nodes of the same map.
struct Node {
  enum class Op {
    constant,        // value
    load,            // *access; with an operand, the element a places further on
    add,             // a + b
    subtract,        // a - b
    multiply,        // a * b
    triangle,        // n (n + 1) / 2 for n = a + b, of two int8; quickest if a changes less often
    divide,          // a / b, towards zero; b > 0
    minimum,         // min(a, b)
    maximum,         // max(a, b)
    bit_and,         // a & b
    shift_left,      // a * 2^b; b >= 0
    shift_right,     // floor(a / 2^b); b >= 0
    rounding_shift,  // a / 2^b, halves away from zero; a fits int32, 0 <= b <= 31
    high_multiply,   // gemmlowp's SaturatingRoundingDoublingHighMul of two int32
    requantize,      // TFLM's MultiplyByQuantizedMultiplier of the int32 a: multiplier b, shift c
    leading_zeros,   // of a as a uint32
    if_negative,     // a < 0 ? b : c; only the chosen side runs; `value` is the chance in 256 of c, or 0
    wrap,            // the low `value` bytes of a, as a signed number
    within,          // a, which lowering knows to lie from the constant b to the constant c
    sum_over,        // the sum of a over the reduction loops
    maximum_over,    // the largest a over the reduction loops
  };

  Op op = Op::constant;
  std::vector<int> operands;
  int64_t value = 0;
  Access access;

  bool operator==(const Node&) const = default;
};

// For each index of `loops`, outermost first and in rising order, stores the low bytes of the last node.
// Copies, fills, byte tables, element-wise arithmetic and pooling are all maps.
// A load that feeds sum_over or maximum_over has strides for `loops` and then for `reduction`; other
// accesses have strides for `loops` alone. Reductions do not nest. Missing strides are zero.
struct Map {
  std::vector<int> loops;
  std::vector<int> reduction;
  std::vector<Node> nodes;
  Access output;

  bool operator==(const Map&) const = default;
};

// A real factor as TFLM holds it: mantissa * 2^(shift - 31), with the mantissa 0 or at least 2^30.
struct Multiplier {
  int32_t mantissa = 0;
  int shift = 0;

  bool operator==(const Multiplier&) const = default;
};

// Turns a channel's sum into clamp(requantize(sum, multiplier) + zero_point, low, high), an int8.
struct Requantization {
  std::vector<Multiplier> multipliers;  // one for each channel
  int zero_point = 0;
  int low = -128;
  int high = 127;

  bool operator==(const Requantization&) const = default;
};

// What every int8 that a step reads is known to lie within. It takes in the zero point.
struct InputBounds {
  int low = -128;
  int high = 127;

  bool operator==(const InputBounds&) const = default;
};

// Windowed dot products, with no padding. At each index of `positions`, for each channel:
//   sum = bias[channel] + the sum over taps of weight[channel][tap] * (input[tap] - input_zero_point)
// in wrapping int32. A position's channels are stored side by side. With a `pool`, the window is laid at each
// index of those loops in turn, and each channel keeps the largest of its sums, or the mean of its outputs.
struct Dot {
  std::vector<int> positions;  // loop counts, outermost first; none for a single position
  std::vector<int> window;     // loop counts that run through the taps, outermost first
  int channels = 0;
  Access input;  // int8; strides for `positions`, then for `window`, then for `pool`
  int input_zero_point = 0;
  std::vector<int8_t> weights;  // [channel][tap]; empty with `variable_weights`
  // Weights that are computed or shared: a uint8 matrix [tap][channel] of weight + 128, with no strides.
  std::optional<Access> variable_weights;
  std::vector<int32_t> bias;                     // one for each channel
  std::optional<Requantization> requantization;  // without it the int32 sums are stored
  Access output;                                 // strides for `positions`
  InputBounds input_bounds;
  std::vector<int> pool;       // loop counts; only with a requantization
  bool pools_by_mean = false;  // halves away from zero; the pool's size is then a power of two, at most 64
  // If not empty, each input is first replaced by the element that its byte numbers. The zero point and the
  // bounds are those of the result.
  std::vector<int8_t> input_table;

  bool operator==(const Dot&) const = default;
};

// One direction of a window that slides over a picture.
struct Slide {
  int input_size = 1;
  int output_size = 1;
  int filter_size = 1;
  int stride = 1;
  int dilation = 1;
  int padding_before = 0;

  bool operator==(const Slide&) const = default;
};

// A depthwise convolution of one int8 picture [row][column][channel], padded with its zero point.
// Output channel c reads input channel c / depth_multiplier.
struct Depthwise {
  static constexpr int most_taps = 255;

  Slide rows;
  Slide columns;
  int channels = 0;  // of the output
  int depth_multiplier = 1;
  Access input;  // no strides
  int input_zero_point = 0;
  std::vector<int8_t> weights;  // [channel][row][column]
  std::vector<int32_t> bias;
  Requantization requantization;
  Access output;  // no strides
  InputBounds input_bounds;

  bool operator==(const Depthwise&) const = default;
};

// Copies a run of bytes at each index of `loops`, which is one loop or none. A side with a displacement
// starts further on by the int32 found there, which must keep the run inside its buffer.
struct Copy {
  std::vector<int> loops;
  int bytes = 0;
  Access input;
  Access output;
  std::optional<Access> input_displacement;
  std::optional<Access> output_displacement;

  bool operator==(const Copy&) const = default;
};

using Primitive = std::variant<Map, Dot, Depthwise, Copy>;

struct Step {
  Primitive primitive;
  int layer = 0;  // index into Program::layers

  bool operator==(const Step&) const = default;
};

// An operator of the model, as profiles and reports of a difference name it.
struct Layer {
  int operator_index = 0;  // in the model file
  std::string name;        // such as CONV_2D
  int64_t macs = 0;

  bool operator==(const Layer&) const = default;
};

// Where a tensor of the graph lies, whole and in its own element order.
struct TensorPlace {
  int tensor = 0;
  int buffer = 0;
  int offset = 0;
  int bytes = 0;

  bool operator==(const TensorPlace&) const = default;
};

// Runs the steps from `first` to `last` `count` times. Repeats do not nest.
struct Repeat {
  int first = 0;
  int last = 0;
  int count = 0;

  bool operator==(const Repeat&) const = default;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<Repeat> repeats;
  std::vector<Layer> layers;
  // The model's edges. A float edge is represented by the quantized tensor next to it.
  std::vector<TensorPlace> inputs;
  std::vector<TensorPlace> outputs;
  // The tensors between layers that exist in memory, each complete after the last step that writes it.
  std::vector<TensorPlace> intermediates;

  bool operator==(const Program&) const = default;
};

}  // namespace nnc64::fixed
