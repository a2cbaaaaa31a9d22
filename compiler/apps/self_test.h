#pragma once

#include <vector>

#include "compiler/graph/edges.h"

namespace nnc64::apps {

// The generator of the built-in sample, as runtime6502/apps/model.c has it.
inline constexpr uint16_t sample_seed = 6502;
int sample_row_bytes(const graph::Edge& first_input);
std::vector<Bytes> built_in_sample(const std::vector<graph::Edge>& inputs);

// A sample as the 6502 sees it, with the host reference's answer.
struct Trial {
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;

  [[nodiscard]] uint16_t checksum() const;  // of the outputs
};

// Runs the samples in order after one reset; with none, the built-in sample.
std::vector<Trial> run_trials(const graph::Graph& graph, std::span<const Bytes> samples);

}  // namespace nnc64::apps
