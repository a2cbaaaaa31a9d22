#include "compiler/support/prg.h"

#include "compiler/support/error.h"

namespace nnc64 {

uint16_t entry_point(ByteView program) {
  constexpr size_t first_token = 6;
  constexpr uint8_t sys_token = 0x9e;
  if (program.size() <= first_token || (program[0] | program[1] << 8) != basic_start ||
      program[first_token] != sys_token) {
    throw Error("this is not a program that loads at $0801 and starts with a SYS line");
  }
  if (const size_t end = basic_start + program.size() - 2; end > io_area_start) {
    throw Error("the program ends at ${:04X}, but LOAD cannot go past $CFFF", end - 1);
  }
  size_t at = first_token + 1;
  while (at < program.size() && (program[at] == ' ' || program[at] == '(')) ++at;
  size_t address = 0;
  for (; at < program.size() && program[at] >= '0' && program[at] <= '9' && address <= 0xffff; ++at) {
    address = address * 10 + (program[at] - '0');
  }
  if (address == 0 || address > 0xffff) throw Error("the program's SYS line has no plain address");
  return address;
}

}  // namespace nnc64
