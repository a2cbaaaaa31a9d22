#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compiler/import/limits.h"
#include "compiler/import/rules.h"

namespace nnc64::import::rule {
namespace {

using graph::Activation;
using Stage = Rule::Stage;

constexpr std::string_view recalibrate =
    "this layer's range is degenerate: check that the representative_dataset is realistic, and export the "
    "model again";
constexpr int longest_side = 32767;

template <typename... Args>
Breach unless(bool holds, fmt::format_string<Args...> found, Args&&... args) {
  return holds ? Breach() : fmt::format(found, std::forward<Args>(args)...);
}

// False for a NaN.
bool is_between(double value, double low, double high) { return value >= low && value <= high; }

bool quantized_alike(const Tensor& a, const Tensor& b) {
  return a.scale() == b.scale() && a.zero_point() == b.zero_point();
}

Breach activation_up_to(const Site& site, Activation last) {
  const Activation found = site.options().activation;
  return unless(found >= Activation::none && found <= last, "has the fused activation {}", name_of(found));
}

Breach check_window(const Site& site) {
  const graph::Options& options = site.options();
  if (options.padding != graph::Padding::same && options.padding != graph::Padding::valid)
    return "has an unknown kind of padding";
  const auto range = std::minmax({options.filter_h, options.filter_w, options.stride_h, options.stride_w,
                                  options.dilation_h, options.dilation_w});
  return unless(range.first >= 1 && range.second <= longest_side,
                "has a window size, stride or dilation of {}", range.first < 1 ? range.first : range.second);
}

Breach check_padded_size(const Site& site) {
  const graph::Options& options = site.options();
  const Tensor& picture = site.op.opcode == Opcode::transpose_conv ? site.output() : site.input();
  const double height = picture.shape[1] + (options.filter_h - 1.0) * options.dilation_h;
  const double width = picture.shape[2] + (options.filter_w - 1.0) * options.dilation_w;
  const double bytes = height * width * picture.shape[0] * picture.shape[3] * size_of(picture.type);
  const int taps = options.filter_h * options.filter_w;
  return unless(bytes <= limit::tensor_bytes.most && taps <= UINT16_MAX,
                "has a window of {} positions that reaches over {} by {}", taps, height, width);
}

double largest_scale(const Tensor& tensor) { return std::ranges::max(tensor.scales); }

double common_scale(const Site& site) { return 2.0 * std::max(site.input(0).scale(), site.input(1).scale()); }

// The largest real factor that the operator turns into a fixed-point multiplier.
double largest_factor(const Site& site) {
  const double output = site.output().scale();
  const double input = site.input(site.op.opcode == Opcode::transpose_conv ? 2 : 0).scale();
  const auto scale = [&](size_t position) { return largest_scale(site.input(position)); };
  switch (site.op.opcode) {
    case Opcode::batch_matmul:
    case Opcode::conv_2d:
    case Opcode::depthwise_conv_2d:
    case Opcode::fully_connected:
    case Opcode::mul:
    case Opcode::transpose_conv: return input * scale(1) / output;
    case Opcode::prelu: return input * std::max(scale(1), 1.0) / output;
    case Opcode::leaky_relu: return input * std::max(std::abs(site.options().alpha), 1.0F) / output;
    case Opcode::squared_difference: return std::pow(common_scale(site), 2) / std::ldexp(output, 14);
    case Opcode::rsqrt: return 1 / (std::sqrt(input) * output);
    case Opcode::softmax: return site.input().type == Type::int16 ? input * site.options().beta * 6553.5 : 0;
    case Opcode::svdf: return std::max(input * scale(1) / scale(4), scale(4) * scale(2) / output);
    case Opcode::unidirectional_sequence_lstm: {
      const double hidden = scale(graph::lstm::hidden_state);
      double largest = std::ldexp(1 / hidden, -30);
      for (int gate = 0; gate < 4; ++gate) {
        largest = std::max({largest, 4096 * input * scale(graph::lstm::input_weights + gate),
                            4096 * hidden * scale(graph::lstm::recurrent_weights + gate)});
      }
      return largest;
    }
    default: return input / output;
  }
}

// Floats and plain integers are not rescaled.
bool rescales(const Site& site) {
  const Type type = site.output().type;
  return type != Type::float32 && (type != Type::int32 || site.op.opcode == Opcode::quantize);
}

Breach check_factor(const Site& site) {
  if (!rescales(site)) return {};
  const double found = largest_factor(site);
  return unless(found < 0x1p29, "has to rescale by {:g}", found);
}

Breach check_add_factor(const Site& site) {
  if (!rescales(site)) return {};
  const double ratio = common_scale(site) / 2 / site.output().scale();
  return unless(ratio < (site.output().type == Type::int8 ? 500'000 : 16'000),
                "has an input scale {:g} times its output's", ratio);
}

Breach check_wide_bias(const Site& site) {
  if (site.input().type != Type::int16) return {};
  if (site.op.has_input(2)) {
    if (site.input(2).type != Type::int64) return {};
    for (const int64_t bias : site.input(2).integers()) {
      if (!is_between(static_cast<double>(bias), -0x1p46, 0x1p46))
        return fmt::format("has the bias {}", bias);
    }
  }
  return unless(largest_factor(site) < 127, "has to rescale by {:g}", largest_factor(site));
}

Breach check_standard_output(const Site& site) {
  const Tensor& output = site.output();
  if (site.op.opcode == Opcode::log_softmax) {
    return unless(!rescales(site) || (output.scale() == 0x1p-4F && output.zero_point() == INT8_MAX),
                  "has the output scale {:g} and zero point {}, not 1/16 and 127", output.scale(),
                  output.zero_point());
  }
  const bool is_unsigned = site.input().type == Type::int8 &&
                           (site.op.opcode == Opcode::softmax || site.op.opcode == Opcode::logistic);
  const int steps = 1 << (8 * size_of(output.type) - (is_unsigned ? 0 : 1));
  const int64_t zero_point = is_unsigned ? lowest(output.type) : 0;
  return unless(is_between(double{output.scale()} * steps, 0.999, 1.001) && output.zero_point() == zero_point,
                "has the output scale {:g} and zero point {}, not 1/{} and {}", output.scale(),
                output.zero_point(), steps, zero_point);
}

// The ranges outside which TFLM fails, or shifts by more bits than a number has.
bool has_usable_scale(const Site& site) {
  const double scale = site.input().scale();
  switch (site.op.opcode) {
    case Opcode::softmax: return is_between(scale * site.options().beta, 0x1.01p-26, DBL_MAX);
    case Opcode::log_softmax: return is_between(scale, 0x1.01p-26, 15);
    case Opcode::rsqrt: return largest_factor(site) >= 0x1p-11;
    case Opcode::hard_swish:
      return is_between(scale, 0x1p-21, 0x1p20) && is_between(scale / site.output().scale(), 0x1p-8, 127);
    default: return is_between(scale, 0x1p-27, site.input().type == Type::int16 ? 4 : 0x1p30);
  }
}

Breach check_usable_scale(const Site& site) {
  const std::string beta =
      site.op.opcode == Opcode::softmax ? fmt::format(", with beta {:g}", site.options().beta) : "";
  return unless(!rescales(site) || has_usable_scale(site),
                "has the input scale {:g} and the output scale {:g}{}", site.input().scale(),
                site.output().scale(), beta);
}

Breach check_row_length(const Site& site) {
  return unless(site.input().shape.back() < 4096, "has rows of {} elements", site.input().shape.back());
}

// Compares the quantized inputs with each output.
Breach check_same_quantization(const Site& site) {
  const Definition& definition = *find_definition(site.op.opcode);
  for (size_t i = 0; i < site.op.inputs.size(); ++i) {
    if (!site.op.has_input(i) || definition.operand(i).role != Operand::Role::data) continue;
    const Tensor& input = site.input(i);
    for (const int index : site.op.outputs) {
      const Tensor& output = site.graph.tensors[index];
      if (input.scales.size() != 1 || output.type == Type::float32 || quantized_alike(input, output))
        continue;
      return fmt::format("has the scale {:g} and zero point {} going in, but {:g} and {} coming out",
                         input.scale(), input.zero_point(), output.scale(), output.zero_point());
    }
  }
  return {};
}

Breach check_compared_scale(const Site& site) {
  const float scale = std::max(site.input(0).scale(), site.input(1).scale());
  return unless(site.input().type != Type::int8 || scale < 1, "has the input scale {:g}", scale);
}

double quotient_factor_of(const Site& site) {
  return double{site.input(0).scale()} / site.input(1).scale() / site.output().scale();
}

Breach check_quotient_factor(const Site& site) {
  return unless(!rescales(site) || is_between(quotient_factor_of(site), 0x1p-20, 0x1p20),
                "has to rescale by {:g}", quotient_factor_of(site));
}

// TFLM shifts by the numerator's spare bits, up to 31, plus the divisor's bits, less the factor's exponent.
Breach check_small_quotients(const Site& site) {
  if (!rescales(site)) return {};
  const Tensor& divisor = site.input(1);
  int64_t largest = 1;
  for (const int64_t value :
       divisor.is_constant() ? divisor.integers() : std::vector<int64_t>{INT8_MIN, INT8_MAX})
    largest = std::max(largest, std::abs(value - divisor.zero_point()));
  return unless(std::ilogb(largest) <= std::ilogb(quotient_factor_of(site)), "divides in int8");
}

Breach check_indices(const Site& site) {
  const size_t table = site.op.opcode == Opcode::embedding_lookup ? 1 : 0;
  const int size = site.input(table).shape[site.options().axis];
  for (const int index : site.input(1 - table).ints()) {
    if (index < 0 || index >= size)
      return fmt::format("has the index {} for an axis of size {}", index, size);
  }
  return {};
}

Breach check_resize_size(const Site& site) {
  const int side = std::max(
      {site.input().shape[1], site.input().shape[2], site.output().shape[1], site.output().shape[2]});
  return unless(side <= longest_side, "has a side of {}", side);
}

Breach check_bilinear_sampling(const Site& site) {
  if (site.options().align_corners && site.options().half_pixel_centers)
    return "sets both align_corners and half_pixel_centers";
  if (check_resize_size(site)) return {};
  for (const int axis : {1, 2}) {
    const int from = site.input().shape[axis];
    const int to = site.output().shape[axis];
    if (bilinear_position(site.options(), from, to, to - 1) >= 1024 * from)
      return fmt::format("stretches {} elements to {}", from, to);
  }
  return {};
}

Breach check_plain_lstm(const Site& site) {
  const std::vector<Operand>& operands = find_definition(site.op.opcode)->operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].role == Operand::Role::unread && site.op.has_input(i))
      return fmt::format("has {}", operands[i].name);
  }
  if (std::isnan(site.options().cell_clip)) return "has a cell clip that is not a number";
  return unless(site.options().activation == Activation::tanh, "has the activation {}",
                name_of(site.options().activation));
}

Breach check_lstm_cell_scale(const Site& site) {
  const float scale = site.input(graph::lstm::cell_state).scale();
  const double power = std::log2(double{scale});
  return unless(is_between(power, -24.5, 0.5) && std::abs(power - std::round(power)) < 1e-3,
                "has the cell scale {:g}", scale);
}

}  // namespace

const Rule clamping_activation{
    "The fused activation is NONE, RELU, RELU6 or RELU_N1_TO_1.", "make the activation a layer of its own",
    [](const Site& site) { return activation_up_to(site, Activation::relu6); }, Stage::options};
const Rule no_activation{"There is no fused activation.", clamping_activation.fix,
                         [](const Site& site) { return activation_up_to(site, Activation::none); },
                         Stage::options};
const Rule window{"Padding is SAME or VALID. Strides, dilations and pool sizes are from 1 to 32767.",
                  export_again, check_window, Stage::options};
const Rule padded_size{
    "A window has at most 65535 positions, and its picture is within the limit for one tensor when padded.",
    "use a smaller window or dilation", check_padded_size};
const Rule factor{"The factor between input and output scales is below 2^29.", recalibrate, check_factor};
const Rule add_factor{
    "An input's scale is below 500000 times the output's for int8, and 16000 times for int16.", recalibrate,
    check_add_factor};
const Rule wide_bias{
    "With int64 sums, the factor between scales is below 127 and a bias is within 2^46 of 0.", recalibrate,
    check_wide_bias};
const Rule standard_output{
    "The output has the scale and zero point that the TensorFlow Lite specification fixes for it.",
    quantize_again, check_standard_output};
const Rule usable_scale{"The scales are within what TFLM's fixed-point approximation can take.", recalibrate,
                        check_usable_scale};
const Rule row_length{"The last axis has at most 4095 elements.",
                      "cut a last softmax off with --head logits, or leave this step to the calling program",
                      check_row_length};
const Rule same_quantization{"Inputs and output share one scale and zero point.",
                             "put a QUANTIZE before the input, as the converter does",
                             check_same_quantization};
const Rule plain_integers{
    "With int32 there is no fused activation. Results wrap, and a divisor of 0 counts as 1.",
    "use MINIMUM and MAXIMUM in place of the activation", [](const Site& site) {
      return site.output().type == Type::int32 ? activation_up_to(site, Activation::none) : Breach();
    }};
const Rule compared_scale{"The scales of int8 inputs are below 1, as TFLM needs.",
                          "multiply both sides by a small constant before comparing them",
                          check_compared_scale};
const Rule quotient_factor{"The factor between input and output scales is from 2^-20 to 2^20.", recalibrate,
                           check_quotient_factor};
const Rule small_quotients{
    "TFLM's int8 DIV shifts too far for some quotients near zero, and nnc64 matches what it then gives on "
    "x86-64: those results are numerically wrong.",
    "multiply by a reciprocal, or leave the DIV in float between DEQUANTIZE and QUANTIZE",
    check_small_quotients, Stage::warning};
const Rule swamped_scores{
    "A huge mask value takes up the whole range of the scores, so that all the others round to one number.",
    "mask with a small number, such as -30, and check that the quantized model is still accurate",
    [](const Site& site) {
      return unless(site.input().scale() < 0x1p12F, "has the input scale {:g}", site.input().scale());
    },
    Stage::warning};
const Rule plain_slice{"There is no ellipsis or new axis.",
                       "index each axis explicitly, and add axes with a reshape",
                       [](const Site& site) {
                         return unless((site.options().ellipsis_mask | site.options().new_axis_mask) == 0,
                                       "has an ellipsis or a new axis");
                       },
                       Stage::options};
const Rule indices_in_range{
    "Constant indices are in range. Computed ones are clamped, where TFLM would fail.",
    "use indices from 0 up", check_indices};
const Rule resize_size{"Heights and widths are at most 32767.", "use a smaller picture", check_resize_size};
const Rule bilinear_sampling{
    "At most one of align_corners and half_pixel_centers is set, and TFLM's 10-bit steps stay inside the "
    "input.",
    "resize by a power of two, with one of the two options", check_bilinear_sampling};
const Rule plain_lstm{"The cell uses tanh, and has no peepholes, projection or layer normalization.",
                      "use keras.layers.LSTM with its default activations", check_plain_lstm, Stage::options};
const Rule lstm_cell_scale{"The cell state's scale is a power of two from 2^-24 to 1.", recalibrate,
                           check_lstm_cell_scale};
const Rule kept_scale{
    "TFLM doesn't rescale here, and nnc64 matches it: if the output's scale differs from the input's, the "
    "result is numerically wrong.",
    "put a ReLU6 straight after a convolution or dense layer, where it is fused; elsewhere, check that the "
    "quantized model is still accurate",
    check_same_quantization, Stage::warning};

}  // namespace nnc64::import::rule
