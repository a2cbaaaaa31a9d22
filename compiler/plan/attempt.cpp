#include "compiler/plan/attempt.h"

#include <algorithm>
#include <set>

#include "compiler/fixed/steps.h"
#include "compiler/plan/sources.h"

namespace nnc64::plan {
namespace {

// The call, and the store to the progress byte.
constexpr int call_cycles = 12;

void add_step(Plan& plan, const Pick& pick, int runs) {
  const kernels::Kernel& kernel = *pick.offer->kernel;
  plan.program.steps.push_back(pick.entry->step);
  plan.steps.push_back({pick.entry->label, pick.offer->kernel, (pick.offer->cycles + call_cycles) * runs,
                        pick.offer->bytes()});
  plan.zero_page_bytes = std::max(plan.zero_page_bytes, kernel.zero_page_bytes);
  plan.layout.workspace_bytes = std::max(plan.layout.workspace_bytes, kernel.workspace_bytes);
}

}  // namespace

Memory memory_of(Arrangement arrangement) {
  switch (arrangement) {
    case Arrangement::linked: return Memory::ram;
    case Arrangement::high_variables:
    case Arrangement::high_everything: return Memory::full;
    case Arrangement::reu: return Memory::reu;
    case Arrangement::cartridge_visible:
    case Arrangement::cartridge_copied: break;
  }
  return Memory::easyflash;
}

Plan draft_plan(const Job& job, const std::vector<std::vector<Pick>>& picks) {
  const fixed::Program& program = job.program;
  Plan plan{.program = {program.buffers,
                        {},
                        program.repeats,
                        program.layers,
                        program.inputs,
                        program.outputs,
                        program.intermediates},
            .layout = {.offsets = job.arena.offsets,
                       .arena_bytes = job.arena.bytes,
                       .spilled_bytes = job.spilled_bytes},
            .memory = memory_of(job.arrangement),
            .compact_runtime = job.catalogue.compact_runtime(),
            .zero_page_first = job.options.zero_page.first,
            .zero_page_bytes = kernels::least_zero_page_bytes};
  const std::vector<int> runs = run_counts(program);
  std::vector<int> starts{0};
  std::set<int> constants;
  for (size_t step = 0; step < picks.size(); ++step) {
    for (const Pick& pick : picks[step]) {
      add_step(plan, pick, runs[step]);
      for (const int part : pick.offer->shared) constants.insert(job.catalogue.shared_parts()[part].buffer);
    }
    plan.steps[starts.back()].loads = job.traffic[step].loads;
    plan.steps.back().stores = job.traffic[step].stores;
    starts.push_back(static_cast<int>(plan.steps.size()));
  }
  stretch_repeats(plan.program.repeats, starts);
  plan.layout.constants.assign(constants.lower_bound(0), constants.end());
  plan.inputs_survive = std::ranges::all_of(program.inputs, [&](const fixed::TensorPlace& input) {
    return job.arena.lifetimes[input.buffer].last == std::ssize(program.steps);
  });
  return plan;
}

void complete(Plan& plan) {
  plan.layers.resize(plan.program.layers.size());
  std::vector<int64_t> most_cycles(plan.layers.size(), -1);
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const PlannedStep& step = plan.steps[index];
    const int layer = plan.program.steps[index].layer;
    if (step.cycles > most_cycles[layer]) plan.layers[layer].kernel = step.kernel->method;
    most_cycles[layer] = std::max(most_cycles[layer], step.cycles);
    plan.layers[layer].cycles += step.cycles;
    plan.layers[layer].bytes += step.bytes;
    plan.cycles += step.cycles;
  }
  if (plan.memory != Memory::ram) {
    plan.map.push_back({"interrupt vectors", Region::Space::fixed, cpu_vectors, cpu_vector_bytes});
  }
  plan.map.push_back({"zero page", Region::Space::zero_page, plan.zero_page_first, plan.zero_page_bytes});
  std::erase_if(plan.map, [](const Region& region) { return region.bytes == 0; });
  std::ranges::stable_sort(plan.map, {},
                           [](const Region& region) { return std::pair(region.space, region.address); });
  for (const Region& region : plan.map) {
    if (region.space == Region::Space::linked) plan.linked_bytes += region.bytes;
    if (region.space == Region::Space::fixed) plan.fixed_bytes += region.bytes;
  }
}

void measure_code(Plan& plan) {
  const assembler::Object object(model_code(plan));
  Layout& layout = plan.layout;
  layout.code_bytes = object.initialised_bytes();
  layout.variables_bytes = object.uninitialised_bytes() - (layout.arena_address ? 0 : layout.arena_bytes) -
                           (layout.workspace_address ? 0 : layout.workspace_bytes);
}

int interface_bytes(const Job& job, int steps) {
  const Memory memory = memory_of(job.arrangement);
  int bytes = 24 + 3 * steps + 5 * static_cast<int>(job.program.layers.size()) +
              24 * static_cast<int>(job.program.repeats.size());
  for (const fixed::Buffer& buffer : job.program.buffers) {
    if (buffer.role != fixed::Buffer::Role::state) continue;
    const bool is_uniform =
        std::ranges::adjacent_find(buffer.contents, std::not_equal_to{}) == buffer.contents.end();
    bytes += 56 + (is_uniform ? 0 : buffer.bytes);
  }
  if (memory != Memory::ram) bytes += 160;
  if (job.arrangement == Arrangement::high_everything) bytes += 60;
  if (is_streamed(memory)) bytes += 240 + 15 * steps;
  for (const Traffic& traffic : job.traffic)
    bytes += 15 * static_cast<int>(traffic.loads.size() + traffic.stores.size());
  return bytes;
}

double byte_price(const Job& job) {
  // For size, a kilobyte is worth half of the shortest time; for speed, next to nothing.
  if (job.options.optimize == Optimize::size) return 0.5 / 1024;
  return is_streamed(memory_of(job.arrangement)) ? 1e-8 : 1e-7;
}

Weights count_weights(const fixed::Program& program) {
  Weights weights;
  for (int layer = 0; layer < std::ssize(program.layers); ++layer)
    weights.users.push_back(layer_user(program, layer, 0));
  for (const fixed::Step& step : program.steps) {
    const auto* dot = std::get_if<fixed::Dot>(&step.primitive);
    if (!dot) continue;
    const int bytes = static_cast<int>(std::ssize(dot->weights) - std::ranges::count(dot->weights, 0));
    weights.users[step.layer].bytes += bytes;
    weights.bytes += bytes;
  }
  return weights;
}

Region arena_user(const Arena& arena) { return {.name = "tensors", .bytes = arena.bytes}; }

Region layer_user(const fixed::Program& program, int layer, int bytes) {
  const fixed::Layer& named = program.layers[layer];
  return {.name = fmt::format("op {} ({})", named.operator_index, named.name), .bytes = bytes};
}

}  // namespace nnc64::plan
