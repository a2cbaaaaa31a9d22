#pragma once

// int8 ADD, SUB and SQUARED_DIFFERENCE with a table for each input.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

bool has_sum_tables(const graph::Graph& graph, const Operator& op);

// The output element, from the raw bytes of the two input elements.
Value sum_by_tables(Lowering& lowering, const Operator& op, const Value& first_byte,
                    const Value& second_byte);

}  // namespace nnc64::lower
