#pragma once

// What a kernel costs on typical data, measured in the simulator.

#include <map>
#include <optional>
#include <vector>

#include "compiler/select/rig.h"

namespace nnc64::select {

// For each sample, the bytes of each input of the program.
using Samples = std::vector<std::vector<Bytes>>;

// The variable buffers that a step reads, as one sample leaves them just before it.
using Snapshot = std::map<int, Bytes>;

// For each step, a snapshot of each sample. The samples run in order, after one reset.
std::vector<std::vector<Snapshot>> take_snapshots(const fixed::Program& program, const Samples& samples);

struct Timing {
  int64_t mean = 0;
  int64_t slowest = 0;
};

// The cycles of one run on about `effort` multiply-accumulates' worth of the snapshots, the most typical
// first. A very long run is stopped, and scaled by the share of its output that it has stored. Nothing comes
// back if the kernel and its buffers do not fit into a C64 together.
std::optional<Timing> time_kernel(const kernels::Task& task, const kernels::Kernel& kernel,
                                  const Runtime& runtime, const std::vector<Snapshot>& snapshots,
                                  int64_t effort);

}  // namespace nnc64::select
