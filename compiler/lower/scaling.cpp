#include "compiler/lower/scaling.h"

#include <cmath>

#include "compiler/graph/edges.h"
#include "compiler/support/error.h"

namespace nnc64::lower {

using graph::Activation;

Multiplier to_multiplier(double real) {
  constexpr int64_t one = int64_t{1} << 31;
  if (!(std::abs(real) < static_cast<double>(one - 1))) {
    throw Error(
        "its scales call for a factor of {:g}, which is past 32-bit arithmetic\n"
        "  help: quantize the model again with a representative_dataset of real inputs",
        real);
  }
  int shift = 0;
  int64_t mantissa = std::llround(std::frexp(real, &shift) * static_cast<double>(one));
  if (mantissa == one) {
    mantissa /= 2;
    ++shift;
  }
  return shift < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(mantissa), shift};
}

Multiplier matrix_multiplier(const Tensor& left, const Tensor& right, float output_scale) {
  return to_multiplier(static_cast<double>(left.scale() * right.scale()) / output_scale);
}

Limits limits_of(const Tensor& output, Activation activation) {
  const auto quantized = [&](float real) {
    return static_cast<int>(graph::quantize(real, output.scale(), output.zero_point(), output.type));
  };
  const auto high = static_cast<int>(highest(output.type));
  switch (activation) {
    case Activation::relu: return {quantized(0), high};
    case Activation::relu6: return {quantized(0), quantized(6)};
    case Activation::relu_n1_to_1: return {quantized(-1), quantized(1)};
    default: return {static_cast<int>(lowest(output.type)), high};
  }
}

Value narrow(const Value& value, Limits limits, Type type) {
  const Value raised = limits.low > lowest(type) ? maximum(value, limits.low) : value;
  return limits.high < highest(type) ? minimum(raised, limits.high) : raised;
}

Value to_output(const Value& rescaled, const Tensor& output, Activation activation) {
  const Limits limits = limits_of(output, activation);
  return clamp(rescaled + output.zero_point(), limits.low, limits.high);
}

}  // namespace nnc64::lower
