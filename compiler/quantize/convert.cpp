#include "compiler/quantize/convert.h"

#include "compiler/import/definition.h"
#include "compiler/quantize/layer.h"
#include "compiler/real/interpreter.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::quantize {
namespace {

bool has_form(Opcode opcode, Type type) {
  const import::Definition* definition = import::find_definition(opcode);
  return definition != nullptr && std::ranges::any_of(definition->forms, [&](const import::Form& form) {
           return std::ranges::count(form, type) > 0;
         });
}

// Whether each of its outputs is one of its inputs.
bool only_picks(Opcode opcode) {
  return real::only_moves(opcode) || opcode == Opcode::max_pool_2d || opcode == Opcode::reduce_max ||
         opcode == Opcode::maximum || opcode == Opcode::minimum || opcode == Opcode::relu6;
}

// TFLM doesn't rescale in these.
bool keeps_steps(Opcode opcode) {
  return only_picks(opcode) || opcode == Opcode::average_pool_2d || opcode == Opcode::resize_bilinear;
}

// Those that the TensorFlow Lite specification fixes for its output.
std::optional<Steps> standard_steps(Opcode opcode) {
  switch (opcode) {
    case Opcode::logistic:
    case Opcode::softmax: return Steps{1.0F / 256, INT8_MIN};
    case Opcode::l2_normalization:
    case Opcode::tanh: return Steps{1.0F / 128, 0};
    case Opcode::log_softmax: return Steps{1.0F / 16, INT8_MAX};
    default: return {};
  }
}

// The inputs beyond which an operator's int8 output no longer changes, if its outputs span `output`.
Range telling_inputs(Opcode opcode, const Range& output) {
  if (only_picks(opcode) || opcode == Opcode::relu || opcode == Opcode::quantize) return output;
  if (opcode == Opcode::logistic) return {-6.5F, 6.5F};
  if (opcode == Opcode::tanh) return {-3.25F, 3.25F};
  return {-INFINITY, INFINITY};
}

// Narrows each range to what the operators after it can tell apart, so that no steps are wasted.
Ranges needed_ranges(const Graph& graph, const Ranges& observed) {
  Ranges needed(observed.size());
  for (const graph::Port& port : graph.inputs) needed[port.tensor] = observed[port.tensor];
  for (const graph::Port& port : graph.outputs) needed[port.tensor] = observed[port.tensor];
  for (const graph::Variable& variable : graph.variables) needed[variable.after] = observed[variable.after];
  for (size_t at = graph.operators.size(); at-- > 0;) {
    const Operator& op = graph.operators[at];
    Range outputs;
    for (const int output : op.outputs) outputs.add(needed[output]);
    const Range telling = telling_inputs(op.opcode, outputs.with_zero());
    for (const int input : op.inputs) {
      if (input == graph::absent || observed[input].is_empty()) continue;
      // A tensor that is only joined to others may as well have their steps from the start.
      const bool is_joined = only_picks(op.opcode) && sole_consumer(graph, input) != graph::absent;
      const Range& found = is_joined ? telling : observed[input];
      for (const float end : {found.low, found.high})
        needed[input].add(std::clamp(end, telling.low, telling.high));
    }
  }
  return needed;
}

Steps steps_of(const Tensor& tensor) { return {tensor.scale(), tensor.zero_point()}; }

// An edge of plain integers counts in ones.
Steps steps_of(const graph::Edge& edge) { return {edge.scale == 0 ? 1 : edge.scale, edge.zero_point}; }

// The int8 steps with the same values as a byte edge's.
std::optional<Steps> byte_steps(const graph::Edge& edge) {
  if (edge.is_float || size_of(edge.type) != 1) return {};
  return Steps{steps_of(edge).scale, edge.zero_point + (edge.type == Type::uint8 ? INT8_MIN : 0)};
}

bool holds(const Steps& steps, const Range& range) {
  return range.low >= steps.scale * static_cast<float>(INT8_MIN - 1 - steps.zero_point) &&
         range.high <= steps.scale * static_cast<float>(INT8_MAX + 1 - steps.zero_point);
}

Tensor quantized_like(const Tensor& like, Type type, const Steps& steps) {
  return {.name = like.name,
          .type = type,
          .shape = like.shape,
          .scales = {steps.scale},
          .zero_points = {steps.zero_point},
          .is_state = like.is_state};
}

Bytes rounded(const Values& values, const Steps& steps) {
  Bytes bytes;
  for (const float value : values)
    bytes.push_back(static_cast<uint8_t>(graph::quantize(value, steps.scale, steps.zero_point, Type::int8)));
  return bytes;
}

// TFLM rounds a sum twice, both times upwards, as if it were this much larger. That shows where weights and
// inputs are so small that a few units of the sum make a step of the output.
float rounding_excess(float multiplier) {
  int exponent = 0;
  const float mantissa = std::frexp(multiplier, &exponent);
  return exponent < 0 && mantissa > 0 ? 0.5F / mantissa : 0;
}

class Converter {
 public:
  Converter(const Draft& draft, const Ranges& ranges, const real::Model& original)
      : draft_(draft),
        real_(draft.graph),
        original_(original),
        observed_(ranges),
        needed_(needed_ranges(real_, ranges)),
        chosen_(draft.steps),
        made_(real_.tensors.size(), graph::absent) {}

  Graph run() && {
    for (size_t i = 0; i < real_.outputs.size(); ++i) {
      if (const auto steps = byte_steps(original_.outputs[i]))
        chosen_.emplace(real_.outputs[i].tensor, *steps);
    }
    for (size_t i = 0; i < real_.inputs.size(); ++i) add_input(real_.inputs[i], original_.inputs[i]);
    for (const graph::Variable& variable : real_.variables) start_variable(variable);
    for (const Operator& op : real_.operators) {
      index_ = op.index;
      add_operator(op);
    }
    index_ = graph::absent;
    for (size_t i = 0; i < real_.variables.size(); ++i)
      finish_variable(real_.variables[i], graph_.variables[i]);
    for (size_t i = 0; i < real_.outputs.size(); ++i) add_output(real_.outputs[i], original_.outputs[i]);
    return std::move(graph_);
  }

 private:
  [[nodiscard]] bool is_real(int tensor) const {
    return tensor != graph::absent && real_.tensors[tensor].type == Type::float32;
  }

  int add(Tensor tensor) { return real::add_tensor(graph_, std::move(tensor)); }
  int add_int8(int tensor, const Steps& steps) {
    return add(quantized_like(real_.tensors[tensor], Type::int8, steps));
  }

  int add_step(Opcode opcode, int input, Tensor output) {
    const int index = add(std::move(output));
    graph_.operators.push_back({.opcode = opcode, .index = index_, .inputs = {input}, .outputs = {index}});
    return index;
  }

  [[nodiscard]] Steps spanning(int tensor, const Range& range) const {
    if (!std::isfinite(range.with_zero().width())) {
      throw Error(
          "tensor \"{}\" takes infinite values, which no integer can stand for\n  help: check the weights "
          "and the samples",
          harmless(real_.tensors[tensor].name));
    }
    return Steps::spanning(range);
  }

  [[nodiscard]] Steps own_steps(int tensor) const {
    return chosen_.contains(tensor) ? chosen_.at(tensor) : spanning(tensor, needed_[tensor]);
  }

  // ---- Operands

  // Indices and parameters, in the int32 that TFLM wants.
  [[nodiscard]] Tensor plain(int tensor) const {
    const Tensor& found = real_.tensors[tensor];
    return found.type == Type::int64 ? real::int32_constant(found.name, found.shape, found.ints()) : found;
  }

  int operand(int tensor) {
    if (tensor == graph::absent) return tensor;
    if (!is_real(tensor) && made_[tensor] == graph::absent) made_[tensor] = add(plain(tensor));
    if (!is_real(tensor) || !real_.tensors[tensor].is_constant()) return made_[tensor];
    return operand_with(tensor, spanning(tensor, range_of(real::values_of(real_.tensors[tensor]))));
  }

  int operand_with(int tensor, const Steps& steps) {
    const Tensor& found = real_.tensors[tensor];
    if (!found.is_constant() && steps_of(graph_.tensors[made_[tensor]]) == steps) return made_[tensor];
    const auto [version, is_new] = versions_.emplace(std::tuple(tensor, steps.scale, steps.zero_point), 0);
    if (!is_new) return version->second;
    Tensor result = quantized_like(found, Type::int8, steps);
    if (found.is_constant()) {
      result.data = rounded(real::values_of(found), steps);
      return version->second = add(std::move(result));
    }
    result.name += "/rescaled";
    return version->second = add_step(Opcode::quantize, made_[tensor], std::move(result));
  }

  // One scale for each of `least_scales`, which is no finer than that.
  int weights(int tensor, const Values& least_scales, bool channels_lead = true) {
    if (!is_real(tensor)) return operand(tensor);
    if (made_[tensor] != graph::absent) return made_[tensor];
    const Values values = real::values_of(real_.tensors[tensor]);
    const size_t channels = least_scales.size();
    const auto channel_of = [&](size_t i) {
      return channels_lead ? i / (values.size() / channels) : i % channels;
    };
    Tensor result = quantized_like(real_.tensors[tensor], Type::int8, {});
    result.scales = least_scales;
    result.zero_points.resize(channels);
    for (size_t i = 0; i < values.size(); ++i) {
      float& scale = result.scales[channel_of(i)];
      scale = std::max(scale, std::abs(values[i]) / INT8_MAX);
    }
    for (size_t i = 0; i < values.size(); ++i)
      result.data.push_back(
          static_cast<uint8_t>(graph::quantize(values[i], result.scales[channel_of(i)], 0, Type::int8)));
    return made_[tensor] = add(std::move(result));
  }

  // `rectified_step` is the scale of an output that is never negative, or 0.
  int bias(int tensor, int input, int weights, float rectified_step = 0) {
    Values values = real::values_of(real_.tensors[tensor]);
    Values scales = graph_.tensors[weights].scales;
    for (float& scale : scales) scale *= graph_.tensors[input].scale();
    for (size_t i = 0; i < scales.size() && rectified_step > 0; ++i)
      values[i] -= scales[i] * rounding_excess(scales[i] / rectified_step);
    std::vector<int> sums;
    for (size_t i = 0; i < values.size(); ++i)
      sums.push_back(static_cast<int>(graph::quantize(values[i], scales[i % scales.size()], 0, Type::int32)));
    Tensor result = real::int32_constant(real_.tensors[tensor].name, real_.tensors[tensor].shape, sums);
    result.zero_points.resize(scales.size());
    result.scales = std::move(scales);
    return add(std::move(result));
  }

  // ---- Operators

  void add_operator(const Operator& op) {
    if (draft_.floats.contains(op.outputs[0])) return add_float_operator(op);
    if (op.opcode == Opcode::quantize) {
      const int output = op.outputs[0];
      made_[output] =
          chosen_.contains(output) ? operand_with(op.inputs[0], chosen_.at(output)) : operand(op.inputs[0]);
      return;
    }
    // TFLM's int8 DIV is wrong for small quotients.
    if (is_real(op.outputs[0]) && (op.opcode == Opcode::div || !has_form(op.opcode, Type::int8)))
      return add_through_floats(op);
    Operator result = op;
    std::optional<Steps> steps = standard_steps(op.opcode);
    if (is_layer(op) || op.opcode == Opcode::transpose_conv) {
      convert_layer(result);
    } else if (op.opcode == Opcode::unidirectional_sequence_lstm) {
      convert_lstm(result);
    } else if (keeps_steps(op.opcode) && is_real(op.outputs[0])) {
      steps = common_steps(op);
      for (int& input : result.inputs) input = is_real(input) ? operand_with(input, *steps) : operand(input);
    } else {
      for (int& input : result.inputs) input = operand(input);
    }
    for (int& output : result.outputs)
      output = made_[output] =
          is_real(output) ? add_int8(output, steps ? *steps : own_steps(output)) : add(plain(output));
    graph_.operators.push_back(std::move(result));
  }

  // An input's steps, if they will do for the output too; that saves a QUANTIZE.
  [[nodiscard]] Steps common_steps(const Operator& op) const {
    std::vector<int> inputs;
    std::ranges::copy_if(op.inputs, std::back_inserter(inputs), [&](int input) { return is_real(input); });
    Range range;
    for (const int output : op.outputs) range.add(needed_[output]);
    for (const int input : inputs) {
      if (real_.tensors[input].is_constant()) continue;
      const Steps steps = steps_of(graph_.tensors[made_[input]]);
      if (inputs.size() == 1 || holds(steps, range)) return steps;
    }
    // The samples may have missed rows of a table.
    if (inputs.size() == 1) range = range_of(real::values_of(real_.tensors[inputs[0]]));
    return spanning(op.outputs[0], range);
  }

  void convert_layer(Operator& op) {
    // Weights far too small to matter get a scale that keeps the bias and the multiplier in range.
    constexpr float largest_bias = 1 << 22;
    constexpr float least_multiplier = 0x1p-22F;
    const bool is_transposed = op.opcode == Opcode::transpose_conv;
    int& input = op.inputs[is_transposed ? 2 : 0];
    int& offsets = op.inputs.back();
    if (is_transposed) op.inputs[0] = operand(op.inputs[0]);
    input = operand(input);
    Values least_scales = real::values_of(real_.tensors[offsets]);
    const float least_step = own_steps(op.outputs[0]).scale * least_multiplier;
    for (float& scale : least_scales)
      scale = std::max(std::abs(scale) / largest_bias, least_step) / graph_.tensors[input].scale();
    op.inputs[1] = weights(op.inputs[1], least_scales, op.opcode != Opcode::depthwise_conv_2d);
    const bool is_rectified =
        op.options.activation == Activation::relu || op.options.activation == Activation::relu6;
    offsets = bias(offsets, input, op.inputs[1], is_rectified ? own_steps(op.outputs[0]).scale : 0);
  }

  void convert_lstm(Operator& op) {
    namespace lstm = graph::lstm;
    constexpr float least_scale = 1e-6F;
    op.inputs[0] = operand(op.inputs[0]);
    for (int gate = 0; gate < 4; ++gate) {
      for (const int first : {lstm::input_weights, lstm::recurrent_weights})
        op.inputs[first + gate] = weights(op.inputs[first + gate], {least_scale});
      int& offsets = op.inputs[lstm::biases + gate];
      offsets = bias(offsets, op.inputs[0], op.inputs[lstm::input_weights + gate]);
    }
    // The hidden state is the output at every step, whichever of those the model goes on to use.
    const Steps hidden = chosen_[op.outputs[0]] = spanning(op.outputs[0], observed_[op.outputs[0]]);
    op.inputs[lstm::hidden_state] = add_int8(op.inputs[lstm::hidden_state], hidden);
    // Only the cell's last step was seen, so it gets a bit to spare.
    int& cell = op.inputs[lstm::cell_state];
    const int bits = std::ilogb(std::clamp(observed_[cell].magnitude(), 1.0F, 4096.0F)) + 2;
    cell = add(quantized_like(real_.tensors[cell], Type::int16, {std::ldexp(1.0F, bits - 15), 0}));
  }

  // A function that TFLM has only in floats. nnc64 compiles it between a DEQUANTIZE and a QUANTIZE.
  void add_through_floats(const Operator& op) {
    const auto as_floats = [](const Tensor& like) {
      return Tensor{.name = like.name + "/float", .type = Type::float32, .shape = like.shape};
    };
    Operator result = op;
    for (int& input : result.inputs)
      input = add_step(Opcode::dequantize, operand(input), as_floats(real_.tensors[input]));
    const int output = result.outputs[0] = add(as_floats(real_.output(op)));
    graph_.operators.push_back(std::move(result));
    made_[op.outputs[0]] = add_step(Opcode::quantize, output,
                                    quantized_like(real_.output(op), Type::int8, own_steps(op.outputs[0])));
  }

  // ---- Edges and state

  void add_float_operator(Operator op) {
    const int output = op.outputs[0];
    op.inputs = {made_[op.inputs[0]], add(real_.input(op, 1))};
    op.outputs = {made_[output] = add(real_.tensors[output])};
    graph_.operators.push_back(std::move(op));
    leave_floats(output);
  }

  void leave_floats(int tensor) {
    const int next = sole_consumer(real_, tensor);
    if (next != graph::absent && draft_.floats.contains(real_.operators[next].outputs[0])) return;
    enter_with(tensor, own_steps(tensor));
  }

  void enter_with(int tensor, const Steps& steps) {
    Tensor result = quantized_like(real_.tensors[tensor], Type::int8, steps);
    result.name += "/int8";
    made_[tensor] = add_step(Opcode::quantize, made_[tensor], std::move(result));
  }

  void add_input(const graph::Port& port, const graph::Edge& edge) {
    const int tensor = port.tensor;
    const bool is_scaled = is_real(tensor) && !edge.is_float;
    made_[tensor] =
        add(is_scaled ? quantized_like(real_.tensors[tensor], edge.type, steps_of(edge)) : plain(tensor));
    graph_.inputs.push_back({made_[tensor], port.name});
    if (edge.is_float) {
      leave_floats(tensor);
    } else if (is_scaled && edge.type != Type::int8) {
      enter_with(tensor, byte_steps(edge).value_or(own_steps(tensor)));
    }
  }

  void add_output(const graph::Port& port, const graph::Edge& edge) {
    int tensor = operand(port.tensor);
    if (is_real(port.tensor)) {
      Tensor result = quantized_like(real_.tensors[port.tensor], edge.type, steps_of(edge));
      result.name = port.name;
      if (edge.is_float) {
        tensor = add_step(Opcode::dequantize, tensor,
                          {.name = port.name, .type = Type::float32, .shape = result.shape});
      } else if (edge.type == Type::int8) {
        tensor = operand_with(port.tensor, steps_of(edge));
      } else {
        tensor = add_step(Opcode::quantize, tensor, std::move(result));
      }
    }
    graph_.outputs.push_back({tensor, port.name});
  }

  void start_variable(const graph::Variable& variable) {
    graph::Variable& result = graph_.variables.emplace_back(variable);
    if (!is_real(variable.before)) {
      result.before = operand(variable.before);
      return;
    }
    Range range = observed_[variable.before];
    range.add(observed_[variable.after]);
    const Steps steps = chosen_.emplace(variable.after, spanning(variable.after, range)).first->second;
    result.before = made_[variable.before] = add_int8(variable.before, steps);
    Values initial = real::values_of({.type = Type::float32, .data = variable.initial});
    initial.resize(real_.tensors[variable.before].elements());
    result.initial = rounded(initial, steps);
  }

  void finish_variable(const graph::Variable& variable, graph::Variable& result) {
    result.after = is_real(variable.after)
                       ? operand_with(variable.after, steps_of(graph_.tensors[result.before]))
                       : operand(variable.after);
  }

  const Draft& draft_;
  const Graph& real_;
  const real::Model& original_;
  const Ranges& observed_;
  Ranges needed_;
  std::map<int, Steps> chosen_;
  Graph graph_;
  std::vector<int> made_;                                // what each of the draft's tensors became
  std::map<std::tuple<int, float, int>, int> versions_;  // and what it became with other steps
  int index_ = graph::absent;
};

}  // namespace

Graph convert(const Draft& draft, const Ranges& ranges, const real::Model& original) {
  return Converter(draft, ranges, original).run();
}

}  // namespace nnc64::quantize
