#pragma once

#include <string>
#include <vector>

#include "tools/runner/runner.h"

namespace nnc64::runner {

// Counts and cycles are for one inference: means over the samples.

// A kernel marks each of these with a label that ends in `_requantize` and one that ends in `_requantized`.
struct Requantizations {
  double count = 0;
  double cycles = 0;

  void operator+=(const Requantizations& more) {
    count += more.count;
    cycles += more.cycles;
  }
};

struct StepProfile {
  std::string kernel;
  double cycles = 0;
  int bytes = 0;
  Requantizations requantizations;
};

struct LayerProfile {
  fixed::Layer layer;
  std::string kernel;  // of its costliest step
  double cycles = 0;
  int bytes = 0;
  Requantizations requantizations;
  std::vector<StepProfile> steps;
};

// Times each layer of a harness in the simulator. Layers that take no steps are left out.
std::vector<LayerProfile> profile(const Target& target, const std::vector<Bytes>& samples,
                                  const simulator::Progress& progress = {});

// The sums, which make up the whole inference.
LayerProfile total_of(const std::vector<LayerProfile>& layers);

// A table with a bar for each layer.
std::string profile_table(const std::vector<LayerProfile>& layers);

// 1234567.4 as 1,234,567.
std::string grouped(double number);

}  // namespace nnc64::runner
