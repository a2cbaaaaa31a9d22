#pragma once

#include <string>
#include <vector>

#include "tools/runner/runner.h"

namespace nnc64::runner {

// Cycles are means over the samples, and add up to the whole inference.
struct StepProfile {
  std::string kernel;
  double cycles = 0;
  int bytes = 0;
};

struct LayerProfile {
  fixed::Layer layer;
  std::string kernel;  // of its costliest step
  double cycles = 0;
  int bytes = 0;
  std::vector<StepProfile> steps;
};

// Times each layer of a harness in the simulator. Layers that take no steps are left out.
std::vector<LayerProfile> profile(const Target& target, const std::vector<Bytes>& samples,
                                  const simulator::Progress& progress = {});

// A table with a bar for each layer.
std::string profile_table(const std::vector<LayerProfile>& layers);

// 1234567.4 as 1,234,567.
std::string grouped(double number);

}  // namespace nnc64::runner
