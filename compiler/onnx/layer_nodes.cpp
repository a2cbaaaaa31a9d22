// Matrix products, normalizations, reductions and softmax.

#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

Value swapped(const Value& matrices) {
  require(matrices.rank() >= 2, "an input is not a matrix");
  return transposed(matrices, with_last(matrices.rank(), matrices.rank() - 2));
}

bool is_one_matrix(const Value& value) {
  return value.is_constant() && value.count(0, value.rank() - 2) == 1;
}

Value product_of_activations(Builder& builder, const Value& a, const Value& b) {
  const Shape batch =
      broadcast_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const int count = checked_count(batch);
  // Each as [batch, rows, depth], which is how the 6502 reads both.
  const auto stacked = [&](const Value& matrices) {
    Shape shape = batch;
    shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
    return reshaped(broadcast(matrices, shape), {count, shape.rbegin()[1], shape.back()});
  };
  const Value left = stacked(a);
  const Value right = stacked(swapped(b));
  require(left.shape[2] == right.shape[2], "its matrices don't fit together");
  const std::optional<double> left_scale = common_scale(left);
  const std::optional<double> right_scale = common_scale(right);
  const std::vector<int> inputs{builder.tensor_of(left_scale ? factored(left).bare : left),
                                builder.tensor_of(right_scale ? factored(right).bare : right)};
  const int result =
      builder.emit(Opcode::batch_matmul, inputs, {count, left.shape[1], right.shape[1]}, {.adjoint_y = true});
  Shape shape = batch;
  shape.insert(shape.end(), {left.shape[1], right.shape[1]});
  return times(reshaped(builder.value_of(result), shape), left_scale.value_or(1) * right_scale.value_or(1));
}

// Both have at least two axes.
Value matrix_product(Builder& builder, const Value& a, const Value& b) {
  const int rank = std::max(a.rank(), b.rank());
  const auto matrix = [](const Value& value) {
    return reshaped(value, {value.shape.rbegin()[1], value.shape.back()});
  };
  if (is_one_matrix(b)) return dense(builder, with_rank(a, rank), swapped(matrix(b)), scalar(0));
  if (is_one_matrix(a)) return swapped(dense(builder, swapped(with_rank(b, rank)), matrix(a), scalar(0)));
  return product_of_activations(builder, a, b);
}

Value matmul(const Site& site) {
  const Value& a = site.input(0);
  const Value& b = site.input(1);
  require(a.rank() > 0 && b.rank() > 0, "an input has no axes");
  Value result =
      matrix_product(site.builder, with_rank(a, 2), b.rank() == 1 ? reshaped(b, {b.size(), 1}) : b);
  if (a.rank() == 1) result.shape.erase(result.shape.end() - 2);
  if (b.rank() == 1) result.shape.pop_back();
  return site.builder.settled(result);
}

Value gemm(const Site& site) {
  const auto operand = [&](size_t position, std::string_view flag) {
    require(site.input(position).rank() == 2, "an input is not a matrix");
    return site.node.integer(flag, 0) != 0 ? swapped(site.input(position)) : site.input(position);
  };
  const Value product = matrix_product(site.builder, operand(0, "transA"), operand(1, "transB"));
  return site.builder.settled(add(site.builder, times(product, site.node.number("alpha", 1)),
                                  times(site.input_or(2, 0), site.node.number("beta", 1))));
}

// A list with a number for each channel, shaped to broadcast against channels-first `x`.
Value by_channel(const Value& list, const Value& x) {
  Shape shape(std::max(x.rank() - 1, 1), 1);
  shape[0] = list.size();
  return constant(shape, list.numbers());
}

void check_batch_norm(const Node& node) {
  if (node.integer("training_mode", 0) != 0 || node.outputs.size() > 1) {
    throw blocker("is in training mode", "export after model.eval(), and keep track_running_stats on");
  }
}

Value batch_norm(const Site& site) {
  const Value& x = site.input();
  const auto operand = [&](size_t position) { return by_channel(site.input(position), x); };
  const double epsilon = site.node.number("epsilon", 1e-5);
  const Value spread = mapped(operand(4), [&](double variance) { return 1 / std::sqrt(variance + epsilon); });
  return plus(times(plus(x, times(operand(3), -1)), times(spread, operand(1))), operand(2));
}

// The axes from `first` on as one, in the order in which they lie, and what puts a result back.
struct Rows {
  Rows(const Value& x, int first) : order(layout_of(x)) {
    std::stable_partition(order.begin(), order.end(), [&](int axis) { return axis < first; });
    value = transposed(x, order);
    shape = value.shape;
    value = reshaped(value, {x.count(0, first), x.count(first, x.rank())});
  }
  [[nodiscard]] Value restored(const Value& rows) const {
    return transposed(reshaped(rows, shape), inverse(order));
  }

  Axes order;
  Shape shape;
  Value value;
};

// Divides by the root mean square of the axes from `first` on, after taking off their mean if `is_centred`.
Value normalized(const Site& site, const Value& x, int first, bool is_centred) {
  // L2_NORMALIZATION is one operator with a 32-bit sum. But it has no epsilon, and its fixed output scale
  // leaves a row of n values 128 / sqrt(n) steps for each standard deviation.
  constexpr int longest_row = 128;
  constexpr double negligible_epsilon = 2e-5;
  Builder& builder = site.builder;
  const double epsilon = site.node.number("epsilon", 1e-5);
  Axes axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + first);
  const Value centred = is_centred ? subtract(builder, x, reduced(builder, Opcode::mean, x, axes)) : x;
  if (const int length = x.count(first, x.rank()); length <= longest_row && epsilon <= negligible_epsilon) {
    const Rows rows(centred, first);
    return times(rows.restored(along(builder, Opcode::l2_normalization, rows.value, 1)), std::sqrt(length));
  }
  const Value variance = reduced(builder, Opcode::mean, multiply(builder, centred, centred), axes);
  return multiply(builder, centred, unary(builder, Opcode::rsqrt, plus(variance, epsilon)));
}

Conversion layer_norm(bool is_centred) {
  return single([=](const Site& site) {
    const Value& x = site.input();
    const Value unit = normalized(site, x, x.axis(site.node.integer("axis", -1)), is_centred);
    return add(site.builder, multiply(site.builder, unit, site.input_or(1, 1)), site.input_or(2, 0));
  });
}

// What idioms.cpp makes of x / sqrt(mean(x * x) + epsilon).
Value rms_along(const Site& site) {
  const Value& x = site.input();
  const Axes order = with_last(x.rank(), x.axis(site.node.integer("axis", -1)));
  return transposed(normalized(site, transposed(x, order), x.rank() - 1, false), inverse(order));
}

Value instance_norm(const Site& site) {
  const Value& x = site.input();
  const Value unit = normalized(site, x, x.axis(2), true);
  return plus(times(unit, by_channel(site.input(1), x)), by_channel(site.input(2), x));
}

Value group_norm(const Site& site) {
  const Value& x = site.input();
  const int groups = site.node.integer("num_groups", 0);
  const int channels = x.shape[x.axis(1)];
  require(groups > 0, "it has no groups");
  const Value grouped = reshaped(x, {x.shape[0], groups, channels / groups, x.count(2, x.rank())});
  const Value unit = normalized(site, grouped, 2, true);
  // Before opset 21, the scale and the bias were by group.
  const auto operand = [&](size_t position) {
    const Value& list = site.input(position);
    return reshaped(list, {groups, list.size() / groups, 1});
  };
  return reshaped(plus(times(unit, operand(1)), operand(2)), x.shape);
}

Value lp_norm(const Site& site) {
  const Value& x = site.input();
  const int axis = x.axis(site.node.integer("axis", -1));
  if (site.node.integer("p", 2) == 2) return along(site.builder, Opcode::l2_normalization, x, axis);
  return as_shares(site.builder, x, axis);
}

// Converts a reduction with `reduce`, which keeps the axes.
Conversion reduction(const std::function<Value(Builder&, const Value&, const Axes&)>& reduce) {
  return single([=](const Site& site) {
    const Value& x = site.input();
    Axes axes = site.list("axes", 1);
    if (axes.empty() && site.node.integer("noop_with_empty_axes", 0) == 0) axes = all_axes(x.rank());
    limit::axes.check(std::ssize(axes));
    for (int& axis : axes) axis = x.axis(axis);
    Value result = reduce(site.builder, x, axes);
    result.is_integer = x.is_integer;
    for (int axis = x.rank(); axis-- > 0 && site.node.integer("keepdims", 1) == 0;) {
      if (std::ranges::count(axes, axis) > 0) result.shape.erase(result.shape.begin() + axis);
    }
    return result;
  });
}

Conversion reduction_by(Opcode opcode) {
  return reduction(
      [=](Builder& builder, const Value& x, const Axes& axes) { return reduced(builder, opcode, x, axes); });
}

Value least(Builder& builder, const Value& x, const Axes& axes) {
  return times(reduced(builder, Opcode::reduce_max, times(x, -1), axes), -1);
}

Value euclidean_length(Builder& builder, const Value& x, const Axes& axes) {
  return unary(builder, Opcode::sqrt, reduced(builder, Opcode::sum, multiply(builder, x, x), axes));
}

Value product(Builder& builder, const Value& x, const Axes& axes) {
  Value result = x;
  for (const int axis : axes) {
    const Value factors = std::exchange(result, sliced(result, axis, 0, 1));
    for (int at = 1; at < factors.shape[axis]; ++at)
      result = multiply(builder, result, sliced(factors, axis, at, 1));
  }
  return result;
}

// A mask's huge offsets would take all of a tensor's steps, and a modest one does as well.
Value with_modest_mask(Value scores) {
  constexpr double huge = -1e4;
  constexpr double modest = -30;
  for (Element& element : scores.elements) {
    if (element.place != nowhere && element.offset <= huge) element = {element.place, 0, modest};
  }
  return scores;
}

Conversion softmax(Opcode opcode) {
  return single([=](const Site& site) {
    const Value x = with_modest_mask(site.input());
    if (site.opset >= 13) return along(site.builder, opcode, x, x.axis(site.node.integer("axis", -1)));
    const Rows rows(x, x.axis(site.node.integer("axis", 1)));
    return rows.restored(along(site.builder, opcode, rows.value, 1));
  });
}

}  // namespace

Conversions layer_conversions() {
  return {
      {"MatMul", single(matmul)},
      {"Gemm", single(gemm)},
      {"BatchNormalization", single(batch_norm, check_batch_norm)},
      {"LayerNormalization", layer_norm(true)},
      {"RMSNormalization", layer_norm(false)},
      {"nnc64.RmsAlong", single(rms_along)},
      {"InstanceNormalization", single(instance_norm)},
      {"GroupNormalization", single(group_norm)},
      {"LpNormalization", single(lp_norm)},
      {"ReduceMean", reduction_by(Opcode::mean)},
      {"ReduceSum", reduction_by(Opcode::sum)},
      {"ReduceMax", reduction_by(Opcode::reduce_max)},
      {"ReduceL2", reduction(euclidean_length)},
      {"ReduceMin", reduction(least)},
      {"ReduceProd", reduction(product)},
      {"Softmax", softmax(Opcode::softmax)},
      {"LogSoftmax", softmax(Opcode::log_softmax)},
  };
}

}  // namespace nnc64::onnx
