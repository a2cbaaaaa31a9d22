#pragma once

#include <string>
#include <string_view>

#include "compiler/support/bytes.h"

// What disks and cartridges share.
namespace nnc64::media {

// Assembles runtime6502/boot/`file` for `origin`, a page boundary. `equates` goes in front of it, and
// `data` straight after it.
Bytes assemble_boot_code(const std::string& file, int origin, const std::string& equates,
                         const std::string& data = "");

// `text` as a name of at most 16 capitals, digits and spaces, which ASCII and PETSCII share.
std::string c64_name(std::string_view text);

}  // namespace nnc64::media
