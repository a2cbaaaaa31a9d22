// Nodes that exporters write to work out shapes and masks. They are computed here, and leave no operator.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

Value integers(const Shape& shape, const std::vector<int>& numbers) {
  return constant(Array{shape, {numbers.begin(), numbers.end()}, true});
}

Value shape_node(const Site& site) {
  const Value& x = site.input();
  const auto bound = [&](int index) { return std::clamp(index < 0 ? index + x.rank() : index, 0, x.rank()); };
  const int start = bound(site.node.integer("start", 0));
  const int end = std::max(start, bound(site.node.integer("end", x.rank())));
  return integers({end - start}, {x.shape.begin() + start, x.shape.begin() + end});
}

Value constant_of_shape(const Site& site) {
  const Value fill = site.node.has("value") ? reshaped(site.attribute("value"), {}) : scalar(0);
  return broadcast(fill, site.input().ints());
}

Value range_node(const Site& site) {
  const double start = site.input(0).number();
  const double step = site.input(2).number();
  Value result = zeros({std::max(0, clamped_to_int(std::ceil((site.input(1).number() - start) / step)))});
  for (int at = 0; at < result.size(); ++at) result.elements[at].offset = start + at * step;
  result.is_integer = site.input().is_integer;
  return result;
}

Value triangle(const Site& site) {
  Value x = site.input();
  const int rows = x.shape[x.axis(-2)];
  const int columns = x.shape.back();
  const double diagonal = site.input_or(1, 0).number();
  const bool is_upper = site.node.integer("upper", 1) != 0;
  for (int at = 0; at < x.size(); ++at) {
    const int above = at % columns - at / columns % rows;
    if (is_upper ? above < diagonal : above > diagonal) x.elements[at] = {};
  }
  return x;
}

Conversion on_constants(const std::function<Value(const Site&)>& convert) {
  return {.convert = single(convert).convert, .needs_constants = true};
}

Conversion of_each(double (*function)(double)) {
  return on_constants([=](const Site& site) { return mapped(site.input(), function); });
}

Conversion of_pairs(const std::function<double(double, double)>& function) {
  return on_constants([=](const Site& site) { return paired(site.input(0), site.input(1), function); });
}

Value remainder_node(const Site& site) {
  if (site.node.integer("fmod", 0) != 0)
    return paired(site.input(0), site.input(1), [](double a, double b) { return std::fmod(a, b); });
  return paired(site.input(0), site.input(1), [](double a, double b) { return a - b * std::floor(a / b); });
}

}  // namespace

Conversions constant_conversions() {
  return {
      {"Shape", single(shape_node)},
      {"Size", single([](const Site& site) { return integers({}, {site.input().size()}); })},
      // A quantized tensor has no way to hold one.
      {"IsNaN", single([](const Site& site) { return zeros(site.input().shape); })},
      {"ConstantOfShape", on_constants(constant_of_shape)},
      {"Range", on_constants(range_node)},
      {"Trilu", on_constants(triangle)},
      {"Mod", on_constants(remainder_node)},
      {"Ceil", of_each([](double x) { return std::ceil(x); })},
      {"Floor", of_each([](double x) { return std::floor(x); })},
      {"Round", of_each([](double x) { return std::nearbyint(x); })},
      {"Not", of_each([](double x) { return x == 0 ? 1.0 : 0.0; })},
      {"And", of_pairs(std::logical_and())},
      {"Or", of_pairs(std::logical_or())},
      {"Equal", of_pairs(std::equal_to())},
      {"Less", of_pairs(std::less())},
      {"LessOrEqual", of_pairs(std::less_equal())},
      {"Greater", of_pairs(std::greater())},
      {"GreaterOrEqual", of_pairs(std::greater_equal())},
  };
}

}  // namespace nnc64::onnx
