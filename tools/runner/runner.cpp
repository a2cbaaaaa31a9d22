#include "tools/runner/runner.h"

#include <numeric>
#include <random>

#include "compiler/link/package.h"
#include "compiler/reference/reference.h"
#include "tools/vice/vice.h"

namespace nnc64::runner {
namespace {

Bytes output_sample(const std::vector<graph::Edge>& edges, ByteView outputs) {
  std::vector<Bytes> tensors;
  for (const graph::Edge& edge : edges) {
    tensors.emplace_back(outputs.begin(), outputs.begin() + edge.bytes);
    outputs = outputs.subspan(edge.bytes);
  }
  return graph::to_sample(edges, tensors);
}

template <typename Choose>
Bytes sample_of(const std::vector<graph::Edge>& edges, Choose choose) {
  std::vector<Bytes> tensors;
  for (const graph::Edge& edge : edges) {
    Bytes& tensor = tensors.emplace_back(edge.bytes);
    for (int i = 0; i < edge.elements(); ++i) graph::store_integer(edge.type, tensor, i, choose(edge));
  }
  return graph::to_sample(edges, tensors);
}

}  // namespace

std::string_view name_of(Engine engine) {
  return engine == Engine::sim ? "sim" : engine == Engine::vice ? "vice" : "host";
}

double Results::mean_cycles() const {
  return std::accumulate(cycles.begin(), cycles.end(), 0.0) / static_cast<double>(cycles.size());
}

Results run_on_host(const graph::Graph& graph, const std::vector<Bytes>& samples,
                    const simulator::Progress& progress) {
  reference::Runner reference(graph);
  Results results;
  for (const Bytes& sample : samples) {
    results.outputs.push_back(reference.run(sample));
    if (progress) progress(results.outputs.size());
  }
  return results;
}

simulator::Media Target::plainest_media(const link::Program& program) {
  if (program.plan.target.memory == plan::Memory::easyflash)
    return {.cartridge = link::package(program, link::Medium::crt)};
  if (!program.model.parts.empty()) return {.disk = link::package(program, link::Medium::d64)};
  return {.program = program.linked.prg,
          .reu = program.plan.target.has_reu() ? link::reu_file(program) : Bytes()};
}

std::vector<simulator::EdgePlace> edge_places(const link::Compiled& compiled, const std::string& stem,
                                              const std::vector<fixed::TensorPlace>& places) {
  std::vector<simulator::EdgePlace> result;
  for (const fixed::TensorPlace& place : places) {
    const std::optional<int> in_reu = compiled.plan.reu_address(place);
    result.push_back({in_reu ? *in_reu : compiled.address_of(stem + std::to_string(result.size())),
                      static_cast<uint32_t>(place.bytes), in_reu.has_value()});
  }
  return result;
}

std::vector<simulator::Range> writable_ranges(const link::Compiled& compiled) {
  std::vector<simulator::Range> ranges;
  for (const assembler::Span& span : compiled.writable())
    ranges.push_back({static_cast<uint16_t>(span.start), static_cast<uint32_t>(span.bytes)});
  return ranges;
}

simulator::Harness Target::harness() const {
  // Enough to fill an REU from a whole disk.
  constexpr uint64_t start_up_cycles = 2'000'000'000;
  return {.media = media,
          .ready = static_cast<uint16_t>(program.address_of(std::string(apps::ready_label))),
          .done = static_cast<uint16_t>(program.address_of(std::string(apps::done_label))),
          .inputs = edge_places(program, "nnc64_input", program.plan.program.inputs),
          .outputs = edge_places(program, "nnc64_output", program.plan.program.outputs),
          .cycle_limit = start_up_cycles + 10 * static_cast<uint64_t>(program.plan.cycles),
          .writable = writable_ranges(program)};
}

Bytes Target::quantized(ByteView sample) const {
  Bytes bytes;
  for (const Bytes& tensor : graph::from_sample(graph::input_edges(graph), sample)) {
    bytes.insert(bytes.end(), tensor.begin(), tensor.end());
  }
  return bytes;
}

Results run(const Target& target, Engine engine, const std::vector<Bytes>& samples,
            const simulator::Progress& progress) {
  std::vector<Bytes> inputs;
  inputs.reserve(samples.size());
  for (const Bytes& sample : samples) inputs.push_back(target.quantized(sample));
  const auto run_harness = engine == Engine::vice ? vice::run_harness : simulator::run_harness;
  const auto edges = graph::output_edges(target.graph);
  Results results;
  for (const simulator::Inference& inference : run_harness(target.harness(), inputs, progress)) {
    results.outputs.push_back(output_sample(edges, inference.output));
    results.cycles.push_back(inference.cycles);
  }
  return results;
}

std::vector<Bytes> seeded_samples(const graph::Graph& graph, int count) {
  constexpr int index_range = 16;
  const auto edges = graph::input_edges(graph);
  std::mt19937_64 random(64);
  // Plain integers are indices, and nearly all large ones would be clamped to the same.
  const auto choose = [&](const graph::Edge& edge) {
    return static_cast<int64_t>(edge.scale == 0 && size_of(edge.type) > 2 ? random() % index_range
                                                                          : random());
  };
  std::vector<Bytes> samples(count);
  for (Bytes& sample : samples) sample = sample_of(edges, choose);
  return samples;
}

std::vector<Bytes> extreme_samples(const graph::Graph& graph) {
  const auto edges = graph::input_edges(graph);
  return {sample_of(edges, [](const graph::Edge& edge) { return lowest(edge.type); }),
          sample_of(edges, [](const graph::Edge& edge) { return highest(edge.type); }),
          sample_of(edges, [](const graph::Edge& edge) { return edge.zero_point; })};
}

}  // namespace nnc64::runner
