#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "compiler/fixed/arithmetic.h"
#include "tests/kernels/bench.h"

namespace nnc64::testing {
namespace {

// Copies runs between a large buffer, which may lie in the REU, and a small one.
void check_copy(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const bool uses_reu = seed % 2 == 0;
  const int bytes = seed % 3 == 0 ? 256 * (1 + below(3)) : 1 + below(700);
  const int runs = 1 + below(5);
  const int large_bytes = uses_reu ? 0x90000 : 12000;
  const fixed::Program program{.buffers = {{.bytes = large_bytes, .is_in_reu = uses_reu},
                                           {.bytes = runs * bytes},
                                           {.bytes = 4 * runs}}};
  std::map<int, Bytes> inputs;
  for (int buffer = 0; buffer < 3; ++buffer) {
    inputs[buffer].resize(program.buffers[buffer].bytes);
    std::ranges::generate(inputs[buffer], std::ref(random));
  }
  for (int run = 0; run < runs; ++run)
    fixed::write_element(&inputs[2][size_t{4} * run], fixed::Element::int32, below(900));

  // In the REU the runs straddle 512 KB, where its counter wraps.
  fixed::Copy copy{{runs},
                   bytes,
                   {.buffer = 0, .offset = uses_reu ? 0x80000 - below(1000) : 5, .strides = {bytes + 3}},
                   {.buffer = 1, .strides = {bytes}}};
  if (below(2) == 0) copy.input_displacement = {2, fixed::Element::int32, 0, {4}};
  if (below(2) == 0) {
    std::swap(copy.input, copy.output);
    std::swap(copy.input_displacement, copy.output_displacement);
  }
  const fixed::Step step{copy};
  const kernels::Task task{program, step, "step", {.longest_transfer = seed % 4 == 0 ? 128 : 0x8000}};
  const std::vector<kernels::Kernel> kernels = tuned_kernels(task);
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_TRUE(Bench(task, kernels.front()).matches_interpreter(inputs)) << "seed " << seed;
}

TEST(CopyKernels, MatchTheInterpreterInRamAndAcrossTheReusWrap) {
  for (unsigned seed = 0; seed < 40; ++seed) check_copy(seed);
}

}  // namespace
}  // namespace nnc64::testing
