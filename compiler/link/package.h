#pragma once

// The files that carry a linked program to a C64.

#include <string>

#include "compiler/link/program.h"
#include "compiler/media/media.h"

namespace nnc64::link {

// `title` names the disk or the cartridge. A cartridge has nothing to gain by packing, and is never packed.
Bytes package(const Program& program, Medium medium, const std::string& title = "nnc64",
              media::Packing packing = media::Packing::none);

// The REU's contents, padded to a real REU's size. If the plan does without one, the smallest, blank.
Bytes reu_file(const Compiled& compiled);

}  // namespace nnc64::link
