#include "compiler/onnx/builder.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compiler/real/interpreter.h"

namespace nnc64::onnx {
namespace {

// What arranging a value writes. The operands say all about these, so a second one is the first again.
bool is_repeatable(Opcode opcode, const graph::Options& options) {
  using enum Opcode;
  const bool scales_channels = opcode == depthwise_conv_2d && options.filter_h == 1 &&
                               options.filter_w == 1 && options.stride_h == 1 && options.stride_w == 1;
  return opcode == reshape || opcode == slice || opcode == transpose || opcode == concatenation ||
         opcode == add || opcode == mul || scales_channels || (opcode == gather && options.axis == 0);
}

}  // namespace

bool is_linear_layer(Opcode opcode) {
  using enum Opcode;
  return opcode == fully_connected || opcode == conv_2d || opcode == depthwise_conv_2d ||
         opcode == transpose_conv;
}

Shape compact(Shape shape) {
  constexpr size_t most_axes = 4;
  if (shape.size() > most_axes) std::erase(shape, 1);
  for (; shape.size() > most_axes; shape.erase(shape.begin())) shape[1] *= shape[0];
  return shape.empty() ? Shape{1} : shape;
}

int Builder::add_tensor(graph::Tensor tensor) {
  const int count = checked_count(tensor.shape);
  require(count > 0, "a tensor is empty");
  elements_.add(count);
  for (const std::string wanted = tensor.name; name_uses_[tensor.name]++ > 0;) {
    tensor.name = fmt::format("{}:{}", wanted, name_uses_[wanted]++ - 1);
  }
  records_.push_back({.first_place = next_place_, .root = static_cast<int>(records_.size())});
  next_place_ += count;
  return real::add_tensor(graph_, std::move(tensor));
}

Value Builder::add_input(const std::string& name, const Shape& shape, graph::Type type) {
  const int tensor = add_tensor({.name = name, .type = type, .shape = shape});
  graph_.inputs.push_back({tensor, name});
  return value_of(tensor);
}

void Builder::add_output(const std::string& name, const Value& value) {
  int tensor = tensor_of(value);
  const auto has_it = [&](const graph::Port& port) { return port.tensor == tensor; };
  // A port needs a tensor of its own.
  while (std::ranges::any_of(graph_.inputs, has_it) || std::ranges::any_of(graph_.outputs, has_it)) {
    tensor = emit(Opcode::reshape, {tensor, parameters(compact(value.shape))}, value.shape);
  }
  if (graph_.tensors[tensor].type != graph::Type::float32) {
    throw blocker("is a copy of the indices in the input", "leave it out of what the model returns");
  }
  graph_.outputs.push_back({tensor, name});
}

int Builder::emit(Opcode opcode, const std::vector<int>& inputs, const Shape& shape,
                  const graph::Options& options) {
  const auto key = std::tuple(opcode, inputs, shape);
  const bool may_repeat = is_repeatable(opcode, options);
  if (may_repeat && repeatable_.contains(key)) return repeatable_[key];

  graph::Operator op{.opcode = opcode, .inputs = inputs, .options = options};
  const bool only_moves = real::only_moves(opcode);
  const graph::Type type = only_moves ? graph_.input(op).type : graph::Type::float32;
  bool is_constant = true;
  for (size_t at = 0; at < inputs.size(); ++at) {
    const graph::Tensor& input = graph_.input(op, at);
    is_constant &= input.is_constant();
    const bool is_parameter = opcode != Opcode::concatenation && input.is_constant();
    if (input.type != type && !is_parameter && !(opcode == Opcode::gather && at == 1)) {
      throw blocker("computes with an input that also picks rows of an embedding",
                    "give the model the indices and the other numbers as two inputs");
    }
  }
  // The layer's own name is kept for an operator that computes something.
  const bool is_incidental = only_moves && opcode != Opcode::gather;
  const int output =
      add_tensor({.name = is_incidental ? layer_ + ":moved" : layer_, .type = type, .shape = shape});
  op.outputs = {output};
  const int64_t window = int64_t{options.filter_h} * options.filter_w;
  const int64_t work = std::max(macs(graph_, op), window * graph_.output(op).elements());
  if (is_constant) {
    count_work(work + std::ssize(records_));
    const real::Values values = real::fold(graph_, op)[0];
    return weights(constant(shape, {values.begin(), values.end()}));
  }
  inference_.add(work);
  // Some of these turn out to be unused, or fold into their neighbours.
  limit::operators.check(std::ssize(graph_.operators) / 4);
  records_[output].origin = opcode;
  if (opcode == Opcode::reshape) records_[output].root = records_[inputs[0]].root;
  if (may_repeat) repeatable_.emplace(key, output);
  graph_.operators.push_back(std::move(op));
  return output;
}

int Builder::shared_constant(graph::Tensor tensor) {
  count_work(tensor.elements());
  auto key = std::tuple(tensor.type, tensor.shape, tensor.data);
  if (const auto found = constants_.find(key); found != constants_.end()) return found->second;
  return constants_[std::move(key)] = add_tensor(std::move(tensor));
}

int Builder::weights(const Value& value) {
  real::Values values;
  for (const double number : value.numbers()) {
    if (!(std::abs(number) <= FLT_MAX)) {
      throw blocker("has a weight or a constant that is infinite or not a number",
                    "see whether training diverged; in a mask, use a modest number such as -30");
    }
    values.push_back(static_cast<float>(number));
  }
  return shared_constant(real::float_constant(layer_ + ":weights", value.shape, values));
}

int Builder::parameters(const std::vector<int>& numbers, const Shape& shape) {
  return shared_constant(real::int32_constant("parameters", shape, numbers));
}

int Builder::reshape(int tensor, const Shape& shape) {
  if (graph_.tensors[tensor].shape == shape) return tensor;
  const int root = records_[tensor].root;
  if (graph_.tensors[root].shape == shape) return root;
  return emit(Opcode::reshape, {root, parameters(shape.empty() ? Shape{1} : shape)}, shape);
}

Value Builder::value_of(int tensor) const {
  const graph::Tensor& stored = graph_.tensors[tensor];
  if (stored.is_constant()) {
    const real::Values values = real::values_of(stored);
    return constant(stored.shape, {values.begin(), values.end()});
  }
  Value value = zeros(stored.shape);
  value.is_integer = stored.type != graph::Type::float32;
  int place = records_[records_[tensor].root].first_place;
  for (Element& element : value.elements) element.place = place++;
  return value;
}

int Builder::tensor_at(int place) const {
  if (place == nowhere) return nowhere;
  return static_cast<int>(std::ranges::upper_bound(records_, place, {}, &Record::first_place) -
                          records_.begin()) -
         1;
}

std::optional<int> Builder::sole_source(const Value& value) const {
  if (value.elements.empty()) return {};
  const auto [first, last] = std::ranges::minmax(value.elements, {}, &Element::place);
  if (first.place == nowhere || tensor_at(first.place) != tensor_at(last.place)) return {};
  return tensor_at(first.place);
}

std::optional<std::vector<int>> Builder::stored_order(const Value& value) const {
  const std::optional<int> source = sole_source(value);
  if (!source || graph_.tensors[*source].elements() != value.size()) return {};
  std::vector<int> order(value.size(), nowhere);
  for (int at = 0; at < value.size(); ++at)
    order[value.elements[at].place - records_[*source].first_place] = at;
  if (std::ranges::count(order, nowhere) > 0) return {};
  return order;
}

std::optional<Opcode> Builder::origin(int tensor) const { return records_[records_[tensor].root].origin; }

Value Builder::settled(const Value& value) {
  const std::optional<int> source = sole_source(value);
  if (!source || !is_linear_layer(origin(*source).value_or(Opcode::custom))) return value;
  const std::optional<std::vector<int>> order = stored_order(value);
  if (!order) return value;
  const Shape shape = graph_.tensors[*source].shape;
  const Value stored = reshaped(taken(reshaped(value, {value.size()}), 0, *order), shape);
  if (!factored_across(stored, all_axes(stored.rank() - 1))) return value;
  return reshaped(taken(reshaped(value_of(elements_of(stored)), {value.size()}), 0, inverse(*order)),
                  value.shape);
}

}  // namespace nnc64::onnx
