#include "tools/simulator/harness.h"

#include "tools/simulator/machine.h"

namespace nnc64::simulator {

std::vector<ByteView> split_sample(const Harness& harness, ByteView sample) {
  size_t needed = 0;
  for (const EdgePlace& input : harness.inputs) needed += input.size;
  if (sample.size() != needed)
    throw Error("a sample has {} bytes, but the inputs take {}", sample.size(), needed);
  std::vector<ByteView> parts;
  for (const EdgePlace& input : harness.inputs) {
    parts.push_back(sample.first(input.size));
    sample = sample.subspan(input.size);
  }
  return parts;
}

void write_inputs(Machine& machine, const Harness& harness, ByteView sample) {
  const std::vector<ByteView> parts = split_sample(harness, sample);
  for (size_t i = 0; i < parts.size(); ++i) {
    const EdgePlace& input = harness.inputs[i];
    input.is_in_reu ? machine.write_reu(input.start, parts[i]) : machine.write(input.start, parts[i]);
  }
}

Bytes read_outputs(const Machine& machine, const Harness& harness) {
  Bytes all;
  for (const auto& [start, size, is_in_reu] : harness.outputs) {
    const Bytes bytes = is_in_reu ? machine.read_reu(start, size) : machine.read(start, size);
    all.insert(all.end(), bytes.begin(), bytes.end());
  }
  return all;
}

std::vector<Inference> run_harness(const Harness& harness, const std::vector<Bytes>& samples,
                                   const Progress& progress) {
  Machine machine;
  machine.fill_ram(harness.ram_seed);
  machine.start(harness.media);
  machine.run_to(harness.ready, harness.cycle_limit);
  if (harness.writable) machine.restrict_writes(*harness.writable);

  std::vector<Inference> inferences;
  for (const Bytes& sample : samples) {
    write_inputs(machine, harness, sample);
    Inference& inference = inferences.emplace_back();
    inference.cycles = machine.run_to(harness.done, harness.cycle_limit);
    inference.output = read_outputs(machine, harness);
    machine.run_to(harness.ready, harness.cycle_limit);
    if (progress) progress(inferences.size());
  }
  return inferences;
}

}  // namespace nnc64::simulator
