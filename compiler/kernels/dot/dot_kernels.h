#pragma once

#include <vector>

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

std::vector<Kernel> dot_kernels(const Task& task, const fixed::Dot& dot);
std::vector<Kernel> depthwise_kernels(const Task& task, const fixed::Depthwise& depthwise);

}  // namespace nnc64::kernels
