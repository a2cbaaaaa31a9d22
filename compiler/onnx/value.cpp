#include "compiler/onnx/value.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/onnx/checks.h"

namespace nnc64::onnx {
namespace {

std::vector<int> strides_of(const Shape& shape) {
  std::vector<int> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

// The elements that lie `strides` apart along each axis of `shape`.
Value strided(const Value& value, const Shape& shape, const std::vector<int>& strides) {
  Value result{shape, std::vector<Element>(checked_count(shape)), value.is_integer};
  std::vector<int> index(shape.size());
  int from = 0;
  for (Element& element : result.elements) {
    element = value.elements[from];
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

bool is_same_along(const Value& value, int axis) {
  const int inner = value.count(axis + 1, value.rank());
  for (int at = 0; at < value.size(); ++at) {
    if (at / inner % value.shape[axis] > 0 && value.elements[at] != value.elements[at - inner]) return false;
  }
  return true;
}

template <typename Change>
Value combined(const Value& value, const Value& operand, Change change) {
  const Shape shape = broadcast_shape(value.shape, operand.shape);
  Value result = broadcast(value, shape);
  const std::vector<double> numbers = broadcast(operand, shape).numbers();
  for (size_t at = 0; at < numbers.size(); ++at) change(result.elements[at], numbers[at]);
  return result;
}

}  // namespace

int Value::axis(int given) const {
  require(given >= -rank() && given < rank(), "an axis is out of range");
  return given < 0 ? given + rank() : given;
}

int Value::count(int first, int end) const {
  return graph::element_count(std::span(shape).subspan(first, end - first));
}

bool Value::is_constant() const {
  return std::ranges::all_of(elements, [](const Element& element) { return element.place == nowhere; });
}

std::vector<double> Value::numbers() const {
  if (!is_constant()) {
    throw blocker("has weights, sizes or indices that depend on the input",
                  "use fixed ones, and export after model.eval()");
  }
  std::vector<double> result(elements.size());
  std::ranges::transform(elements, result.begin(), &Element::offset);
  return result;
}

std::vector<int> Value::ints() const {
  std::vector<int> result(elements.size());
  std::ranges::transform(numbers(), result.begin(), clamped_to_int);
  return result;
}

double Value::number() const {
  require(size() == 1, "an operand must be one number");
  return numbers()[0];
}

Value constant(const Array& array) {
  Value value = constant(array.shape, array.numbers);
  value.is_integer = array.is_integer;
  return value;
}

Value constant(const Shape& shape, const std::vector<double>& numbers) {
  Value value = zeros(shape);
  require(numbers.size() == value.elements.size(), "it has the wrong number of weights");
  for (size_t at = 0; at < numbers.size(); ++at) value.elements[at].offset = numbers[at];
  return value;
}

Value scalar(double number) { return constant({}, {number}); }

Value zeros(const Shape& shape) { return {shape, std::vector<Element>(checked_count(shape))}; }

Value mapped(Value value, const std::function<double(double)>& function) {
  const std::vector<double> numbers = value.numbers();
  for (size_t at = 0; at < numbers.size(); ++at) value.elements[at].offset = function(numbers[at]);
  return value;
}

Value paired(const Value& a, const Value& b, const std::function<double(double, double)>& function) {
  return combined(a, b,
                  [&](Element& element, double right) { element.offset = function(element.offset, right); });
}

Value reshaped(Value value, const Shape& shape) {
  if (checked_count(shape) != value.size()) {
    require(false, fmt::format("{} can't take the shape {}", graph::to_string(value.shape),
                               graph::to_string(shape)));
  }
  value.shape = shape;
  return value;
}

Value transposed(const Value& value, const Axes& order) {
  require(std::ranges::is_permutation(order, all_axes(value.rank())),
          "its order of axes doesn't fit its input");
  const std::vector<int> old_strides = strides_of(value.shape);
  Shape shape;
  std::vector<int> strides;
  for (const int axis : order) {
    shape.push_back(value.shape[axis]);
    strides.push_back(old_strides[axis]);
  }
  return strided(value, shape, strides);
}

Value taken(const Value& value, int axis, const std::vector<int>& indices) {
  const int size = value.shape[axis];
  const int inner = value.count(axis + 1, value.rank());
  Value result{.shape = value.shape, .is_integer = value.is_integer};
  result.shape[axis] = static_cast<int>(indices.size());
  result.elements.reserve(checked_count(result.shape));
  for (int row = 0; row < value.count(0, axis); ++row) {
    for (const int index : indices) {
      require(index >= -size && index < size, "an index is out of range");
      const auto first = value.elements.begin() + (row * size + (index < 0 ? index + size : index)) * inner;
      result.elements.insert(result.elements.end(), first, first + inner);
    }
  }
  return result;
}

Value sliced(const Value& value, int axis, int start, int count) {
  require(start >= 0 && count >= 0 && count <= value.shape[axis] - start, "a part lies outside its whole");
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), start);
  return taken(value, axis, indices);
}

Value joined(const std::vector<Value>& values, int axis) {
  Value result{.shape = values[0].shape, .is_integer = values[0].is_integer};
  result.shape[axis] = 0;
  for (const Value& value : values) {
    Shape others = value.shape;
    require(value.rank() == result.rank(), "its inputs have different numbers of axes");
    others[axis] = result.shape[axis] += value.shape[axis];
    require(others == result.shape, "the shapes of its inputs don't fit together");
    checked_count(result.shape);
  }
  for (int row = 0; row < result.count(0, axis) && result.count(axis, result.rank()) > 0; ++row) {
    for (const Value& value : values) {
      const int run = value.count(axis, value.rank());
      std::copy_n(value.elements.begin() + row * run, run, std::back_inserter(result.elements));
    }
  }
  return result;
}

Shape broadcast_shape(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    require(a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1, "the shapes of its inputs don't broadcast");
    if (a[axis] == 1) a[axis] = b[axis];
  }
  return a;
}

Value broadcast(const Value& value, const Shape& shape) {
  if (value.shape == shape) return value;
  require(broadcast_shape(value.shape, shape) == shape, "the shapes of its inputs don't broadcast");
  Shape from = value.shape;
  from.insert(from.begin(), shape.size() - from.size(), 1);
  std::vector<int> strides = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) strides[axis] *= from[axis] == 1 ? 0 : 1;
  return strided(value, shape, strides);
}

Value with_rank(Value value, int rank) {
  value.shape.insert(value.shape.begin(), std::max(rank - value.rank(), 0), 1);
  return value;
}

Value shrunk(Value value) {
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.shape[axis] > 1 && is_same_along(value, axis)) value = sliced(value, axis, 0, 1);
  }
  return value;
}

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Axes inverse(const Axes& order) {
  Axes result(order.size());
  for (size_t at = 0; at < order.size(); ++at) result[order[at]] = static_cast<int>(at);
  return result;
}

Axes with_last(int rank, int axis) {
  Axes order = all_axes(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Axes layout_of(const Value& value) {
  const std::vector<int> strides = strides_of(value.shape);
  const auto distance = [&](int axis) {
    if (value.shape[axis] <= 1 || value.elements.empty()) return INT32_MAX;
    const int step = std::abs(value.elements[strides[axis]].place - value.elements[0].place);
    return step == 0 ? INT32_MAX : step;
  };
  Axes order = all_axes(value.rank());
  std::ranges::stable_sort(order, std::greater(), distance);
  return order;
}

Factored factored(const Value& value) {
  Factored parts{value, zeros(value.shape), zeros(value.shape)};
  for (int at = 0; at < value.size(); ++at) {
    Element& element = parts.bare.elements[at];
    parts.scale.elements[at].offset = std::exchange(element.scale, 1);
    if (element.place != nowhere) parts.offset.elements[at].offset = std::exchange(element.offset, 0);
  }
  return {std::move(parts.bare), shrunk(std::move(parts.scale)), shrunk(std::move(parts.offset))};
}

std::optional<Factored> factored_across(const Value& value, const Axes& axes) {
  Factored parts = factored(value);
  const auto varies = [&](int axis) { return parts.scale.shape[axis] > 1 || parts.offset.shape[axis] > 1; };
  return std::ranges::any_of(axes, varies) ? std::nullopt : std::optional(std::move(parts));
}

std::optional<double> common_scale(const Value& value) {
  if (value.elements.empty()) return {};
  const float scale = value.elements[0].scale;
  const auto is_alike = [&](const Element& element) { return element.scale == scale && element.offset == 0; };
  return scale != 0 && std::ranges::all_of(value.elements, is_alike) ? std::optional(scale) : std::nullopt;
}

Value times(const Value& value, const Value& factor) {
  if (is_all(factor, 0)) return zeros(broadcast_shape(value.shape, factor.shape));
  return combined(value, factor, [](Element& element, double number) {
    if (element.place != nowhere) element.scale = static_cast<float>(element.scale * number);
    element.offset *= number;
  });
}

Value plus(const Value& value, const Value& term) {
  return combined(value, term, [](Element& element, double number) { element.offset += number; });
}

Value times(const Value& value, double factor) { return times(value, scalar(factor)); }

Value plus(const Value& value, double term) { return plus(value, scalar(term)); }

bool is_all(const Value& value, double number) {
  return std::ranges::all_of(value.elements, [&](const Element& element) {
    return element.place == nowhere && element.offset == number;
  });
}

}  // namespace nnc64::onnx
