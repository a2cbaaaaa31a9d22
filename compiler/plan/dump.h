#pragma once

// A plan as text, for --dump.

#include <string>

#include "compiler/plan/plan.h"

namespace nnc64::plan {

std::string dump_kernels(const Plan& plan);
std::string dump_places(const Plan& plan);

}  // namespace nnc64::plan
