#pragma once

// Requantization, cut down to the digits that nearly always decide it.
//
// Both of TFLM's roundings fold into one: the result is floor(x * factor + nudge), where the nudge depends
// only on the sign of x. An estimate works out the result and one guard byte below it, and drops the rest.
// It falls short by less than a known error, so it is exact unless the guard byte is within that of
// overflowing. Those few cases call the full routine.

#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {

struct Estimate {
  int node;   // in 256ths of the result
  int error;  // in the same unit
};

// Each of these estimates requantize(x) + addend, for an x that the multiplier's shift leaves within int32.

// Each byte of x looks up its share.
Estimate estimate_by_tables(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend);
// Each byte of x is multiplied by as much of the factor as it needs.
Estimate estimate_by_products(Rewriter& formula, int x, fixed::Multiplier multiplier, int64_t addend);

}  // namespace nnc64::kernels::map
