#pragma once

// Fixed-point programs as text, for people. Weights and tables are left out.

#include <string>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// An access reads `int8 b3+16[40, 1]`: element, buffer, offset and strides.
std::string dump(const Step& step);
std::string dump(const Program& program);

}  // namespace nnc64::fixed
