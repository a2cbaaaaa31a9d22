#pragma once

// The assembly of a plan, which the planner measures and the emitter completes.

#include <string>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/plan/plan.h"

namespace nnc64::plan {

// The kernels, the constants and the symbols that kernels may use. `arena` is the arena's first byte.
assembler::Input model_code(const Plan& plan);

// What every source may test before anything else is known.
std::string setting_equates(int zero_page_first, bool compact_runtime);

using kernels::buffer_label;
std::string constant_source(const fixed::Program& program, int buffer);

// Whether a kernel's text names `identifier`.
bool mentions(const kernels::Kernel& kernel, const std::string& identifier);

// The labels of runtime6502/ that a C kernel declares.
std::vector<std::string> runtime_labels(const kernels::Kernel& kernel);

}  // namespace nnc64::plan
