// Models that are wholly in RAM.

#include <algorithm>

#include "compiler/fixed/steps.h"
#include "compiler/plan/attempt.h"
#include "compiler/plan/choice.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

using Space = Region::Space;

constexpr double cramped_slowdown = 1.25;

struct Needs {
  int code_bytes = 0;
  int variables_bytes = 0;
  int c_bytes = 0;
  int workspace_bytes = 0;
};

struct Addresses {
  std::optional<int> arena;
  std::optional<int> workspace;
  std::optional<int> code;
  std::optional<int> variables;
  int ceiling = program_end;
  int excess = 0;
};

bool holds_workspace(const Arena& arena) { return !arena.workspaces.empty(); }

// Fills RAM from the top down, but keeps the edge tensors below I/O.
Addresses arrange(const Job& job, const Needs& needs) {
  const int unmoved = needs.code_bytes + needs.variables_bytes;
  const int total = needs.c_bytes + unmoved + needs.workspace_bytes + job.arena.bytes;
  int linked = total;
  Addresses at;
  if (job.arrangement != Arrangement::linked) {
    int top = cpu_vectors;
    linked = needs.c_bytes + unmoved;
    if (job.arrangement == Arrangement::high_everything) {
      at.code = top = page_down(top - needs.code_bytes);
      at.variables = top = page_down(top - needs.variables_bytes);
      linked = needs.c_bytes;
    }
    if (holds_workspace(job.arena)) {
      top = page_down(top - job.arena.bytes) + job.arena.bytes;
      linked += needs.workspace_bytes;  // none, unless a kernel needs more than the arena keeps for it
    } else if (job.budget.screen != ScreenUse::never && needs.workspace_bytes <= screen_bytes) {
      at.workspace = screen_start;
    } else {
      at.workspace = top = page_down(top - needs.workspace_bytes);
    }
    at.arena = at.ceiling = std::min(top - job.arena.bytes, page_down(program_end - job.arena.edges_end));
    if (holds_workspace(job.arena)) at.workspace = at.arena;
  }
  at.excess = linked + program_end - at.ceiling - job.budget.ram_bytes;
  if (job.options.max_ram) {
    const int vectors = at.arena ? cpu_vector_bytes : 0;
    at.excess = std::max(at.excess, total + vectors + job.budget.unplanned_bytes - *job.options.max_ram);
  }
  return at;
}

class ResidentFit {
 public:
  explicit ResidentFit(const Job& job)
      : job_(job), interface_bytes_(interface_bytes(job, static_cast<int>(job.program.steps.size()))) {
    const std::vector<int> runs = run_counts(job.program);
    for (int step = 0; step < std::ssize(runs); ++step) {
      entries_.push_back(&job.catalogue.whole(step, job.arena.mirrored[step]));
      std::vector<Cost>& ways = knapsack_.steps.emplace_back();
      for (const Offer& offer : entries_.back()->offers) {
        ways.push_back(
            {offer.cycles * runs[step], offer.bytes(), own_workspace_bytes(step, offer), offer.shared});
      }
      fewest_cycles_ += static_cast<double>(std::ranges::min(ways, {}, &Cost::cycles).cycles);
    }
    for (const SharedPart& part : job.catalogue.shared_parts()) knapsack_.shared_bytes.push_back(part.bytes);
    knapsack_.byte_price = byte_price(job);
  }

  // Padding shows only once the kernels are assembled together, so the choice may need another round.
  Attempt run() {
    for (int allowance = 0;;) {
      knapsack_.excess = [&](int bytes, int workspace_bytes) {
        const int in_screen = screen_takes_code(workspace_bytes) ? screen_bytes : 0;
        return arrange(job_, {bytes - in_screen, 0, interface_bytes_, workspace_bytes}).excess + allowance;
      };
      const Choice choice = choose(knapsack_);
      if (choice.excess - allowance > 0) return misfit(choice, choice.excess - allowance);
      Plan plan = draft_plan(job_, picks(choice));
      plan.is_cramped = static_cast<double>(choice.cycles) > cramped_slowdown * fewest_cycles_;
      if (screen_takes_code(choice.workspace_bytes)) move_to_screen(plan, choice);
      measure_code(plan);
      const Layout& layout = plan.layout;
      const Needs needs{layout.code_bytes, layout.variables_bytes, c_bytes(choice), choice.workspace_bytes};
      const Addresses at = arrange(job_, needs);
      if (at.excess <= 0) return placed(std::move(plan), needs, at);
      if (choice.excess > 0) return misfit(choice, at.excess);
      allowance += at.excess - choice.excess;
    }
  }

 private:
  [[nodiscard]] std::vector<std::vector<Pick>> picks(const Choice& choice) const {
    std::vector<std::vector<Pick>> result;
    for (size_t step = 0; step < entries_.size(); ++step) {
      result.push_back({{entries_[step], &entries_[step]->offers[choice.picks[step]]}});
    }
    return result;
  }

  // A kernel that needs more than the arena keeps for it gets a size that never fits.
  [[nodiscard]] int own_workspace_bytes(int step, const Offer& offer) const {
    if (!holds_workspace(job_.arena)) return offer.kernel->workspace_bytes;
    return offer.kernel->workspace_bytes <= job_.arena.workspaces[step] ? 0 : cpu_vectors;
  }

  [[nodiscard]] bool screen_takes_code(int workspace_bytes) const {
    return job_.arrangement == Arrangement::high_everything && job_.budget.screen == ScreenUse::always &&
           (holds_workspace(job_.arena) || workspace_bytes > screen_bytes) &&
           job_.arena.bytes >= screen_bytes;
  }

  // Takes the kernels that fill the screen's pages best.
  void move_to_screen(Plan& plan, const Choice& choice) const {
    const auto bytes = [&](int step) {
      return entries_[step]->offers[choice.picks[step]].size.overlay_bytes;
    };
    std::vector<int> steps;
    for (int step = 0; step < std::ssize(entries_); ++step) {
      if (bytes(step) > 0) steps.push_back(step);
    }
    std::ranges::stable_sort(steps, std::greater{},
                             [&](int step) { return 1.0 * bytes(step) / page_up(bytes(step)); });
    int& used = plan.layout.screen_code_bytes;
    for (const int step : steps) {
      if (used + bytes(step) > screen_bytes) continue;
      plan.steps[step].overlay = {
          .address = screen_start + used, .bytes = bytes(step), .image_offset = used, .stays = true};
      used += page_up(bytes(step));
    }
  }

  [[nodiscard]] int c_bytes(const Choice& choice) const {
    int bytes = interface_bytes_;
    for (const std::vector<Pick>& step : picks(choice)) bytes += step.front().offer->c_bytes;
    return bytes;
  }

  [[nodiscard]] Plan placed(Plan plan, const Needs& needs, const Addresses& at) const {
    plan.layout.arena_address = at.arena;
    plan.layout.workspace_address = at.workspace;
    plan.layout.code_address = at.code;
    plan.layout.variables_address = at.variables.value_or(0);
    plan.ceiling = at.ceiling;
    const auto add = [&](const char* name, std::optional<int> address, int bytes) {
      plan.map.push_back({name, address ? Space::fixed : Space::linked, address.value_or(0), bytes});
    };
    add("C", std::nullopt, needs.c_bytes);
    add("code and weights", at.code, needs.code_bytes);
    add("variables", at.variables, needs.variables_bytes);
    add("code and weights", screen_start, plan.layout.screen_code_bytes);
    add("workspace", at.workspace, needs.workspace_bytes);
    add("tensors", at.arena, job_.arena.bytes);
    complete(plan);
    return plan;
  }

  [[nodiscard]] Misfit misfit(const Choice& choice, int shortfall) const {
    std::vector<int> layer_bytes(job_.program.layers.size());
    int shared_bytes = choice.bytes;
    for (size_t step = 0; step < entries_.size(); ++step) {
      const int bytes = knapsack_.steps[step][choice.picks[step]].bytes;
      layer_bytes[job_.program.steps[step].layer] += bytes;
      shared_bytes -= bytes;
    }
    Misfit result{.shortfall = shortfall,
                  .users = {arena_user(job_.arena),
                            {.name = "workspace", .bytes = choice.workspace_bytes},
                            {.name = "shared routines and tables", .bytes = shared_bytes}}};
    for (int layer = 0; layer < std::ssize(layer_bytes); ++layer) {
      result.users.push_back(layer_user(job_.program, layer, layer_bytes[layer]));
    }
    return result;
  }

  const Job& job_;
  int interface_bytes_;
  std::vector<const Entry*> entries_;
  Knapsack knapsack_;
  double fewest_cycles_ = 0;
};

}  // namespace

Attempt fit_resident(const Job& job) {
  // A model far beyond any C64 is turned away before its kernels are generated.
  Weights weights = count_weights(job.program);
  if (weights.bytes / 2 + job.arena.bytes > cpu_vectors) {
    weights.users.push_back(arena_user(job.arena));
    return Misfit{.shortfall = arrange(job, {.code_bytes = weights.bytes}).excess, .users = weights.users};
  }
  return ResidentFit(job).run();
}

}  // namespace nnc64::plan
