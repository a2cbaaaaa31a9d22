#pragma once

// Runs one kernel in the simulator, with no toolchain.

#include <gtest/gtest.h>

#include <map>

#include "compiler/kernels/kernel.h"
#include "tools/simulator/machine.h"

namespace nnc64::testing {

// Memory starts out random, the buffers lie at odd addresses, and the kernel may write only to its own code,
// its workspace, its zero page and the buffers that are not constant.
class Bench {
 public:
  Bench(const kernels::Task& task, const kernels::Kernel& kernel);

  // Fills the buffers that `inputs` names, and runs the kernel and the interpreter. Fails at the first byte
  // of any buffer that differs, or that the kernel changed and the interpreter did not.
  ::testing::AssertionResult matches_interpreter(const std::map<int, Bytes>& inputs);

  // Of the last run.
  [[nodiscard]] int64_t cycles() const { return cycles_; }
  // The kernel and the runtime that it needs.
  [[nodiscard]] int code_bytes() const { return code_bytes_; }

 private:
  const fixed::Program& program_;
  const fixed::Step& step_;
  simulator::Machine machine_;
  std::vector<uint16_t> buffer_addresses_;
  uint16_t entry_ = 0;
  int code_bytes_ = 0;
  int64_t cycles_ = 0;
};

}  // namespace nnc64::testing
