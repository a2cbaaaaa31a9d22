#pragma once

// Everything that the driver may try for a product, as one list in the order of preference.

#include <optional>
#include <vector>

#include "compiler/link/product.h"

namespace nnc64::link {

// What is done to the program for the sake of an expansion.
struct Rewrite {
  std::optional<int> partial_sums_room;
  std::optional<int> arena_bytes;  // that spilling aims for
  bool moves_tables = false;       // to the REU, where only their rows are read
  bool moves_edges = false;

  auto operator<=>(const Rewrite&) const = default;  // NOLINT(modernize-use-nullptr)
};

enum class Frugality : uint8_t {
  none,
  compact_runtime,  // arithmetic does without tables
  utmost,           // also short formulas, and the workspace inside the arena
};

struct Configuration {
  const Host* host = nullptr;
  place::Target target;
  Rewrite rewrite;
  Frugality frugality = Frugality::none;
  bool keeps_inputs = false;
  bool refines_last = false;  // it is tried only if the one before it is the best so far

  int tier = 0;         // once something fits, no later tier is tried
  double handicap = 1;  // its cycles count this many times
  // For one that only offers more room: it is tried only if the best plan so far takes at least this many
  // times its Plan::roomiest_cycles.
  double least_cramping = 0;
};

// With an REU these include those of a stock machine, so that asking for one never makes a model worse off.
std::vector<Host> hosts_for(const Hosts& hosts, const plan::Options& options);

// The hosts must outlive the list.
std::vector<Configuration> configurations(const std::vector<Host>& hosts, const plan::Options& options,
                                          int longest_transfer, int state_bytes);

}  // namespace nnc64::link
