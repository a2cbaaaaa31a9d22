#pragma once

// Runs one kernel in the simulator, with no toolchain.

#include <gtest/gtest.h>

#include <map>

#include "compiler/select/rig.h"

namespace nnc64::testing {

// Memory starts out random, the buffers lie at odd addresses, and the kernel may write only to its own code,
// its workspace, its zero page and the buffers that are not constant. Some kernels also run in slices.
class Bench {
 public:
  Bench(const kernels::Task& task, const kernels::Kernel& kernel, bool compact_runtime = false,
        std::optional<select::InPlace> in_place = {});

  // False if the kernel is too large to run.
  [[nodiscard]] bool fits() const { return rig_.has_value(); }

  // Fills the buffers that `inputs` names, and runs the kernel and the interpreter. Fails at the first byte
  // of any buffer that differs, or that the kernel changed and the interpreter did not; and if the
  // kernel took longer than its worst case.
  ::testing::AssertionResult matches_interpreter(const std::map<int, Bytes>& inputs);

  [[nodiscard]] const assembler::WorstCase& worst_case() const { return worst_case_; }
  // Of the last run.
  [[nodiscard]] int64_t cycles() const { return cycles_; }
  // The kernel and the runtime that it needs.
  [[nodiscard]] int code_bytes() const { return rig_ ? rig_->code_bytes() : 0; }

 private:
  ::testing::AssertionResult matches_interpreter(select::Rig& rig, const std::map<int, Bytes>& inputs);

  const fixed::Program& program_;
  const fixed::Step& step_;
  std::optional<select::InPlace> in_place_;
  std::optional<select::Rig> rig_;
  std::optional<select::Rig> sliced_rig_;
  int slice_cycles_ = 0;
  assembler::WorstCase worst_case_;
  int64_t cycles_ = 0;
};

}  // namespace nnc64::testing
