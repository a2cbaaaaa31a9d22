#include "tests/kernels/bench.h"

#include <algorithm>

#include "compiler/fixed/interpreter.h"
#include "compiler/fixed/steps.h"

namespace nnc64::testing {
namespace {

constexpr int first_zero_page_byte = 0x10;
constexpr int kernels_for_each_sliced = 8;
constexpr int64_t most_cycles = 2'000'000'000;

}  // namespace

Bench::Bench(const kernels::Task& task, const kernels::Kernel& kernel, bool compact_runtime,
             std::optional<select::InPlace> in_place)
    : program_(task.program),
      step_(task.step),
      in_place_(in_place),
      rig_(select::Rig::load(
          task, kernel, {first_zero_page_byte, compact_runtime, task.options.longest_transfer}, in_place)) {
  if (!rig_) return;
  rig_->restrict_writes();
  worst_case_ = rig_->worst_case();
  if (code_bytes() % kernels_for_each_sliced != 0) return;
  // No tool here can check that relocation, so kernels must do without it.
  const bool may_be_linked = kernel.reu_tables.empty();
  EXPECT_FALSE(may_be_linked && rig_->llvm_mos_source().find("@mos16hi") != std::string::npos)
      << kernel.method;
  slice_cycles_ = 2000 + code_bytes() * 997 % 6000;
  try {
    sliced_rig_ = select::Rig::load(
        task, kernel, {first_zero_page_byte, compact_runtime, task.options.longest_transfer, slice_cycles_},
        in_place);
  } catch (const assembler::CannotPause&) {
    slice_cycles_ = 0;  // the planner would take another kernel
  }
  if (sliced_rig_) sliced_rig_->restrict_writes();
}

::testing::AssertionResult Bench::matches_interpreter(const std::map<int, Bytes>& inputs) {
  if (!rig_) return ::testing::AssertionFailure() << "the kernel does not fit the bench";
  if (sliced_rig_) {
    // A game may begin again in the middle of an inference, so a kernel must not count on having ended.
    std::map<int, Bytes> before;
    for (const int buffer : fixed::buffers_of(step_)) before[buffer] = sliced_rig_->read(buffer);
    for (const auto& [buffer, bytes] : inputs) {
      if (before.contains(buffer)) sliced_rig_->write(buffer, bytes);
    }
    sliced_rig_->run(cycles_ * 2 / 3);
    for (const auto& [buffer, bytes] : before) sliced_rig_->write(buffer, bytes);

    if (auto result = matches_interpreter(*sliced_rig_, inputs); !result)
      return result << ", in slices of " << slice_cycles_;
    if (sliced_rig_->longest_slice() > slice_cycles_) {
      return ::testing::AssertionFailure()
             << fmt::format("a slice of {} cycles took {}", slice_cycles_, sliced_rig_->longest_slice());
    }
  }
  if (auto result = matches_interpreter(*rig_, inputs); !result) return result;
  if (!worst_case_.cycles) return ::testing::AssertionFailure() << worst_case_.obstacle;
  if (cycles_ > *worst_case_.cycles) {
    return ::testing::AssertionFailure()
           << fmt::format("it took {} cycles, and its worst case is {}", cycles_, *worst_case_.cycles);
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult Bench::matches_interpreter(select::Rig& rig, const std::map<int, Bytes>& inputs) {
  std::vector<int> buffers = fixed::buffers_of(step_);
  fixed::Interpreter interpreter(program_);
  for (const auto& [buffer, bytes] : inputs) {
    interpreter.write(buffer, 0, bytes);
    if (std::ranges::count(buffers, buffer) > 0) rig.write(buffer, bytes);
  }
  interpreter.run(step_);

  if (in_place_) std::erase(buffers, in_place_->input);
  std::map<int, Bytes> expected;
  for (const int buffer : buffers) {
    Bytes& bytes = expected[buffer] = rig.read(buffer);
    for (int offset = 0; offset < std::ssize(bytes); ++offset) {
      if (interpreter.is_written(buffer, offset)) bytes[offset] = interpreter.contents(buffer)[offset];
    }
  }
  try {
    const std::optional<int64_t> cycles = rig.run(most_cycles);
    if (!cycles) return ::testing::AssertionFailure() << "the kernel does not end";
    cycles_ = *cycles;
  } catch (const simulator::Fault& fault) {
    return ::testing::AssertionFailure() << fault.what();
  }

  for (const auto& [buffer, bytes] : expected) {
    const Bytes actual = rig.read(buffer);
    const auto [got, wanted] = std::ranges::mismatch(actual, bytes);
    if (got != actual.end()) {
      return ::testing::AssertionFailure() << fmt::format("byte {} of buffer {} is {}, not {}",
                                                          got - actual.begin(), buffer, *got, *wanted);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace nnc64::testing
