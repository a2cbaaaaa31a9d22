#pragma once

// Arithmetic on Values, which the operators are written in. Operands broadcast, and may be constant.

#include "compiler/onnx/builder.h"

namespace nnc64::onnx {

// The same value, with no scales or offsets left to apply unless they are all alike. A function that reads it
// several times then reads one tensor.
Value computed(Builder& builder, const Value& x);

// An operator that works on each element, in whatever order they lie.
Value unary(Builder& builder, Opcode opcode, const Value& x, const graph::Options& options = {});
// One that works on pairs. Its result is laid out like the larger operand.
Value binary(Builder& builder, Opcode opcode, const Value& a, const Value& b);

Value add(Builder& builder, const Value& a, const Value& b);
Value subtract(Builder& builder, const Value& a, const Value& b);
Value multiply(Builder& builder, const Value& a, const Value& b);
Value divide(Builder& builder, const Value& a, const Value& b);
// Either bound may be infinite.
Value clamped(Builder& builder, const Value& x, double low, double high);

// MEAN, SUM or REDUCE_MAX. The result keeps `axes`, with size 1.
Value reduced(Builder& builder, Opcode opcode, const Value& x, const Axes& axes);
// An operator that works on rows, such as SOFTMAX, along any axis.
Value along(Builder& builder, Opcode opcode, const Value& x, int axis);
// Divides by the sum of the magnitudes along an axis.
Value as_shares(Builder& builder, const Value& x, int axis);

// The rows of x times the transposed constant `weights`, which is [outputs, inputs], plus the constant
// `bias`.
Value dense(Builder& builder, const Value& x, const Value& weights, const Value& bias);

// Whether the value comes straight from an operator of this kind.
bool comes_from(const Builder& builder, const Value& value, Opcode opcode);

}  // namespace nnc64::onnx
