#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/support/bytes.h"

namespace nnc64::toolchain {

// What nnc64 needs of a linked 32-bit little-endian ELF file.
struct Elf {
  struct Section {
    int address = 0;
    int bytes = 0;
    bool writable = false;
  };

  std::vector<Section> sections;  // those that take memory
  std::map<std::string, int> symbols;
};

// Throws Error if the file is anything else.
Elf read_elf(ByteView file);

}  // namespace nnc64::toolchain
