#pragma once

#include <vector>

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// The tuned kernels for a step that is a fixed::Map: the smallest first, then any that buy speed with bytes.
std::vector<Kernel> map_kernels(const Task& task);

}  // namespace nnc64::kernels
