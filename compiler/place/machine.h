#pragma once

// The C64 as data: where a model may lie, and what fetching it costs.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/support/prg.h"

namespace nnc64::place {

// The addresses from `start` up to, but not including, `end`.
struct Span {
  int start = 0;
  int end = 0;

  [[nodiscard]] constexpr int bytes() const { return end - start; }
  [[nodiscard]] constexpr bool overlaps(Span other) const { return start < other.end && other.start < end; }
};

// What is left of `spans` outside `hole`.
std::vector<Span> without(const std::vector<Span>& spans, Span hole);

inline constexpr Span screen{0x0400, 0x0800};
inline constexpr int program_start = basic_start;
inline constexpr Span cartridge_window{0x8000, 0xc000};
inline constexpr Span basic_rom{0xa000, 0xc000};
inline constexpr Span io{io_area_start, io_area_start + 0x1000};
inline constexpr int reu_trigger = 0xff00;
inline constexpr Span cpu_vectors{0xfffa, 0x10000};

inline constexpr int smallest_reu_bytes = 128 << 10;
inline constexpr int largest_reu_bytes = 16 << 20;
inline constexpr int cartridge_banks = 64;
// The banks before this one are left for the program and its boot loader.
inline constexpr int first_model_bank = 2;

// Values of the processor port at $01.
namespace port {
inline constexpr int unchanged = 0;
inline constexpr int all_ram = 0x34;
inline constexpr int ram_and_io = 0x35;
inline constexpr int cartridge = 0x37;
}  // namespace port

enum class Memory : uint8_t { ram, full, reu, easyflash };

// The value of --memory.
std::string_view name_of(Memory memory);

// How a model's code and weights get into RAM.
enum class Loading : uint8_t {
  linked,        // the toolchain places them
  in_parts,      // they lie at fixed addresses, where a loader puts them
  fetched_once,  // the same, but NAME_init() fetches them from the expansion
  by_step,       // each step is fetched before it runs
};

// An REU or a cartridge.
struct Expansion {
  std::string_view name;
  int bytes = 0;
  int setup_cycles = 0;
  int cycles_per_page = 0;
  bool copies_whole_pages = false;
  bool reaches_under_io = true;
  int window_bytes = 0;  // how much of it a kernel can read in place

  [[nodiscard]] int fetched_bytes(int wanted) const;
  [[nodiscard]] int64_t fetch_cycles(int wanted) const;
};

struct Target {
  Memory memory = Memory::ram;
  Loading loading = Loading::linked;
  std::vector<Span> ram;   // for fixed addresses; with none, the toolchain places the tensors too
  int ceiling = io.start;  // of what is linked
  int port = port::unchanged;
  std::optional<Span> workspace;  // where it lies, if not before the tensors
  std::optional<Expansion> expansion;

  // With the KERNAL switched out, the model must pass interrupts on.
  [[nodiscard]] bool takes_vectors() const { return port == port::all_ram || port == port::ram_and_io; }
  [[nodiscard]] bool has_reu() const { return memory == Memory::reu; }
  [[nodiscard]] bool reads_in_place() const { return expansion && expansion->window_bytes > 0; }
  [[nodiscard]] bool lets_kernels_use_reu() const {
    return has_reu() && loading == Loading::by_step && port != port::all_ram;
  }
};

// A stock machine: all that an ordinary program can load, or all 64 KB.
Target plain_ram();
Target fixed_ram(Memory memory, Loading loading, std::optional<Span> workspace = {});
// `running_port` says which RAM the model sees.
Target with_reu(int reu_bytes, int longest_transfer, Loading loading, int running_port);
// Either weights are read where they lie, which hides the RAM from $8000 on, or everything is copied.
Target with_cartridge(bool reads_in_place);

// What the rest of the program leaves to the model.
struct Limits {
  Span program{program_start, io.start};  // for what is linked, and for fixed addresses with Memory::ram
  int spare_bytes = 0;                    // to stay free after what is linked
  std::vector<Span> reserved;
  std::optional<int> max_ram;
  int loadable_end = cpu_vectors.start;  // parts must lie below this
  std::optional<int> disk_bytes;         // for the program and the image together, where a disk fills the REU
  int cargo_bytes = 0;                   // the program's own data, which the expansion holds too

  [[nodiscard]] bool reserves(Span span) const;
};

}  // namespace nnc64::place
