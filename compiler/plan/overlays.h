#pragma once

// The ways to run a step whose code and constants must first be fetched into a gap in the arena.

#include <cstdint>
#include <vector>

#include "compiler/plan/attempt.h"

namespace nnc64::plan {

struct OverlaySize {
  int fetched_bytes = 0;
  int rodata_bytes = 0;  // read in place
  int64_t fetch_cycles = 0;
};

OverlaySize overlay_size(Arrangement arrangement, const Offer& offer);

inline constexpr int dma_setup_cycles = 200;
int64_t cartridge_copy_cycles(int bytes);

struct Room {
  int overlay_bytes = 0;
  int workspace_bytes = 0;
};

// One kernel for the step, or one for each group of its channels.
struct Way {
  std::vector<Pick> picks;
  int64_t cycles = 0;  // for one run, with fetching
  int image_bytes = 0;
};

inline constexpr double never_cycles = 1e15;

// A guess at the fastest way, which generates no kernels. It is `never_cycles` if there seems to be none.
double likely_cycles(const Job& job, int step, Room room);

// Empty if nothing fits `room`. Kernels of more than `most_image_bytes` are not worth splitting.
std::vector<Way> ways_to_run(const Job& job, int step, Room room, int most_image_bytes);

}  // namespace nnc64::plan
