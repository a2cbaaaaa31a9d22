#pragma once

// int8 softmax by one short division for each output, in place of TFLM's eight long multiplications.
//
// TFLM multiplies an exponential by an approximate reciprocal of the row's sum. That gives the rounded
// quotient unless the quotient all but ties. There are few such pairs of an exponential and a sum, so the
// compiler tries them all, and finds small corrections that make each tie fall as it does in TFLM.

#include <functional>
#include <optional>

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// An output is (numerators[distance] - nudges[sum mod their count] + sum) / (2 sum) steps above the lowest.
struct SoftmaxDivision {
  static constexpr int largest_nudge = 4;

  Numbers numerators;
  Numbers nudges;  // a power of two of them
};

// `exponentials` have 31 fraction bits and sums 19, and the first exponential is in every sum. Nothing if no
// corrections serve all ties, which is rare.
std::optional<SoftmaxDivision> find_softmax_division(
    const Numbers& exponentials, int64_t largest_sum,
    const std::function<int64_t(int64_t, int64_t)>& steps_of_tflm);

}  // namespace nnc64::lower
