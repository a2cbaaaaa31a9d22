#pragma once

// What an ONNX tensor holds, told element by element in terms of the graph that is being built.
//
// Reshaping, transposing, slicing, joining and arithmetic with constants only edit this list. They become
// operators when a layer needs its input laid out, and often not then: a convolution finds its channels last
// already, and a dense layer takes order, scales and offsets into its weights.

#include <functional>
#include <optional>
#include <vector>

#include "compiler/onnx/source.h"

namespace nnc64::onnx {

inline constexpr int nowhere = -1;

// offset + scale * what the graph computes at `place`. Places number the elements of all its tensors in turn.
struct Element {
  int place = nowhere;  // for a constant, whose value is its offset
  float scale = 1;
  double offset = 0;

  bool operator==(const Element&) const = default;
};

using Axes = std::vector<int>;

struct Value {
  Shape shape;
  std::vector<Element> elements;
  bool is_integer = false;

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int size() const { return static_cast<int>(elements.size()); }
  // Counts a negative axis from the end, and throws for one that isn't there.
  [[nodiscard]] int axis(int given) const;
  // The elements in the axes from `first` up to `end`.
  [[nodiscard]] int count(int first, int end) const;

  [[nodiscard]] bool is_constant() const;
  // These throw unless it is constant.
  [[nodiscard]] std::vector<double> numbers() const;
  [[nodiscard]] std::vector<int> ints() const;
  [[nodiscard]] double number() const;
};

Value constant(const Array& array);
Value constant(const Shape& shape, const std::vector<double>& numbers);
Value scalar(double number);
Value zeros(const Shape& shape);
// `function` of each element of a constant.
Value mapped(Value value, const std::function<double(double)>& function);
// The same for two, which broadcast.
Value paired(const Value& a, const Value& b, const std::function<double(double, double)>& function);

// Moves, as NumPy has them. Each throws if its arguments don't fit the value.
Value reshaped(Value value, const Shape& shape);
Value transposed(const Value& value, const Axes& order);
Value taken(const Value& value, int axis, const std::vector<int>& indices);
Value sliced(const Value& value, int axis, int start, int count);
Value joined(const std::vector<Value>& values, int axis);
Value broadcast(const Value& value, const Shape& shape);
Shape broadcast_shape(Shape a, Shape b);
// With axes of size 1 in front.
Value with_rank(Value value, int rank);
// The opposite of broadcast: with size 1 for each axis along which nothing changes.
Value shrunk(Value value);

Axes all_axes(int rank);
Axes inverse(const Axes& order);
// All axes in their order, but for `axis`, which comes last.
Axes with_last(int rank, int axis);
// The axes in the order in which the elements lie in the graph, as far as the first few show.
Axes layout_of(const Value& value);

// A value as bare * scale + offset, where those two are shrunk constants.
struct Factored {
  Value bare;
  Value scale;
  Value offset;
};
Factored factored(const Value& value);
// None unless the scale and the offset are each the same all along `axes`.
std::optional<Factored> factored_across(const Value& value, const Axes& axes);
// The one factor that all elements have, if they have no offsets.
std::optional<double> common_scale(const Value& value);

// Arithmetic with a constant, which broadcasts.
Value times(const Value& value, const Value& factor);
Value plus(const Value& value, const Value& term);
Value times(const Value& value, double factor);
Value plus(const Value& value, double term);

// Whether every element of a constant is `number`.
bool is_all(const Value& value, double number);

}  // namespace nnc64::onnx
