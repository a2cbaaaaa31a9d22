#pragma once

// Runs a model's samples on the host, or through a linked harness in the simulator or in VICE.
// A sample is the bytes of each edge in turn, in the model's own types.

#include <string>
#include <vector>

#include "compiler/link/program.h"
#include "tools/simulator/harness.h"

namespace nnc64::runner {

enum class Engine : uint8_t { sim, vice, host };

// The value of --engine.
std::string_view name_of(Engine engine);

struct Results {
  std::vector<Bytes> outputs;
  std::vector<uint64_t> cycles;  // empty for the host

  [[nodiscard]] double mean_cycles() const;
};

Results run_on_host(const graph::Graph& graph, const std::vector<Bytes>& samples,
                    const simulator::Progress& progress = {});

// Of inputs or outputs whose symbols are `stem` and a number.
std::vector<simulator::EdgePlace> edge_places(const link::Compiled& compiled, const std::string& stem,
                                              const std::vector<fixed::TensorPlace>& places);
std::vector<simulator::Range> writable_ranges(const link::Compiled& compiled);

// A program, with the graph that it came from and the media that it starts from.
struct Target {
  const graph::Graph& graph;
  const link::Program& program;
  simulator::Media media = plainest_media(program);

  // A .prg if that can hold the program, and otherwise a disk or a cartridge.
  static simulator::Media plainest_media(const link::Program& program);

  // Where the model's edges lie, and what the program may write.
  [[nodiscard]] simulator::Harness harness() const;
  // A sample as the 6502 sees it.
  [[nodiscard]] Bytes quantized(ByteView sample) const;
};

// The target must be a harness. In the simulator it starts from random RAM, and a stray write is a Fault.
Results run(const Target& target, Engine engine, const std::vector<Bytes>& samples,
            const simulator::Progress& progress = {});

// The same `count` random samples every time.
std::vector<Bytes> seeded_samples(const graph::Graph& graph, int count);
// Every element at its least, at its greatest, and at the zero point.
std::vector<Bytes> extreme_samples(const graph::Graph& graph);

}  // namespace nnc64::runner
