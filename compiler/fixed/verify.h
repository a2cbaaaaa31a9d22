#pragma once

#include <string_view>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// Checks what can be checked of a program without running it: accesses stay inside their buffers, constants
// are not stored to, only a Copy touches the REU, nodes follow their operands and repeats are in order.
// Throws Error, which blames the stage.
void verify(const Program& program, std::string_view stage);

}  // namespace nnc64::fixed
