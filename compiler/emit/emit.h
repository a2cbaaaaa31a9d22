#pragma once

// Writes a planned model as a C header, a C file and one assembly unit.

#include <optional>
#include <string>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/graph/edges.h"
#include "compiler/plan/plan.h"

namespace nnc64::emit {

// The most hardware stack that NAME_invoke() takes, interrupt handlers aside.
inline constexpr int hardware_stack_bytes = 32;
// NAME_resume() may start with as many again, since a pause keeps more of the stack than it needs.
inline int stack_bytes_of(const plan::Plan& plan) {
  return hardware_stack_bytes * (plan.runtime.slice_cycles > 0 ? 2 : 1);
}
// To save one and restore it.
inline constexpr int cycles_to_keep_a_zero_page_byte = 30;

struct Settings {
  std::string name = "nnc64";  // the prefix of every symbol: a C identifier
  std::vector<graph::Edge> inputs;
  std::vector<graph::Edge> outputs;
  bool save_zero_page = false;  // each function gives the model's zero page back as it found it
  // Source for someone else's program states its worst case, and can share its runtime with other models.
  bool is_guest_source = false;
  std::optional<int> slice;  // the most cycles of NAME_resume(), for the header
  // An application's assembly. It joins the model's, since every object is padded to whole pages.
  std::vector<assembler::Source> sources;
  std::vector<assembler::Export> exports;
  // Data for place::Limits::cargo_bytes. NAME_fetch_cargo() copies its page NAME_cargo_page to NAME_cargo[].
  Bytes cargo;
};

// Bytes that a loader must put at `address` before NAME_init().
struct Part {
  int address = 0;
  Bytes bytes;
};

struct Model {
  std::string header;    // NAME.h
  std::string c_source;  // includes "NAME.h"
  assembler::Object object;
  // With Memory::reu, the REU's contents from address 0, not padded. With Memory::easyflash, the
  // cartridge's from place::first_model_bank on. Neither depends on the link.
  Bytes image;
  std::vector<Part> parts;                   // with place::Loading::in_parts, in rising order
  std::optional<int64_t> worst_cycles;       // of Settings::is_guest_source
  std::map<std::string, int> fixed_symbols;  // of overlays and code at fixed addresses, for profiles
};

Model emit(const plan::Plan& plan, const Settings& settings);
// The header, the C and the calls of a plan::skeleton.
Model emit_skeleton(const plan::Plan& skeleton, const Settings& settings);

// The most cycles that NAME_invoke() takes for any input, with its JSR. C kernels have no bound.
std::optional<int64_t> worst_cycles(const plan::Plan& plan, const Settings& settings);
// What NAME_resume() takes beyond select::Runtime::slice_cycles.
int cycles_around_a_slice(bool may_switch_banks, int saved_zero_page_bytes);

// The assembly of the kernels, wherever they lie, for people to read.
std::string listing(const plan::Plan& plan, const Model& model);

// C names that the linked program has. Each run of a step passes through its symbol once, and no two
// steps share an address.
std::vector<std::string> step_symbols(const plan::Plan& plan, const std::string& name);
std::string arena_symbol(const std::string& name);  // NAME_arena; see plan::Layout::offsets

}  // namespace nnc64::emit
