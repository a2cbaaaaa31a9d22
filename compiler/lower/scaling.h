#pragma once

// From real scales to the integers that TFLM uses in their place.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// TFLM's QuantizeMultiplier. Whether `real` was worked out in float or double is part of each operator.
Multiplier to_multiplier(double real);

// The multiplier of a matrix product with one scale on each side: their product is rounded to float.
Multiplier matrix_multiplier(const Tensor& left, const Tensor& right, float output_scale);

struct Limits {
  int low = 0;
  int high = 0;
};

// What is left of an output's type by a fused activation.
Limits limits_of(const Tensor& output, graph::Activation activation = graph::Activation::none);

// Clamps `value`, leaving out any limit that `type`, which `value` fits already, makes needless.
Value narrow(const Value& value, Limits limits, Type type);

// Adds the zero point to a rescaled value, and clamps.
Value to_output(const Value& rescaled, const Tensor& output,
                graph::Activation activation = graph::Activation::none);

}  // namespace nnc64::lower
