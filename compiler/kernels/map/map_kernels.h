#pragma once

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// The first suits every map, and is the smallest.
const std::vector<Method>& map_methods();

// For a step that is a Copy within RAM.
Kernel copy_as_map(const Task& task);

}  // namespace nnc64::kernels
