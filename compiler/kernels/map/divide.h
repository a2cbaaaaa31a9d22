#pragma once

#include "compiler/kernels/map/number.h"

namespace nnc64::kernels::map {

// a / b by long division, in line, for a quotient of `quotient_bytes`. `a` is not negative, and `b` lies in
// `divisors`, above 0. Its time hardly depends on the operands.
Number short_quotient(Code& code, const Number& a, const Number& b, fixed::Range divisors,
                      int quotient_bytes);

}  // namespace nnc64::kernels::map
