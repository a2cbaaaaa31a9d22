#include "compiler/plan/subject.h"

#include <algorithm>

namespace nnc64::plan {
namespace {

// Keeping the inputs is worth this share of the cycles.
constexpr double cost_of_keeping_inputs = 0.002;
// A step that keeps its input and output apart runs forwards, which is worth a few bytes.
constexpr int spare_arena_bytes = 64;

}  // namespace

Attempt Subject::fit(const Options& options, const Budget& budget, Try how) {
  Attempt attempt = fit(options, budget, how, false);
  const Plan* plan = std::get_if<Plan>(&attempt);
  if (!plan || plan->inputs_survive || how.only_asking || options.optimize == Optimize::size) return attempt;
  Attempt keeping = fit(options, budget, how, true);
  const Plan* other = std::get_if<Plan>(&keeping);
  const double most_cycles = static_cast<double>(plan->cycles) * (1 + cost_of_keeping_inputs);
  if (other && static_cast<double>(other->cycles) <= most_cycles) return keeping;
  return attempt;
}

Attempt Subject::fit(const Options& options, const Budget& budget, Try how, bool keep_inputs) {
  Catalogue& catalogue =
      catalogues_.try_emplace(how.compact_runtime, program(), options_, how.compact_runtime).first->second;
  const Memory memory = memory_of(how.arrangement);
  const Job job{program(),      spilled_.traffic,
                spilled_.bytes, arena(keep_inputs, memory, how.workspace_in_arena ? &catalogue : nullptr),
                catalogue,      options,
                budget,         how.arrangement,
                how.only_asking};
  return is_streamed(memory) ? fit_streamed(job) : fit_resident(job);
}

bool Subject::may_work_in_place(size_t step, Memory memory) const {
  if (!spilled_.traffic[step].loads.empty() || !spilled_.traffic[step].stores.empty()) return false;
  const fixed::Primitive& primitive = program().steps[step].primitive;
  if (options_.kernels == Kernels::c) return std::holds_alternative<fixed::Map>(primitive);
  const auto* dot = std::get_if<fixed::Dot>(&primitive);
  if (!dot || !is_streamed(memory)) return true;
  // In place, it cannot be split by channels, and so needs room for all of its weights at once.
  const std::vector<fixed::Buffer>& buffers = program().buffers;
  return std::ssize(dot->weights) <
         std::min(buffers[dot->input.buffer].bytes, buffers[dot->output.buffer].bytes);
}

const Arena& Subject::arena(bool keep_inputs, Memory memory, Catalogue* catalogue) {
  const std::tuple key(keep_inputs, memory, catalogue != nullptr);
  if (!arenas_.contains(key)) {
    ArenaRules rules{{}, memory != Memory::ram, options_.optimize == Optimize::speed ? spare_arena_bytes : 0};
    for (int step = 0; step < std::ssize(program().steps); ++step) {
      rules.may_overlap.push_back(may_work_in_place(step, memory));
      if (!catalogue) continue;
      const std::vector<Offer>& offers = catalogue->whole(step, false).offers;
      rules.workspaces.push_back(std::ranges::min(offers, {}, &Offer::bytes).kernel->workspace_bytes);
    }
    arenas_.emplace(key, place_buffers(program(), lifetimes_of(program(), keep_inputs), rules));
  }
  return arenas_.at(key);
}

}  // namespace nnc64::plan
