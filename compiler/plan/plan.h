#pragma once

// The planner: a kernel for every step and a place for every buffer, for the fewest cycles that fit.
//
// With Memory::ram the toolchain places everything. The other kinds of memory give the model fixed
// addresses from Plan::ceiling up, so that REU and cartridge images do not depend on the link.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/fixed/program.h"
#include "compiler/kernels/kernel.h"
#include "compiler/plan/options.h"
#include "compiler/support/error.h"

namespace nnc64::plan {

inline constexpr int program_start = 0x0801;
inline constexpr int program_end = 0xd000;
inline constexpr int cpu_vectors = 0xfffa;
inline constexpr int cpu_vector_bytes = 6;
inline constexpr int screen_start = 0x0400;
inline constexpr int screen_bytes = 0x0400;

inline constexpr int cartridge_window = 0x8000;
inline constexpr int cartridge_bank_bytes = 0x4000;
inline constexpr int cartridge_banks = 64;
// The banks before this one are left for the program and its boot loader.
inline constexpr int first_model_bank = 2;

// When a model may use the text screen's RAM.
enum class ScreenUse : uint8_t { never, while_it_runs, always };

struct Budget {
  // What the rest of the program, with its C stack, leaves of the RAM from program_start to program_end.
  int ram_bytes = program_end - program_start;
  // How far the linked model exceeded Plan::linked_bytes last time. It counts against Options::max_ram,
  // which a large negative number lifts.
  int unplanned_bytes = 0;
  bool may_take_full = false;   // a whole program: Memory::full is taken if it alone fits, or saves a tenth
  bool loads_in_parts = false;  // with Memory::full, a loader can put code and weights above the ceiling
  ScreenUse screen = ScreenUse::never;  // with Memory::full
  int cargo_bytes = 0;                  // the program's own data, which an REU or a cartridge is to hold too
};

// A DMA between the C64's RAM and a buffer that lives in the REU.
struct Transfer {
  int buffer = 0;  // the piece in RAM
  int offset = 0;  // from Layout::image_bytes on
  int bytes = 0;
};

// Where a step's code and constants are kept, and where they run.
struct Overlay {
  int address = 0;  // in RAM, on a page
  int bytes = 0;
  int image_offset = 0;
  // Constants that are read straight from the cartridge.
  int rodata_bytes = 0;
  int rodata_image_offset = 0;
  bool stays = false;  // it has RAM of its own, and is fetched only once
};

// Belongs to the step of Plan::program with the same index.
struct PlannedStep {
  std::string label;  // of the kernel
  std::shared_ptr<const kernels::Kernel> kernel;
  int64_t cycles = 0;  // estimated for one inference, with repeats and transfers
  int bytes = 0;       // of its own code and constants
  std::optional<Overlay> overlay;
  std::vector<Transfer> loads;   // before the step
  std::vector<Transfer> stores;  // after it
};

// Belongs to the layer of Plan::program with the same index.
struct PlannedLayer {
  std::string kernel;  // of its costliest step; empty for a layer without steps
  int64_t cycles = 0;
  int bytes = 0;
};

// A line of the memory map.
struct Region {
  enum class Space : uint8_t { linked, fixed, zero_page, reu, cartridge };

  std::string name;
  Space space = Space::linked;
  int address = 0;  // unknown, and 0, for Space::linked
  int bytes = 0;
};

// The parts of a model that are not steps.
struct Layout {
  // For each buffer, its offset in the arena. Constants and buffers in the REU have none.
  std::vector<std::optional<int>> offsets;
  int arena_bytes = 0;
  int workspace_bytes = 0;
  // Fixed addresses; without one, the toolchain places the part.
  std::optional<int> arena_address;
  std::optional<int> workspace_address;
  std::optional<int> code_address;  // of the resident code and constants
  int code_bytes = 0;
  int variables_address = 0;   // with `code_address`
  int variables_bytes = 0;     // of kernels and shared routines
  std::vector<int> constants;  // the resident buffers; one that a single kernel reads is part of that kernel
  int image_bytes = 0;         // of the REU or cartridge contents, which start with the resident code
  int cargo_offset = 0;        // in the image; a page boundary
  int spilled_bytes = 0;       // of the buffers in the REU, which follow the image
  bool cartridge_stays_visible = false;
  // Kernels that run in the screen's RAM. They are loaded into the arena, since the loader needs the screen.
  int screen_code_bytes = 0;
};

struct Plan {
  // The program that runs. Steps may be mirrored or split; layers, edges and buffers keep their indices.
  // Intermediates that live in the REU are left out.
  fixed::Program program;
  std::vector<PlannedStep> steps;
  std::vector<PlannedLayer> layers;
  Layout layout;
  std::vector<Region> map;

  Memory memory = Memory::ram;
  bool compact_runtime = false;
  bool inputs_survive = false;
  int zero_page_first = 0;
  int zero_page_bytes = 0;
  int64_t cycles = 0;       // estimated
  bool is_cramped = false;  // lack of memory costs it much of its speed

  // The linked program and its C stack must end at or below this address.
  int ceiling = program_end;
  int linked_bytes = 0;  // the model's share of the linked program; its C is an estimate
  int fixed_bytes = 0;   // its RAM at fixed addresses, which the Space::fixed regions list
  int reu_bytes = 0;     // the size of the smallest real REU that holds it

  [[nodiscard]] int ram_bytes() const { return linked_bytes + fixed_bytes; }
};

// The message gives the shortfall, the largest users of memory and the --memory value that would do.
class DoesNotFit : public Error {
 public:
  DoesNotFit(const std::string& message, int shortfall, std::optional<Memory> memory)
      : Error("{}", message), shortfall_bytes(shortfall), would_fit(memory) {}

  int shortfall_bytes;
  std::optional<Memory> would_fit;
};

// Keeps the kernels that it has generated, so that planning again with another budget is quick.
class Planner {
 public:
  // Throws Error if the zero page is too small.
  Planner(fixed::Program program, const Options& options);
  ~Planner();
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // Throws DoesNotFit.
  Plan plan(const Budget& budget = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nnc64::plan
