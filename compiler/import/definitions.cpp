#include <algorithm>

#include "compiler/import/definition.h"
#include "compiler/import/rules.h"
#include "compiler/import/shapes.h"

namespace nnc64::import {
namespace {

using enum graph::Type;
using enum Definition::Kind;
using Role = Operand::Role;
using Operands = std::vector<Operand>;
using Forms = std::vector<Form>;

constexpr Operand input{"input"};
constexpr Operand bias{"bias", Role::constant};
constexpr Operand optional_bias{"bias", Role::constant, {}, true};

constexpr Operand parameter(std::string_view name) { return {name, Role::parameter}; }
constexpr Operand weights(std::optional<int> channel_axis) {
  return {"weights", Role::weights, channel_axis};
}
constexpr Operand unread(std::string_view name) { return {name, Role::unread, {}, true}; }

Operands lstm_operands() {
  Operands operands = {input};
  operands.insert(operands.end(), 8, weights({}));
  operands.insert(operands.end(), 3, unread("peepholes"));
  operands.insert(operands.end(), 4, bias);
  operands.insert(operands.end(), 2, unread("a projection"));
  operands.insert(operands.end(), {{"hidden state", Role::state}, {"cell state", Role::state}});
  operands.insert(operands.end(), 4, unread("layer normalization"));
  return operands;
}

Forms casts() {
  Forms forms;
  for (const Type from : {boolean, int8, int16, int32, float32}) {
    for (const Type to : {int8, int16, int32, float32}) forms.push_back({from, to});
  }
  return forms;
}

std::vector<Definition> make_definitions() {
  const Forms narrow = {{int8, int8}};
  const Forms both = {{int8, int8}, {int16, int16}};
  const Forms moved = {{int8, int8}, {int16, int16}, {int32, int32}};
  const Form floats = {float32, float32};
  const Forms narrow_or_float = {{int8, int8}, floats};
  const Forms numbers = {{int8, int8}, {int16, int16}, {int32, int32}, floats};
  const Forms ordered = {{int8, boolean}, {int32, boolean}, {float32, boolean}};
  const Forms equated = {{boolean, boolean}, {int8, boolean}, {int32, boolean}, {float32, boolean}};
  const Forms logical = {{boolean, boolean}};
  const Forms to_index = {{int8, int32}, {int8, int64}};
  const Form dot8 = {int8, int8, int32, int8};
  const Form dot16 = {int16, int8, int64, int16};
  const Forms dots = {dot8, dot16, {int16, int8, int32, int16}};
  const Forms requantized = {{float32, int8}, {float32, int16}, {int8, int8},  {int8, uint8},
                             {int8, int16},   {int8, int32},    {uint8, int8}, {int16, int8},
                             {int16, int16},  {int16, int32},   {int32, int8}, {int32, int16}};
  const Operands one = {input};
  const Operands two = {input, input};
  const Operands with_axis = {input, parameter("axis")};
  const Operands selected = {{"condition", Role::condition}, input, input};
  const Operands resized = {input, parameter("size")};

  using namespace rule;
  using Rules = std::vector<const Rule*>;
  const Rules unscaled = {&kept_scale};
  const Rules added = {&clamping_activation, &add_factor, &plain_integers};
  const Rules pooled = {&clamping_activation, &window, &padded_size, &kept_scale};
  const Rules convolved = {&clamping_activation, &window, &padded_size, &factor, &wide_bias};
  const Rules sigmoid = {&standard_output, &usable_scale};

  return {
      {Opcode::abs, function, one, narrow_or_float, shapes::same, {&factor}},
      {Opcode::add, arithmetic, two, numbers, shapes::broadcast, added},
      {Opcode::arg_max, function, with_axis, to_index, shapes::arg_extreme},
      {Opcode::arg_min, function, with_axis, to_index, shapes::arg_extreme},
      {Opcode::average_pool_2d, layer, one, both, shapes::pool, pooled},
      {Opcode::batch_matmul, layer, two, narrow, shapes::batch_matmul, {&factor}},
      {Opcode::broadcast_to, copy, {input, parameter("shape")}, moved, shapes::broadcast_to, unscaled},
      {Opcode::cast, function, one, casts(), shapes::same},
      {Opcode::concatenation,
       copy,
       one,
       moved,
       shapes::concatenation,
       {&no_activation, &same_quantization},
       true},
      {Opcode::conv_2d, layer, {input, weights(0), optional_bias}, dots, shapes::convolution, convolved},
      {Opcode::cos, function, one, {floats}, shapes::same},
      {Opcode::depth_to_space, copy, one, narrow, shapes::depth_to_space, unscaled},
      {Opcode::depthwise_conv_2d,
       layer,
       {input, weights(3), optional_bias},
       {dot8, dot16},
       shapes::convolution,
       convolved},
      {Opcode::dequantize,
       function,
       one,
       {{int8, float32}, {uint8, float32}, {int16, float32}},
       shapes::same},
      {Opcode::div,
       arithmetic,
       two,
       {{int8, int8}, {int32, int32}, floats},
       shapes::broadcast,
       {&clamping_activation, &quotient_factor, &plain_integers, &small_quotients}},
      {Opcode::dynamic_update_slice,
       copy,
       {input, input, {"starts", Role::indices}},
       moved,
       shapes::update_slice,
       unscaled},
      {Opcode::elu, function, one, narrow_or_float, shapes::same, {&factor}},
      {Opcode::embedding_lookup,
       copy,
       {{"indices", Role::indices}, input},
       {{int8, int8}, {int8, float32}},
       shapes::embedding_lookup,
       {&indices_in_range, &kept_scale}},
      {Opcode::equal, function, two, equated, shapes::broadcast, {&compared_scale}},
      {Opcode::exp, function, one, {floats}, shapes::same},
      {Opcode::expand_dims, copy, with_axis, moved, shapes::expand_dims, unscaled},
      {Opcode::fill, copy, {parameter("shape"), {"value", Role::constant}}, {}, shapes::fill},
      {Opcode::fully_connected,
       layer,
       {input, weights(0), optional_bias},
       dots,
       shapes::fully_connected,
       {&clamping_activation, &factor, &wide_bias}},
      {Opcode::gather,
       copy,
       {input, {"indices", Role::indices}},
       moved,
       shapes::gather,
       {&indices_in_range, &kept_scale}},
      {Opcode::greater, function, two, ordered, shapes::broadcast, {&compared_scale}},
      {Opcode::greater_equal, function, two, ordered, shapes::broadcast, {&compared_scale}},
      {Opcode::hard_swish, function, one, narrow, shapes::same, {&usable_scale}},
      {Opcode::l2_normalization,
       function,
       one,
       narrow,
       shapes::rows,
       {&no_activation, &standard_output, &row_length}},
      {Opcode::leaky_relu, function, one, both, shapes::same, {&factor}},
      {Opcode::less, function, two, ordered, shapes::broadcast, {&compared_scale}},
      {Opcode::less_equal, function, two, ordered, shapes::broadcast, {&compared_scale}},
      {Opcode::log, function, one, {floats}, shapes::same},
      {Opcode::log_softmax,
       layer,
       one,
       narrow_or_float,
       shapes::rows,
       {&standard_output, &usable_scale, &row_length}},
      {Opcode::logical_and, function, two, logical, shapes::broadcast},
      {Opcode::logical_not, function, one, logical, shapes::same},
      {Opcode::logical_or, function, two, logical, shapes::broadcast},
      {Opcode::logistic, function, one, both, shapes::same, sigmoid},
      {Opcode::max_pool_2d, layer, one, both, shapes::pool, pooled},
      {Opcode::maximum, arithmetic, two, numbers, shapes::broadcast, unscaled},
      {Opcode::mean, function, with_axis, both, shapes::reduction, {&factor}},
      {Opcode::minimum, arithmetic, two, numbers, shapes::broadcast, unscaled},
      {Opcode::mirror_pad, copy, {input, parameter("paddings")}, both, shapes::mirror_pad, unscaled},
      {Opcode::mul,
       arithmetic,
       two,
       numbers,
       shapes::broadcast,
       {&clamping_activation, &factor, &plain_integers}},
      {Opcode::neg, function, one, {floats}, shapes::same},
      {Opcode::not_equal, function, two, equated, shapes::broadcast, {&compared_scale}},
      {Opcode::pack, copy, one, moved, shapes::pack, unscaled, true},
      {Opcode::pad, copy, {input, parameter("paddings")}, both, shapes::pad, unscaled},
      {Opcode::padv2,
       copy,
       {input, parameter("paddings"), {"value", Role::constant}},
       {{int8, int8, int8}, {int16, int16, int16}},
       shapes::pad,
       unscaled},
      {Opcode::prelu, function, two, narrow, shapes::prelu, {&factor}},
      {Opcode::quantize, function, one, requantized, shapes::same, {&factor}},
      {Opcode::reduce_max, function, with_axis, both, shapes::reduction, {&same_quantization}},
      {Opcode::reduce_prod, arithmetic, with_axis, {}, shapes::reduction},
      {Opcode::relu, function, one, both, shapes::same, {&factor}},
      {Opcode::relu6, function, one, narrow, shapes::same, unscaled},
      {Opcode::reshape, copy, {input, unread("shape")}, moved, shapes::reshape, unscaled},
      {Opcode::resize_bilinear,
       function,
       resized,
       narrow,
       shapes::resize,
       {&resize_size, &bilinear_sampling, &kept_scale}},
      {Opcode::resize_nearest_neighbor, function, resized, both, shapes::resize, {&resize_size, &kept_scale}},
      {Opcode::reverse_v2, copy, with_axis, moved, shapes::reverse, unscaled},
      {Opcode::rsqrt, function, one, narrow_or_float, shapes::same, {&factor, &usable_scale}},
      {Opcode::select, copy, selected, moved, shapes::select, unscaled},
      {Opcode::select_v2, copy, selected, moved, shapes::select, unscaled},
      {Opcode::shape, function, {{"input", Role::unread}}, {{int32}, {int64}}, shapes::shape},
      {Opcode::sin, function, one, {floats}, shapes::same},
      {Opcode::slice, copy, {input, parameter("begin"), parameter("size")}, moved, shapes::slice, unscaled},
      {Opcode::softmax,
       function,
       one,
       {{int8, int8}, {int8, int16}, {int16, int16}},
       shapes::rows,
       {&factor, &standard_output, &usable_scale, &row_length, &swamped_scores}},
      {Opcode::space_to_depth, copy, one, narrow, shapes::space_to_depth, unscaled},
      {Opcode::split, copy, {parameter("axis"), input}, moved, shapes::split, unscaled},
      {Opcode::split_v, copy, {input, parameter("sizes"), parameter("axis")}, moved, shapes::split, unscaled},
      {Opcode::sqrt, function, one, {floats}, shapes::same},
      {Opcode::square, function, one, {floats}, shapes::same},
      {Opcode::squared_difference, function, two, narrow, shapes::broadcast, {&factor}},
      {Opcode::squeeze, copy, one, moved, shapes::view, unscaled},
      {Opcode::strided_slice,
       copy,
       {input, parameter("begin"), parameter("end"), parameter("strides")},
       moved,
       shapes::slice,
       {&plain_slice, &kept_scale}},
      {Opcode::sub, arithmetic, two, numbers, shapes::broadcast, added},
      {Opcode::sum, function, with_axis, both, shapes::reduction, {&factor}},
      {Opcode::svdf,
       layer,
       {input, weights({}), {"time weights", Role::weights}, bias, {"state", Role::state}},
       {{int8, int8, int16, int32, int16, int8}, {int8, int8, int8, int32, int8, int8}},
       shapes::svdf,
       {&factor}},
      {Opcode::tanh, function, one, both, shapes::same, sigmoid},
      {Opcode::tile, copy, {input, parameter("multiples")}, moved, shapes::tile, unscaled},
      {Opcode::transpose, copy, {input, parameter("permutation")}, moved, shapes::transpose, unscaled},
      {Opcode::transpose_conv,
       layer,
       {parameter("output shape"), weights(0), input, optional_bias},
       {dot8},
       shapes::transpose_convolution,
       {&clamping_activation, &window, &padded_size, &factor}},
      {Opcode::unidirectional_sequence_lstm,
       layer,
       lstm_operands(),
       {{int8, int8, int32, int8, int16, int8}},
       shapes::lstm,
       {&plain_lstm, &factor, &lstm_cell_scale}},
      {Opcode::unpack, copy, one, moved, shapes::unpack, unscaled},
  };
}

}  // namespace

const std::vector<Definition>& definitions() {
  static const std::vector<Definition> all = make_definitions();
  return all;
}

const Definition* find_definition(Opcode opcode) {
  const auto found = std::ranges::find(definitions(), opcode, &Definition::opcode);
  return found == definitions().end() ? nullptr : &*found;
}

std::vector<std::string_view> Definition::typed_names() const {
  std::vector<std::string_view> names;
  for (const Operand& each : operands) {
    if (each.is_typed() && std::ranges::count(names, each.name) == 0) names.push_back(each.name);
  }
  return names;
}

std::string Definition::describe(const Form& form) const {
  const std::vector<std::string_view> names = typed_names();
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    text += name_of(form[i]) + (names.size() > 1 ? " " + std::string(names[i]) : "") +
            (i + 1 < names.size() ? ", " : " ");
  }
  return text + "to " + name_of(form.back());
}

}  // namespace nnc64::import
