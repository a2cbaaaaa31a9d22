#pragma once

// Kernels: the ways to run one step of a fixed-point program on the 6502.

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::kernels {

// Every step has a kernel that needs no more zero page than this.
inline constexpr int least_zero_page_bytes = 32;

struct Options {
  int zero_page_bytes = least_zero_page_bytes;  // available from the symbol `zero_page` on
  // The value of the symbol `compact_runtime`: the shared routines do without large tables and buffers.
  bool compact_runtime = false;
};

// A subroutine named after its step. It may use these symbols, which the planner defines:
//   bufferN     the first byte of buffer N, at any alignment
//   workspace   page-aligned memory that is the kernel's own while it runs
//   zero_page   the first byte of the model's zero page, which no kernel expects to survive between steps
// and any label of runtime6502/, whose file is then linked in. Its own labels start with its name.
// It modifies itself only in CODE segments, so that RODATA may lie in a cartridge.
struct Kernel {
  std::string name;      // of the method, for the profile
  std::string assembly;  // in the ca65 subset of compiler/assembler
  std::string c_source;  // in place of `assembly`: a static function and its tables
  int64_t cycles = 0;    // estimated, for one run on typical data
  int workspace_bytes = 0;
  int zero_page_bytes = least_zero_page_bytes;
};

// What a kernel is asked to do. `label` names the subroutine.
struct Task {
  const fixed::Program& program;
  const fixed::Step& step;
  std::string label;
  Options options;
};

// Every tuned kernel that can run the step; at least one. So that a step's output may overlap its input,
// they keep to these orders:
//   Map        loops in rising order; an element is stored after everything it depends on is read
//   Dot        positions in rising order; a position's whole window is read before its first store,
//              provided that it has at most 256 channels
//   Depthwise  channels in rising order; a channel is read whole before its first store
std::vector<Kernel> tuned_kernels(const Task& task);

// The step as plain C loops: the baseline. Maps keep to their order; the other primitives promise none.
Kernel c_kernel(const Task& task);

}  // namespace nnc64::kernels
