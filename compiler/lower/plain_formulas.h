#pragma once

// Formulas for the element-wise operators that compare, divide, or work on plain integers, bools or floats.

#include "compiler/lower/formulas.h"

namespace nnc64::lower {

bool has_plain_formula(const graph::Graph& graph, const Operator& op);
Formula plain_formula_of(Lowering& lowering, const Operator& op);

// a == 0 ? then : otherwise
Value if_zero(const Value& a, const Value& then, const Value& otherwise);

}  // namespace nnc64::lower
