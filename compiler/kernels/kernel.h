#pragma once

// Kernels: the ways to run one step of a fixed-point program on the 6502.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::kernels {

// Every step has a kernel that needs no more zero page than this.
inline constexpr int least_zero_page_bytes = 32;

struct Options {
  int zero_page_bytes = least_zero_page_bytes;  // available from the symbol `zero_page` on
  int reu_bytes = 0;                            // the most that one kernel's tables may take of an REU
  int longest_transfer = 0x8000;                // of one DMA, which holds interrupts up
};

enum class Alignment : uint8_t { anywhere, in_page, on_page };

// A part of a kernel that is placed on its own, so nothing falls through into it.
struct Chunk {
  // Only code may be written to, since tables and weights may lie in a cartridge.
  enum class Kind : uint8_t { code, table, weights };

  Kind kind = Kind::code;
  Alignment alignment = Alignment::anywhere;
  std::string lines;  // in the ca65 subset of compiler/assembler
  Bytes data;         // follows the lines
};

// Data that stays in the REU. Its label is its address there.
struct ReuTable {
  std::string label;
  int bytes = 0;
  std::function<Bytes()> contents;  // made on demand, since a model's candidates have hundreds of megabytes
  int alignment = 256;              // a power of two, up to 64 KB
  bool is_shared = false;           // every kernel that has a table with this label has the same one
};

struct CFunction {
  std::string source;
  std::set<std::string> runtime_labels;  // those that it declares
  int64_t rough_cycles = 0;              // C cannot be timed before it is compiled
  int table_entries = 0;
};

// A subroutine named after its step. It may use these symbols, which the planner defines:
//   bufferN     the first byte of buffer N, at any alignment
//   workspace   page-aligned memory that is the kernel's own while it runs
//   zero_page   the first byte of the model's zero page, which no kernel expects to survive between steps
// and any label of runtime6502/, whose file is then linked in. Its own labels start with its name.
//
// A kernel with tables in the REU runs with I/O visible, and does its own transfers. None of them may cross
// a multiple of 512 KB, where the REU's address counter wraps.
struct Kernel {
  std::string_view method;
  std::vector<Chunk> chunks;
  std::vector<ReuTable> reu_tables;
  std::optional<CFunction> c;  // in place of the chunks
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

struct Method {
  std::string_view name;  // for the profile; variants of one method may share it
  std::function<std::optional<Kernel>(const Task&)> write;

  // Nothing if the method does not suit the step.
  [[nodiscard]] std::optional<Kernel> operator()(const Task& task) const;
};

// The methods for this kind of step; at least one suits it. So that a step's output may overlap its input,
// their kernels keep to these orders:
//   Map        loops in rising order; an element is stored after everything it depends on is read
//   Dot        positions in rising order; a position's whole window is read before its first store,
//              provided that it has at most 256 channels
//   Depthwise  channels in rising order; a channel is read whole before its first store
//   Copy       bytes in rising order
const std::vector<Method>& tuned_methods(const fixed::Step& step);
// The kernel of each of them that suits the step.
std::vector<Kernel> tuned_kernels(const Task& task);

// The step as plain C loops: the baseline. Maps keep to their order; the other primitives promise none.
Kernel c_kernel(const Task& task);

std::string buffer_label(int buffer);
// The first byte of an access, as an assembly expression.
std::string address_of(const fixed::Access& access);

}  // namespace nnc64::kernels
