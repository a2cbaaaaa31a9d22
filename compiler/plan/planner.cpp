#include "compiler/plan/planner.h"

#include <algorithm>
#include <bit>
#include <bitset>

#include "compiler/plan/layout.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

constexpr int least_bytes_of_a_fetch = 10;

// A floor for any kernel: the bits of the nonzero weights, halved because constant channels need none.
int least_bytes_of(const std::vector<int8_t>& weights) {
  std::bitset<256> values;
  for (const int8_t weight : weights) values.set(static_cast<uint8_t>(weight));
  const int64_t nonzero = std::ssize(weights) - std::ranges::count(weights, 0);
  return static_cast<int>(nonzero * std::bit_width(values.count() - 1) / 8 / 2);
}

std::vector<Misfit::User> layer_users(const fixed::Program& program,
                                      const std::function<int(size_t)>& bytes) {
  std::vector<Misfit::User> users;
  users.reserve(program.layers.size());
  for (int layer = 0; layer < std::ssize(program.layers); ++layer)
    users.push_back(layer_user(program, layer, 0));
  for (size_t step = 0; step < program.steps.size(); ++step)
    users[program.steps[step].layer].bytes += bytes(step);
  return users;
}

std::string expansion_name(const place::Target& target, const place::Limits& limits) {
  const place::Expansion& expansion = target.expansion.value();
  return std::string(limits.disk_bytes.value_or(expansion.bytes) < expansion.bytes ? "disk" : expansion.name);
}

Misfit misfit_of(const Problem& problem, const place::Frame& frame, const Selection& selection,
                 const LaidOut& laid_out, int shortfall) {
  const Plan& plan = laid_out.plan;
  Misfit misfit{.shortfall = std::max(shortfall, 1),
                .users = layer_users(problem.workload.program,
                                     [&](size_t step) { return selection.ways[step].bytes; })};
  if (laid_out.image_excess > 0) {
    misfit.space = expansion_name(problem.target, problem.limits);
    misfit.users.push_back({"large tensors", plan.layout.spilled_bytes});
    return misfit;
  }
  misfit.users.insert(misfit.users.end(), {{"tensors", plan.layout.arena_bytes},
                                           {"workspace", plan.layout.workspace_bytes},
                                           {"shared routines and tables", laid_out.overheads.core_bytes},
                                           {"C and calls", frame.c_end - problem.limits.program.start}});
  return misfit;
}

}  // namespace

std::vector<const select::Candidate*> wholes_of(const Problem& problem, int step) {
  return usable_candidates(problem.catalogue, problem.workload, step, problem.tensors.ram.mirrored[step],
                           problem.target);
}

std::optional<Misfit> plain_misfit(const fixed::Program& program, const place::Tensors& tensors,
                                   const place::Target& target, const place::Limits& limits) {
  const auto weights_of = [&](size_t step) {
    static const std::vector<int8_t> none;
    const auto* dot = std::get_if<fixed::Dot>(&program.steps[step].primitive);
    return std::cref(dot ? dot->weights : none);
  };
  int weight_bytes = 0;
  for (size_t step = 0; step < program.steps.size(); ++step) weight_bytes += least_bytes_of(weights_of(step));
  Misfit misfit{.users = layer_users(
                    program, [&](size_t step) { return static_cast<int>(weights_of(step).get().size()); })};

  if (const int excess = weight_bytes - image_capacity(program, tensors, target, limits);
      target.expansion && excess > 0) {
    misfit.shortfall = excess;
    misfit.space = expansion_name(target, limits);
    misfit.users.push_back({"large tensors", tensors.reu.bytes});
    return misfit;
  }
  int code_bytes = weight_bytes;
  if (target.loading == place::Loading::by_step) {
    code_bytes = least_bytes_of_a_fetch * static_cast<int>(program.steps.size());
    misfit.users.clear();
  }
  const place::Blocks blocks{
      .frame = {limits.program.start}, .data_bytes = tensors.ram.bytes, .edges_end = tensors.ram.edges_end};
  misfit.shortfall = code_bytes - place_blocks(target, limits, blocks).spare_bytes;
  misfit.users.push_back({"tensors", tensors.ram.bytes});
  // With --max-ram this floor would understate the shortfall, so near misses go on to be planned.
  const bool is_far_off = code_bytes + tensors.ram.bytes > place::cpu_vectors.start;
  return misfit.shortfall > 0 && (is_far_off || !limits.max_ram) ? std::optional(misfit) : std::nullopt;
}

Plan skeleton(const Problem& problem) {
  // Any addresses and times will do, provided that they take the longest code.
  constexpr int address = 0x1000;
  constexpr int64_t cycles = 0x12345678;
  std::vector<select::Way> ways;
  ways.reserve(problem.workload.runs.size());
  for (int step = 0; step < std::ssize(problem.workload.runs); ++step)
    ways.push_back(
        {{problem.catalogue.candidates(problem.workload, step, problem.tensors.ram.mirrored[step]).front()}});
  Plan plan = draft_plan(problem, ways);
  Layout& layout = plan.layout;
  layout.arena_address = layout.workspace_address = layout.code_address = address;
  layout.code_bytes = page_bytes;
  const auto no_kernel = std::make_shared<const kernels::Kernel>();
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    PlannedStep& step = plan.steps[index];
    step.cycles = cycles;
    if (step.kernel->c) continue;
    step.kernel = no_kernel;
    if (problem.target.loading != place::Loading::by_step) continue;
    step.overlay = layout.overlays.size();
    layout.overlays.push_back(
        {.address = address, .bytes = page_bytes, .rodata_bytes = problem.target.reads_in_place()});
  }
  for (int buffer = 0; buffer < std::ssize(plan.program.buffers); ++buffer) {
    if (plan.program.buffers[buffer].is_in_reu) layout.reu_addresses[buffer] = 0;
  }
  plan.reu_bytes = problem.target.has_reu() ? place::largest_reu_bytes : 0;
  plan.zero_page_bytes = problem.catalogue.options().zero_page_bytes;
  plan.inputs_survive = false;
  add_totals(plan);
  return plan;
}

// The overheads are known only after the choice, so each round that finds one larger makes room for it.
Outcome make_plan(const Problem& problem, const place::Frame& frame) {
  const bool fetches = problem.target.loading == place::Loading::by_step;
  const CoreBudget core(problem, frame);
  for (Overheads assumed = likely_overheads(problem, frame, core);;) {
    const std::variant<Selection, Misfit> selected = select_ways(problem, frame, core, assumed);
    if (const auto* misfit = std::get_if<Misfit>(&selected)) return *misfit;
    const auto& selection = std::get<Selection>(selected);
    LaidOut laid_out = lay_out(problem, frame, selection);
    const Overheads& found = laid_out.overheads;
    const int excess = std::max(laid_out.ram_excess, laid_out.image_excess);
    const bool needs_more_ram =
        fetches && (found.core_bytes > assumed.core_bytes || found.parts > assumed.parts);
    if (excess <= 0 && !needs_more_ram) {
      laid_out.plan.roomiest_cycles = laid_out.plan.cycles - std::max<int64_t>(selection.cycles_lost, 0);
      return std::move(laid_out.plan);
    }
    if (needs_more_ram) {
      assumed.core_bytes = std::max(assumed.core_bytes, found.core_bytes);
      assumed.parts = std::max(assumed.parts, found.parts);
    } else if (selection.excess > 0 || (fetches && laid_out.image_excess <= 0)) {
      return misfit_of(problem, frame, selection, laid_out,
                       std::min(selection.excess - assumed.padding - page_bytes, excess));
    } else {
      assumed.padding += excess - selection.excess;
    }
  }
}

}  // namespace nnc64::plan
