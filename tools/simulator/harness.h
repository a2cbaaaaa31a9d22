#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tools/simulator/types.h"

namespace nnc64::simulator {

class Machine;

// Where an input or an output lies.
struct EdgePlace {
  int start = 0;
  uint32_t size = 0;
  bool is_in_reu = false;
};

// A program that loops for ever: `ready`, one inference, `done`.
struct Harness {
  Media media;
  uint16_t ready = 0;
  uint16_t done = 0;
  std::vector<EdgePlace> inputs;         // written at `ready`
  std::vector<EdgePlace> outputs;        // read at `done`
  uint64_t cycle_limit = 4'000'000'000;  // for start-up, and for each inference

  // Only the simulator uses these.
  std::optional<std::vector<Range>> writable;  // checked from the first `ready` on
  uint32_t ram_seed = 1;                       // RAM is random at power-on
};

struct Inference {
  Bytes output;         // all outputs, back to back
  uint64_t cycles = 0;  // from `ready` to `done`
};

// Called with the number of samples finished.
using Progress = std::function<void(size_t)>;

// One part of `sample` for each input.
std::vector<ByteView> split_sample(const Harness& harness, ByteView sample);

void write_inputs(Machine& machine, const Harness& harness, ByteView sample);
Bytes read_outputs(const Machine& machine, const Harness& harness);

// Starts the program once and runs the samples in order. A sample is all inputs, back to back.
// vice::run_harness has the same signature.
std::vector<Inference> run_harness(const Harness& harness, const std::vector<Bytes>& samples,
                                   const Progress& progress = {});

}  // namespace nnc64::simulator
