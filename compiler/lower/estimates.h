#pragma once

// int8 results by short products, for scales that a kernel cannot see because they are computed, or change
// from one time step to the next. An estimate has a fraction and a known error. Only where that leaves the
// rounding in doubt, a few times in a hundred, does TFLM's own arithmetic run.

#include <functional>
#include <optional>

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// Takes a function from an operator to one of its numbers, and gives that number for the operator at hand.
using Parameter = std::function<Value(const std::function<int64_t(const Operator&)>&)>;

// What becomes of a rescaled value.
struct Int8Output {
  Value zero_point = 0;
  Value low = INT8_MIN;
  Value high = INT8_MAX;
};
Int8Output output_by(const graph::Graph& graph, const Parameter& parameter);

// A multiplier with a shift of at most 7, and what an estimate needs of it.
struct Rescaling {
  static constexpr int largest_shift = 7;

  static Rescaling of(const Value& mantissa, const Value& shift);

  Value mantissa;
  Value shift;
  Value factor;                  // with 32 bits of fraction
  Value second_rounding;         // how far that moves the edge, in 256ths
  int error = 0;                 // of `second_rounding`
  bool is_mostly_small = false;  // most factors are below 1/256
};

// The output for x, which is quickest if it lies within 256^digits of 0, and must lie within 128 times that.
Value rescaled_by_estimate(const Value& x, int digits, const Rescaling& rescaling, const Int8Output& output);

Value product_by_estimate(const graph::Graph& graph, const Parameter& parameter, const Value& a,
                          const Value& b);

// int8 ADD or SUB by two short products. Only a result that they leave in doubt takes TFLM's three long ones.
Value sum_by_estimate(const graph::Graph& graph, Opcode opcode, const Parameter& parameter, const Value& a,
                      const Value& b, const std::optional<Value>& known_part = {});
// With a table of this for each element of a constant b, that takes one product.
int64_t known_part_of_sum(const graph::Graph& graph, const Operator& op, int64_t b);

}  // namespace nnc64::lower
