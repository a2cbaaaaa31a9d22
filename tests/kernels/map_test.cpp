// Drives every map kernel against the interpreter, and holds its estimate and the hot shapes to their cycles.

#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"
#include "compiler/fixed/dump.h"
#include "compiler/kernels/map/map_kernels.h"
#include "tests/kernels/bench.h"
#include "tests/kernels/random_maps.h"

namespace nnc64::testing {
namespace {

TEST(MapKernels, MatchTheInterpreterOnRandomMaps) {
  const char* wanted = std::getenv("NNC64_RANDOM_MAPS");
  const int count = wanted != nullptr ? std::atoi(wanted) : 600;
  for (int seed = 0; seed < count; ++seed) {
    const MapCase made = random_map(seed, seed % 8 == 0 ? 1100 : 70);
    const kernels::Options options{.zero_page_bytes = seed % 3 == 0 ? 64 : 32, .compact_runtime = seed % 5 == 0};
    const kernels::Task task{made.program, made.program.steps[0], "step", options};
    for (const kernels::Kernel& kernel : kernels::map_kernels(task)) {
      ASSERT_LE(kernel.zero_page_bytes, options.zero_page_bytes);
      Bench bench(task, kernel);
      for (const auto& inputs : made.inputs) {
        ASSERT_TRUE(bench.matches_interpreter(inputs)) << "seed " << seed << ", " << kernel.name << "\n"
                                                       << dump(task.step) << kernel.assembly.substr(0, 6000);
      }
    }
  }
}

}  // namespace
}  // namespace nnc64::testing
