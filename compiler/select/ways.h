#pragma once

// The ways to run a step in the room that there is: with one kernel, or with one for each group of its
// channels.

#include <functional>
#include <vector>

#include "compiler/place/machine.h"
#include "compiler/select/catalogue.h"

namespace nnc64::select {

// What a kernel takes of RAM when it runs, and of a cartridge's window.
struct Footprint {
  int ram_bytes = 0;
  int window_bytes = 0;
  int64_t fetch_cycles = 0;
};

Footprint footprint_of(const Candidate& candidate, const place::Target& target);

struct Room {
  // The largest kernel that fits beside a workspace of this size. Negative if the workspace does not.
  std::function<int(int workspace_bytes)> kernel_bytes;
  std::function<bool(const Candidate&)> allows;  // for the routines and tables that it shares
  int image_bytes = 0;                           // no way may take more of the expansion
  bool may_split = false;
  bool wants_speed = true;  // otherwise a kernel is split only if no smaller one fits
};

struct Way {
  std::vector<const Candidate*> parts;
  int64_t cycles = 0;  // of one run, with fetching
  int bytes = 0;       // of RAM, or of the expansion if steps are fetched
  int workspace_bytes = 0;
  std::vector<int> shared;
};

// The whole step's kernels that the target can use.
std::vector<const Candidate*> usable_candidates(Catalogue& catalogue, const Workload& workload, int step,
                                                bool backwards, const place::Target& target);

// Empty if nothing fits.
std::vector<Way> ways_to_run(Catalogue& catalogue, const Workload& workload, int step, bool backwards,
                             const place::Target& target, const Room& room);

}  // namespace nnc64::select
