#pragma once

#include "tools/simulator/bus.h"

namespace nnc64::simulator {

namespace flag {
inline constexpr uint8_t carry = 0x01, zero = 0x02, no_interrupts = 0x04, decimal = 0x08, brk = 0x10,
                         always = 0x20, overflow = 0x40, negative = 0x80;
}

inline constexpr uint16_t stack_page = 0x100;
inline constexpr uint16_t nmi_vector = 0xfffa, reset_vector = 0xfffc, irq_vector = 0xfffe;

// An NMOS 6510 with the 151 documented opcodes.
struct Cpu {
  Registers registers;
  uint64_t cycles = 0;
  uint16_t last_instruction = 0;
  uint8_t lowest_stack = 0xff;
  // CLI, SEI and PLP change the interrupt flag after the CPU has looked at it: this is when one last did.
  uint64_t late_mask_change = never;

  // Runs one instruction, and more until bus.deadline or a breakpoint. Returns false, with `pc` on it, at
  // an opcode that it does not know.
  bool run(Bus& bus);

  void interrupt(Bus& bus, uint16_t vector);
  void push_return_address(Bus& bus, uint16_t address);
  void return_from_subroutine(Bus& bus);
};

}  // namespace nnc64::simulator
