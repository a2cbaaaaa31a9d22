#pragma once

// The CODE OPTIONS of the command line that shape a plan.

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/place/machine.h"

namespace nnc64::plan {

using place::Memory;

enum class Optimize : uint8_t { speed, size };
enum class Kernels : uint8_t { tuned, c };

struct ZeroPage {
  int first = 0x22;
  int last = 0x8f;

  [[nodiscard]] int bytes() const { return last - first + 1; }
  bool operator==(const ZeroPage&) const = default;
};

struct Options {
  Optimize optimize = Optimize::speed;
  Kernels kernels = Kernels::tuned;
  Memory memory = Memory::ram;
  int reu_kilobytes = 512;
  std::optional<int> max_ram;  // for everything that the output keeps in the C64's RAM
  ZeroPage zero_page;          // it takes what it needs from `first` on
  std::vector<place::Span> reserved;
};

}  // namespace nnc64::plan
