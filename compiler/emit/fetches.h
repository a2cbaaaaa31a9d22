#pragma once

// Assembly that moves bytes between RAM and the plan's REU or cartridge.

#include <string_view>

#include "compiler/kernels/writer.h"
#include "compiler/plan/plan.h"

namespace nnc64::emit {

void write_transfer(kernels::Writer& code, std::string_view command, std::string_view address,
                    int reu_address, int bytes);
void write_fetch(kernels::Writer& code, const place::Target& target, int address, int image_offset,
                 int bytes);
// All that must happen before the step's kernel is called.
void write_step_fetch(kernels::Writer& code, const plan::Plan& plan, const plan::PlannedStep& step);

}  // namespace nnc64::emit
