#pragma once

#include <string>

#include "compiler/plan/plan.h"

namespace nnc64::emit {

// What reu_check, in runtime6502/memory/reu.s, needs to know of the image.
std::string reu_check_equates(const plan::Plan& plan, const Bytes& image);

}  // namespace nnc64::emit
