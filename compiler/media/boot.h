#pragma once

#include <string>
#include <string_view>

#include "compiler/support/bytes.h"

// What packed programs, disks and cartridges share.
namespace nnc64::media {

// Assembles runtime6502/boot/`file` for `origin`, a page boundary. `equates` goes in front of it, and
// `data` straight after it.
Bytes assemble_boot_code(const std::string& file, int origin, const std::string& equates,
                         const std::string& data = "");

// A program that does its work from the screen's RAM; see runtime6502/boot/start.s and resident.s.
struct Starter {
  std::string file;     // in runtime6502/boot, with the label resident_main
  std::string equates;  // that it needs
  std::string title;    // for the cleared screen: capitals, digits, spaces and line ends
  int entry = 0;        // of the program that it starts
  int end = 0;          // after all that it puts in RAM
  size_t reu_size = 0;  // that it first checks for
};
Bytes starter_program(const Starter& starter);

Bytes with_load_address(int address, ByteView bytes);

// `text` as a name of at most 16 capitals, digits and spaces, which ASCII and PETSCII share.
std::string c64_name(std::string_view text);

}  // namespace nnc64::media
