#pragma once

// A plan: a kernel for every step and a place for every buffer.
//
// In plain RAM the toolchain places everything. Other targets give the model fixed addresses from
// Plan::ceiling up, so that REU and cartridge images do not depend on the link.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/fixed/program.h"
#include "compiler/kernels/kernel.h"
#include "compiler/plan/options.h"
#include "compiler/select/rig.h"

namespace nnc64::plan {

// Kernels that lie apart from the core: where they run, and where they come from.
struct Overlay {
  int address = 0;  // in RAM, on a page
  int bytes = 0;
  int image_offset = 0;
  // Constants that are read straight from the cartridge.
  int rodata_bytes = 0;
  int rodata_image_offset = 0;
  bool stays = false;  // it has RAM of its own, and is loaded only once
};

// Belongs to the step of Plan::program with the same index.
struct PlannedStep {
  std::string label;  // of the kernel
  std::shared_ptr<const kernels::Kernel> kernel;
  int64_t cycles = 0;          // expected in one inference, with repeats and fetching
  int bytes = 0;               // of its own code and constants
  std::optional<int> overlay;  // index into Layout::overlays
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

// As `inspect` calls it.
constexpr std::string_view name_of(Region::Space space) {
  constexpr std::string_view names[] = {"linked", "fixed", "zero_page", "reu", "cartridge"};
  return names[static_cast<size_t>(space)];
}

struct Layout {
  // For each buffer, its offset in the arena. Constants and buffers in the REU have none.
  std::vector<std::optional<int>> offsets;
  int arena_bytes = 0;
  int workspace_bytes = 0;  // before the arena, into whose free bytes it runs on; or apart from it
  // Fixed addresses; without one, the toolchain places the part.
  std::optional<int> arena_address;
  std::optional<int> workspace_address;

  // The core: shared routines and constants, and the kernels that are in no overlay.
  std::optional<int> code_address;
  int code_bytes = 0;
  int variables_address = 0;  // with `code_address`
  int variables_bytes = 0;
  std::vector<int> constants;  // the buffers in it; one that a single kernel reads is part of that kernel
  std::vector<Overlay> overlays;

  // An expansion holds the kernels' tables, the core, the overlays, constant buffers and the cargo.
  std::map<std::string, int> table_offsets;
  int code_offset = 0;
  int cargo_offset = 0;  // a page boundary
  int image_bytes = 0;
  int spilled_bytes = 0;             // of the variable buffers in the REU, which follow the image
  std::map<int, int> reu_addresses;  // of all buffers in the REU
};

struct Plan {
  // The program that runs. Steps may be mirrored or split; layers, edges and buffers keep their indices.
  fixed::Program program;
  std::vector<PlannedStep> steps;
  std::vector<PlannedLayer> layers;
  place::Target target;
  select::Runtime runtime;
  Layout layout;
  std::vector<Region> map;

  bool inputs_survive = false;
  int zero_page_bytes = 0;
  int64_t cycles = 0;           // expected
  int64_t roomiest_cycles = 0;  // what it would take if RAM were no object

  // The linked program and its C stack must end at or below this address.
  int ceiling = place::io.start;
  int linked_bytes = 0;  // of the linked program, at most
  int fixed_bytes = 0;   // its RAM at fixed addresses, which the Space::fixed regions list
  int reu_bytes = 0;     // the size of the smallest real REU that holds it

  [[nodiscard]] int ram_bytes() const { return linked_bytes + fixed_bytes; }
  [[nodiscard]] std::optional<int> reu_address(const fixed::TensorPlace& place) const {
    if (!program.buffers[place.buffer].is_in_reu) return std::nullopt;
    return layout.reu_addresses.at(place.buffer) + place.offset;
  }
  [[nodiscard]] ZeroPage zero_page() const {
    return {runtime.zero_page_first, runtime.zero_page_first + zero_page_bytes - 1};
  }
};

// Why there is no plan.
struct Misfit {
  struct User {
    std::string name;
    int bytes = 0;
  };

  int shortfall = 0;  // no fewer further bytes would do
  std::string space = "RAM";
  std::vector<User> users;
};

}  // namespace nnc64::plan
