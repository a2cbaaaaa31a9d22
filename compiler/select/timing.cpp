#include "compiler/select/timing.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "compiler/fixed/interpreter.h"
#include "compiler/fixed/overlap.h"
#include "compiler/fixed/steps.h"

namespace nnc64::select {
namespace {

constexpr int cycles_allowed_for_a_mac = 20;
// A map's operations are on wide numbers, so each counts as several multiply-accumulates.
constexpr int macs_for_a_map_node = 2;
// Few outputs have this value, so bytes that still hold it have not been stored.
constexpr uint8_t not_stored = 0x6d;
constexpr int64_t endless = int64_t{1} << 40;

Snapshot snapshot_of(const fixed::Program& program, const fixed::Step& step,
                     const fixed::Interpreter& interpreter) {
  Snapshot snapshot;
  for (const fixed::Footprint& read : fixed::sweep_of(program, step).reads) {
    const fixed::Buffer& buffer = program.buffers[read.buffer];
    // A Copy's time does not depend on what it finds in the REU.
    if (buffer.role != fixed::Buffer::Role::constant && !buffer.is_in_reu)
      snapshot.try_emplace(read.buffer, interpreter.contents(read.buffer));
  }
  return snapshot;
}

// Kernels skip inputs at the zero point, which is then the commonest byte.
int commonest_byte_count(const Snapshot& snapshot) {
  std::array<int, 256> counts{};
  for (const auto& [buffer, bytes] : snapshot) {
    for (const uint8_t byte : bytes) ++counts[byte];
  }
  return std::ranges::max(counts);
}

// Orders them so that the first few, however few, are about as sparse as all together.
void put_typical_first(std::vector<Snapshot>& snapshots) {
  std::vector<double> sparsity(snapshots.size());
  std::ranges::transform(snapshots, sparsity.begin(), commonest_byte_count);
  const double mean = std::reduce(sparsity.begin(), sparsity.end()) / static_cast<double>(snapshots.size());
  double drift = 0;
  for (auto next = sparsity.begin(); next != sparsity.end(); ++next) {
    const auto best = std::ranges::min_element(next, sparsity.end(), {},
                                               [&](double value) { return std::abs(drift + value - mean); });
    std::swap(snapshots[next - sparsity.begin()], snapshots[best - sparsity.begin()]);
    std::swap(*next, *best);
    drift += *next - mean;
  }
}

int64_t product_of(const std::vector<int>& counts) {
  return std::reduce(counts.begin(), counts.end(), int64_t{1}, std::multiplies{});
}

int64_t stored_bytes(const fixed::Sweep& sweep) {
  return product_of(sweep.loops) * sweep.write.first.bytes();
}

// In multiply-accumulates.
int64_t work_of(const fixed::Step& step, const fixed::Sweep& sweep) {
  if (const auto* dot = std::get_if<fixed::Dot>(&step.primitive))
    return product_of(dot->positions) * dot->channels * (product_of(dot->window) + 4);
  if (const auto* depthwise = std::get_if<fixed::Depthwise>(&step.primitive))
    return stored_bytes(sweep) * (2 * depthwise->rows.filter_size * depthwise->columns.filter_size + 4);
  if (const auto* map = std::get_if<fixed::Map>(&step.primitive))
    return product_of(map->loops) * product_of(map->reduction) * std::ssize(map->nodes) * macs_for_a_map_node;
  return stored_bytes(sweep);
}

// As the planner would have it for tensors too large to lie side by side: as near as is safe.
std::optional<InPlace> over_the_input(const kernels::Task& task, const fixed::Sweep& sweep) {
  const auto bytes = [&](int buffer) { return task.program.buffers[buffer].bytes; };
  if (sweep.reads.empty() || sweep.reads_buffer(sweep.write.buffer)) return std::nullopt;
  const int input =
      std::ranges::max(sweep.reads, {}, [&](const auto& read) { return bytes(read.buffer); }).buffer;
  const fixed::Clash clash = overlap_of(task.program, task.step, input).forwards;
  const auto extent = [&](int distance) {
    return std::max(bytes(input), distance + bytes(sweep.write.buffer)) - std::min(distance, 0);
  };
  if (!clash.at(0)) return InPlace{input};
  return InPlace{input, extent(clash.low) < extent(clash.high) ? clash.low : clash.high};
}

}  // namespace

std::vector<std::vector<Snapshot>> take_snapshots(const fixed::Program& program, const Samples& samples) {
  std::vector<std::vector<Snapshot>> snapshots(program.steps.size());
  const std::vector<int> runs = fixed::run_counts(program);
  fixed::Interpreter interpreter(program);
  for (int sample = 0; sample < std::ssize(samples); ++sample) {
    for (size_t input = 0; input < program.inputs.size(); ++input)
      interpreter.write(program.inputs[input].buffer, program.inputs[input].offset, samples[sample][input]);
    std::vector<int> turns(runs.size());
    for (const int step : fixed::run_order(program)) {
      // The samples share out the turns of a repeat.
      if (turns[step]++ == runs[step] * (2 * sample + 1) / (2 * std::ssize(samples)))
        snapshots[step].push_back(snapshot_of(program, program.steps[step], interpreter));
      interpreter.run(program.steps[step]);
    }
  }
  std::ranges::for_each(snapshots, put_typical_first);
  return snapshots;
}

std::optional<Timing> time_kernel(const kernels::Task& task, const kernels::Kernel& kernel,
                                  const Runtime& runtime, const std::vector<Snapshot>& snapshots,
                                  int64_t effort) {
  const fixed::Sweep sweep = fixed::sweep_of(task.program, task.step);
  const int output = sweep.write.buffer;
  std::optional<Rig> rig = Rig::load(task, kernel, runtime);
  const bool shows_progress = rig && !sweep.reads_buffer(output) && !task.program.buffers[output].is_in_reu;
  if (!rig) rig = Rig::load(task, kernel, runtime, over_the_input(task, sweep));
  if (!rig) return std::nullopt;

  const int64_t count = std::clamp<int64_t>(effort / work_of(task.step, sweep), 1, std::ssize(snapshots));
  const int64_t patience = shows_progress ? effort * cycles_allowed_for_a_mac : endless;
  int64_t total = 0;
  int64_t slowest = 0;
  for (int64_t sample = 0; sample < count; ++sample) {
    if (shows_progress) rig->write(output, Bytes(task.program.buffers[output].bytes, not_stored));
    for (const auto& [buffer, bytes] : snapshots[sample]) rig->write(buffer, bytes);
    if (const std::optional<int64_t> cycles = rig->run(patience)) {
      total += *cycles;
      slowest = std::max(slowest, *cycles);
      continue;
    }
    // The kernel has been left half way, so it cannot run again.
    const Bytes bytes = rig->read(output);
    const int64_t stored = std::ssize(bytes) - std::ranges::count(bytes, not_stored);
    const int64_t scaled = patience * stored_bytes(sweep) / std::max<int64_t>(stored, 1);
    return Timing{(total + scaled) / (sample + 1), std::max(slowest, scaled)};
  }
  return Timing{total / count, slowest};
}

}  // namespace nnc64::select
