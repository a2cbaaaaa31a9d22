#include "tools/simulator/harness.h"

#include "tools/simulator/machine.h"

namespace nnc64::simulator {

std::vector<ByteView> split_sample(const Harness& harness, ByteView sample) {
  size_t needed = 0;
  for (const Range input : harness.inputs) needed += input.size;
  if (sample.size() != needed)
    throw Error("a sample has {} bytes, but the inputs take {}", sample.size(), needed);
  std::vector<ByteView> parts;
  for (const Range input : harness.inputs) {
    parts.push_back(sample.first(input.size));
    sample = sample.subspan(input.size);
  }
  return parts;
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
    const std::vector<ByteView> parts = split_sample(harness, sample);
    for (size_t i = 0; i < parts.size(); ++i) machine.write(harness.inputs[i].start, parts[i]);
    Inference& inference = inferences.emplace_back();
    inference.cycles = machine.run_to(harness.done, harness.cycle_limit);
    for (const Range output : harness.outputs) {
      const Bytes bytes = machine.read(output.start, output.size);
      inference.output.insert(inference.output.end(), bytes.begin(), bytes.end());
    }
    machine.run_to(harness.ready, harness.cycle_limit);
    if (progress) progress(inferences.size());
  }
  return inferences;
}

}  // namespace nnc64::simulator
