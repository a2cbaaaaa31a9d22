#pragma once

// One try at fitting a program into one arrangement of memory.

#include <string>
#include <variant>
#include <vector>

#include "compiler/plan/arena.h"
#include "compiler/plan/catalogue.h"
#include "compiler/plan/plan.h"

namespace nnc64::plan {

enum class Arrangement : uint8_t {
  linked,             // the toolchain places everything
  high_variables,     // the arena and the workspace lie at the top of RAM
  high_everything,    // so do code and weights, which a loader must put there
  reu,                // each step is fetched before it runs
  cartridge_visible,  // a step's code is fetched and its constants stay in the cartridge; RAM ends at $8000
  cartridge_copied,   // each step is fetched
};

Memory memory_of(Arrangement arrangement);

// The DMA around a step whose buffers live in the REU.
struct Traffic {
  std::vector<Transfer> loads;
  std::vector<Transfer> stores;
};

struct Job {
  const fixed::Program& program;
  const std::vector<Traffic>& traffic;  // for each step
  int spilled_bytes;
  const Arena& arena;
  Catalogue& catalogue;
  const Options& options;
  const Budget& budget;
  Arrangement arrangement;
  bool only_asking;  // whether it fits at all: speed does not matter
};

struct Misfit {
  int shortfall = 0;
  std::string space = "RAM";
  std::vector<Region> users;
};

using Attempt = std::variant<Plan, Misfit>;

Attempt fit_resident(const Job& job);
Attempt fit_streamed(const Job& job);

// A kernel chosen for a step, or for some of its channels.
struct Pick {
  const Entry* entry = nullptr;
  const Offer* offer = nullptr;
};

// Leaves: all that follows from the kernels alone; no addresses, sizes of memory or totals.
Plan draft_plan(const Job& job, const std::vector<std::vector<Pick>>& picks);
// Adds the totals, the layers and the map's last lines, once the steps and the other lines are final.
void complete(Plan& plan);

// Exact sizes from the assembler, for Layout::code_bytes and Layout::variables_bytes.
void measure_code(Plan& plan);

// An estimate of the API, the calls of the steps and the routines that switch banks.
int interface_bytes(const Job& job, int steps);

// A byte's price for Knapsack::byte_price.
double byte_price(const Job& job);

// The weights that are not zero: about the least that kernels could take.
struct Weights {
  int bytes = 0;
  std::vector<Region> users;
};
Weights count_weights(const fixed::Program& program);

// Lines for a Misfit.
Region arena_user(const Arena& arena);
Region layer_user(const fixed::Program& program, int layer, int bytes);

}  // namespace nnc64::plan
