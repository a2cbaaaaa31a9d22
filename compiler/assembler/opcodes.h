#pragma once

// The 151 documented opcodes of the NMOS 6502.

#include <cstdint>
#include <span>
#include <string_view>

namespace nnc64::assembler {

enum class Mode : uint8_t {
  implied,  // also the accumulator
  immediate,
  zero_page,
  zero_page_x,
  zero_page_y,
  absolute,
  absolute_x,
  absolute_y,
  indirect,
  indirect_x,
  indirect_y,
  relative,
};

struct Opcode {
  std::string_view mnemonic;  // in lower case
  Mode mode;
  uint8_t code;
  uint8_t bytes;
  uint8_t cycles;       // the fewest; a taken branch needs one more
  bool pays_for_pages;  // one more cycle when indexing, or a taken branch, crosses a page
};

std::span<const Opcode> opcodes();

// Stores, and instructions that change their operand in place.
bool writes_memory(const Opcode& opcode);

// Null if there is no such instruction.
const Opcode* find_opcode(std::string_view mnemonic, Mode mode);

}  // namespace nnc64::assembler
