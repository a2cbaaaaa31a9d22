#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "tools/simulator/machine.h"

namespace nnc64::testing {

// Calls `resume` until it returns 0, as a careless game would: in between it overwrites the zero page, the
// stack and the registers, and it calls from a different depth each time. Returns each call's cycles, with
// its JSR.
inline std::vector<int64_t> run_slices(simulator::Machine& machine, int resume) {
  constexpr int jsr_cycles = 6;
  constexpr int promised_stack_bytes = 66;
  constexpr int interrupt_flag = 0x04;
  constexpr int decimal_flag = 0x08;
  std::minstd_rand random(1);
  std::vector<int64_t> calls;
  simulator::Registers& registers = machine.registers();
  do {
    Bytes noise(0x200 - 2);
    std::ranges::generate(noise, [&] { return static_cast<uint8_t>(random() >> 8U); });
    machine.write(2, noise);
    registers = {.a = noise[0], .x = noise[1], .y = noise[2]};
    registers.stack = 0xff - noise[3] % 64;
    registers.status = noise[4] & ~decimal_flag;
    calls.push_back(static_cast<int64_t>(machine.call(resume)) + jsr_cycles);
    EXPECT_LE(machine.stack_bytes_used(), promised_stack_bytes);
    EXPECT_EQ(registers.status & interrupt_flag, noise[4] & interrupt_flag);
  } while (registers.a != 0);
  return calls;
}

inline int64_t total_of(const std::vector<int64_t>& calls) { return std::reduce(calls.begin(), calls.end()); }

}  // namespace nnc64::testing
