#include "compiler/onnx/arithmetic.h"

#include <algorithm>
#include <cmath>

namespace nnc64::onnx {
namespace {

Value flat(const Value& value) { return reshaped(value, {value.size()}); }

// The positions of a value's elements, in the order that takes the least moving.
std::vector<int> cheapest_order(const Builder& builder, const Value& value) {
  if (std::optional<std::vector<int>> order = builder.stored_order(value)) return std::move(*order);
  Value positions = zeros(value.shape);
  for (int at = 0; at < value.size(); ++at) positions.elements[at].offset = at;
  return transposed(positions, layout_of(value)).ints();
}

// An operator on operands of one shape. Without one, the operand itself.
Value elementwise(Builder& builder, std::optional<Opcode> opcode, const std::vector<const Value*>& operands,
                  const graph::Options& options) {
  const Value& first = *operands[0];
  const std::vector<int> order = cheapest_order(builder, first);
  Shape shape;
  for (const int axis : layout_of(first)) shape.push_back(first.shape[axis]);
  std::vector<int> inputs;
  for (const Value* operand : operands) {
    const int tensor = builder.elements_of(reshaped(taken(flat(*operand), 0, order), shape));
    if (inputs.empty()) shape = compact(builder.graph().tensors[tensor].shape);
    inputs.push_back(builder.reshape(tensor, shape));
  }
  const Value result = builder.value_of(opcode ? builder.emit(*opcode, inputs, shape, options) : inputs[0]);
  return reshaped(taken(flat(result), 0, inverse(order)), first.shape);
}

// Columns in the order in which the first row's elements lie.
std::vector<int> column_order(const Value& x) {
  std::vector<int> columns = all_axes(x.shape.back());
  std::ranges::stable_sort(columns, {}, [&](int column) { return x.elements[column].place; });
  return columns;
}

// A dense layer as weights on the rows of `x`.
struct Dense {
  Value x;
  Value weights;
  Value bias;
};

// Moves the scales and offsets of x's columns into the weights and the bias.
void absorb_scales(Dense& layer) {
  const std::optional<Factored> parts = factored_across(layer.x, all_axes(layer.x.rank() - 1));
  if (!parts) return;
  const int columns = layer.x.shape.back();
  const std::vector<double> offsets = broadcast(flat(parts->offset), {columns}).numbers();
  for (int at = 0; at < layer.weights.size(); ++at) {
    layer.bias.elements[at / columns].offset += layer.weights.elements[at].offset * offsets[at % columns];
  }
  layer.weights = times(layer.weights, flat(parts->scale));
  layer.x = parts->bare;
}

// Lets a layer that reads some of the model's features read them all, so that nothing has to pick them.
void absorb_selection(const Builder& builder, Dense& layer) {
  const std::optional<int> source = builder.sole_source(layer.x);
  const int columns = layer.x.shape.back();
  if (!source || builder.origin(*source) || layer.x.size() != columns) return;
  const Value all = builder.value_of(*source);
  if (all.rank() != 2 || all.shape[0] != 1) return;
  Value weights = zeros({layer.bias.size(), all.size()});
  for (int at = 0; at < layer.weights.size(); ++at) {
    const int feature = layer.x.elements[at % columns].place - all.elements[0].place;
    weights.elements[at / columns * all.size() + feature].offset += layer.weights.elements[at].offset;
  }
  layer.x = with_rank(flat(all), layer.x.rank());
  layer.weights = std::move(weights);
}

}  // namespace

Value computed(Builder& builder, const Value& x) {
  return x.is_constant() || factored_across(x, all_axes(x.rank())) ? x : elementwise(builder, {}, {&x}, {});
}

Value unary(Builder& builder, Opcode opcode, const Value& x, const graph::Options& options) {
  return elementwise(builder, opcode, {&x}, options);
}

Value binary(Builder& builder, Opcode opcode, const Value& a, const Value& b) {
  const Shape shape = broadcast_shape(a.shape, b.shape);
  const int rank = static_cast<int>(shape.size());
  Value left = shrunk(with_rank(a, rank));
  Value right = shrunk(with_rank(b, rank));
  const Shape distinct = broadcast_shape(left.shape, right.shape);
  if (left.shape == right.shape || distinct != compact(distinct)) {
    left = broadcast(left, distinct);
    right = broadcast(right, distinct);
    return broadcast(elementwise(builder, opcode, {&left, &right}, {}), shape);
  }
  const Axes order = layout_of(broadcast(left.size() >= right.size() ? left : right, distinct));
  left = transposed(left, order);
  right = transposed(right, order);
  const int result = builder.emit(opcode, {builder.tensor_of(left), builder.tensor_of(right)},
                                  broadcast_shape(left.shape, right.shape));
  return broadcast(transposed(builder.value_of(result), inverse(order)), shape);
}

Value add(Builder& builder, const Value& a, const Value& b) {
  if (b.is_constant()) return plus(a, b);
  return a.is_constant() ? plus(b, a) : binary(builder, Opcode::add, a, b);
}

Value subtract(Builder& builder, const Value& a, const Value& b) {
  return a.is_constant() || b.is_constant() ? add(builder, a, times(b, -1))
                                            : binary(builder, Opcode::sub, a, b);
}

Value multiply(Builder& builder, const Value& a, const Value& b) {
  if (b.is_constant()) return times(a, b);
  if (a.is_constant()) return times(b, a);
  // Factors wait outside the product, for a layer to take them.
  const std::optional<double> left = common_scale(a);
  const std::optional<double> right = common_scale(b);
  return times(binary(builder, Opcode::mul, left ? factored(a).bare : a, right ? factored(b).bare : b),
               left.value_or(1) * right.value_or(1));
}

Value divide(Builder& builder, const Value& a, const Value& b) {
  if (!b.is_constant()) return binary(builder, Opcode::div, a, b);
  return times(a, mapped(b, [](double divisor) { return 1 / divisor; }));
}

// Only RELU and RELU6 fuse into a layer, so other bounds are moved to theirs and back.
Value clamped(Builder& builder, const Value& x, double low, double high) {
  constexpr double relu6_top = 6;
  if (x.is_constant()) return mapped(x, [&](double number) { return std::min(std::max(number, low), high); });
  if (low >= high) return plus(zeros(x.shape), high);
  if (std::isinf(low) && std::isinf(high)) return x;
  if (std::isinf(low)) return times(clamped(builder, times(x, -1), -high, INFINITY), -1);
  if (std::isinf(high)) return plus(unary(builder, Opcode::relu, plus(x, -low)), low);
  const double factor = relu6_top / (high - low);
  return plus(times(unary(builder, Opcode::relu6, times(plus(x, -low), factor)), 1 / factor), low);
}

Value reduced(Builder& builder, Opcode opcode, const Value& x, const Axes& axes) {
  require(x.size() > 0, "a tensor is empty");
  Shape kept = x.shape;
  for (const int axis : axes) kept[axis] = 1;
  if (kept == x.shape) return x;
  std::optional<Factored> parts = opcode == Opcode::sum ? std::nullopt : factored_across(x, axes);
  if (parts && opcode == Opcode::reduce_max && std::ranges::min(parts->scale.numbers()) < 0) parts.reset();

  // Neighbours that are both reduced, or both kept, become one axis if there are too many for TFLM.
  const Axes order = layout_of(x);
  Shape from;
  Shape to;
  std::vector<int> positions;
  for (const int axis : order) {
    const bool is_reduced = kept[axis] != x.shape[axis];
    const bool follows_reduced = !positions.empty() && positions.back() + 1 == std::ssize(from);
    if (x.rank() > 4 && !from.empty() && (is_reduced == follows_reduced || x.shape[axis] == 1)) {
      from.back() *= x.shape[axis];
      to.back() *= kept[axis];
      continue;
    }
    if (is_reduced) positions.push_back(static_cast<int>(from.size()));
    from.push_back(x.shape[axis]);
    to.push_back(kept[axis]);
  }
  const int input = builder.tensor_of(reshaped(transposed(parts ? parts->bare : x, order), from));
  const int output = builder.emit(opcode, {input, builder.parameters(positions)}, to, {.keep_dims = true});
  const Shape laid_out = transposed(zeros(kept), order).shape;
  const Value result = transposed(reshaped(builder.value_of(output), laid_out), inverse(order));
  return parts ? plus(times(result, parts->scale), parts->offset) : result;
}

Value along(Builder& builder, Opcode opcode, const Value& x, int axis) {
  Axes order = layout_of(x);
  std::erase(order, axis);
  order.push_back(axis);
  // A softmax takes a factor as its beta.
  const double beta = opcode == Opcode::softmax ? std::max(common_scale(x).value_or(0), 0.0) : 0;
  const Value rows = transposed(beta > 0 ? factored(x).bare : x, order);
  Shape shape = rows.shape;
  if (rows.rank() > 4) shape = {rows.count(0, rows.rank() - 1), shape.back()};
  const int result = builder.emit(opcode, {builder.tensor_of(reshaped(rows, shape))}, shape,
                                  {.beta = beta > 0 ? static_cast<float>(beta) : 1});
  return transposed(reshaped(builder.value_of(result), rows.shape), inverse(order));
}

// TFLM's DIV fails on a zero, so this multiplies twice by RSQRT.
Value as_shares(Builder& builder, const Value& x, int axis) {
  const Value magnitudes = comes_from(builder, x, Opcode::logistic) ? x : unary(builder, Opcode::abs, x);
  const Value root = unary(builder, Opcode::rsqrt, reduced(builder, Opcode::sum, magnitudes, {axis}));
  return multiply(builder, multiply(builder, x, root), root);
}

Value dense(Builder& builder, const Value& x, const Value& weights, const Value& bias) {
  require(x.rank() > 0 && x.size() > 0 && weights.rank() == 2 && weights.shape[1] == x.shape.back(),
          "its weights don't fit its input");
  const int last = x.rank() - 1;
  const int outputs = weights.shape[0];
  Axes order = layout_of(x);
  std::erase(order, last);
  order.push_back(last);
  Dense layer{transposed(x, order), constant(weights.shape, weights.numbers()),
              constant({outputs}, broadcast(bias, {outputs}).numbers())};
  Shape shape = layer.x.shape;
  shape.back() = outputs;

  absorb_scales(layer);
  absorb_selection(builder, layer);
  const std::vector<int> columns = column_order(layer.x);
  const int rows = layer.x.count(0, last);
  const int input = builder.tensor_of(reshaped(taken(layer.x, last, columns), {rows, layer.x.shape.back()}));
  const int output =
      builder.emit(Opcode::fully_connected,
                   {input, builder.weights(taken(layer.weights, 1, columns)), builder.weights(layer.bias)},
                   {rows, outputs});
  return transposed(reshaped(builder.value_of(output), shape), inverse(order));
}

bool comes_from(const Builder& builder, const Value& value, Opcode opcode) {
  const std::optional<int> source = builder.sole_source(value);
  return source && builder.origin(*source) == opcode && common_scale(value) == 1;
}

}  // namespace nnc64::onnx
