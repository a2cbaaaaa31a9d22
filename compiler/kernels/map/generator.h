#pragma once

#include "compiler/kernels/kernel.h"
#include "compiler/kernels/map/formula.h"

namespace nnc64::kernels::map {

// The subroutine that evaluates a formula, with its tables. The kernel is left without a name.
Kernel generate(const Task& task, const Formula& formula, Effort effort);

}  // namespace nnc64::kernels::map
