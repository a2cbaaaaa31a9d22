#pragma once

#include <optional>

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// A kernel for a map that does nothing but sum rows of int16 values times constant 16-bit weights into
// int32, as the time filters of SVDF do. Nothing for any other map.
std::optional<Kernel> product_sums_kernel(const Task& task);

}  // namespace nnc64::kernels
