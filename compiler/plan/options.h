#pragma once

// The CODE OPTIONS of the command line, except for the toolchain, which does not change the plan.

#include <cstdint>
#include <optional>
#include <string_view>

namespace nnc64::plan {

enum class Optimize : uint8_t { speed, size };
enum class Kernels : uint8_t { tuned, c };
enum class Memory : uint8_t { ram, full, reu, easyflash };

// The value of --memory.
constexpr std::string_view name_of(Memory memory) {
  switch (memory) {
    case Memory::ram: return "ram";
    case Memory::full: return "full";
    case Memory::reu: return "reu";
    case Memory::easyflash: break;
  }
  return "easyflash";
}

// Whether steps are fetched into RAM as they are needed.
constexpr bool is_streamed(Memory memory) { return memory == Memory::reu || memory == Memory::easyflash; }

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
  std::optional<int> max_ram;  // for everything that the model keeps in the C64's RAM
  ZeroPage zero_page;          // for the model alone; it takes what it needs from `first` on
};

}  // namespace nnc64::plan
