#pragma once

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

const std::vector<Method>& dot_methods();
const std::vector<Method>& depthwise_methods();

}  // namespace nnc64::kernels
