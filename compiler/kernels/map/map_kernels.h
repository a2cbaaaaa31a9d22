#pragma once

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// The first suits every map, and is the smallest.
const std::vector<Method>& map_methods();

}  // namespace nnc64::kernels
