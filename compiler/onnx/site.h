#pragma once

// One node as it is converted, and the table of what converts each type.

#include <functional>
#include <map>

#include "compiler/onnx/arithmetic.h"

namespace nnc64::onnx {

using Values = std::vector<Value>;

struct Site {
  const Node& node;
  int opset;
  Builder& builder;
  std::vector<const Value*> inputs;  // null for one left out

  [[nodiscard]] bool has(size_t position) const { return position < inputs.size() && inputs[position]; }
  [[nodiscard]] const Value& input(size_t position = 0) const {
    require(has(position), "an input is missing");
    return *inputs[position];
  }
  [[nodiscard]] Value input_or(size_t position, double fallback) const {
    return has(position) ? input(position) : scalar(fallback);
  }
  // What older opsets give as an attribute, and newer ones as an input. Empty if it is neither.
  [[nodiscard]] std::vector<int> list(std::string_view attribute, size_t position) const {
    return has(position) ? input(position).ints() : node.integers(attribute);
  }
  [[nodiscard]] Value attribute(std::string_view name) const { return constant(node.attribute(name).array); }
};

struct Conversion {
  std::function<Values(const Site&)> convert;
  // Throws for attributes that can't be converted. It runs even where an earlier blocker hides the inputs.
  void (*check)(const Node&) = nullptr;
  bool needs_constants = false;
};
using Conversions = std::map<std::string, Conversion, std::less<>>;

// The conversion of a node that has one output.
inline Conversion single(const std::function<Value(const Site&)>& convert,
                         void (*check)(const Node&) = nullptr) {
  return {[=](const Site& site) {
            Values outputs;
            outputs.push_back(convert(site));
            return outputs;
          },
          check};
}

// Each is in the file of its name.
Conversions constant_conversions();
Conversions elementwise_conversions();
Conversions layer_conversions();
Conversions move_conversions();
Conversions recurrent_conversions();
Conversions resize_conversions();
Conversions scikit_conversions();
Conversions window_conversions();

// With `pads` as ONNX lists them: the start of each axis, then the end of each. A negative one crops.
Value padded(Builder& builder, const Value& x, const std::vector<int>& pads, double fill);
Value edge_padded(Value x, const std::vector<int>& pads);

// Between ONNX's [batch, channels, height, width], or [batch, channels, width], and TensorFlow Lite's order.
Value channels_last(const Value& x);
Value channels_first(const Value& picture, int rank);

}  // namespace nnc64::onnx
