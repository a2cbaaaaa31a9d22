#pragma once

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

const std::vector<Method>& copy_methods();

}  // namespace nnc64::kernels
