#pragma once

// Cuts a Map's reduction along its outermost loop, so that no step reads all of a large tensor.
// Exact: sums and maxima of whole numbers do not depend on how their terms are grouped.

#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Up to `parts` steps that store partial results in a new buffer, and one that finishes the formula from
// those. Empty unless the step is a Map with just one sum or maximum.
std::vector<fixed::Step> with_partial_reductions(fixed::Program& program, const fixed::Step& step, int parts);

}  // namespace nnc64::transform
