#include "compiler/plan/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/select/knapsack.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

using place::Loading;
using select::Candidate;
using select::Way;

// The most that emit/gateways.cpp writes to fetch and call one kernel.
constexpr int bytes_of_a_call = 18;
// Each further group of channels adds about this share to a step's cycles.
constexpr double cost_of_a_group = 0.04;
constexpr double never = 1e15;

class Selector {
 public:
  Selector(const Problem& problem, const place::Frame& frame, const CoreBudget& core,
           const Overheads& overheads)
      : problem_(problem),
        target_(problem.target),
        tensors_(problem.tensors),
        frame_(frame),
        core_(core),
        overheads_(overheads),
        fetches_(problem.target.loading == Loading::by_step),
        steps_(static_cast<int>(problem.workload.runs.size())),
        image_bytes_(
            image_capacity(problem.workload.program, tensors_, target_, problem.limits,
                           frame.c_end - problem.limits.program.start + frame.assembly.initialised_bytes())) {
    for (int step = 0; step < steps_; ++step) {
      wholes_.push_back(wholes_of(problem, step));
      std::erase_if(wholes_.back(), [&](const Candidate* whole) { return !core.allows(*whole); });
    }
  }

  std::variant<Selection, Misfit> run() {
    if (fetches_) {
      if (const int shortfall = divide_ram(); shortfall > 0) return ram_misfit(shortfall);
    }
    select::Knapsack knapsack = empty_knapsack();
    std::vector<std::vector<Way>> ways;
    for (int step = 0; step < steps_; ++step) {
      ways.push_back(ways_to_run(problem_.catalogue, problem_.workload, step, tensors_.ram.mirrored[step],
                                 target_, room(step)));
      if (ways.back().empty()) return step_misfit(step);
      std::vector<select::Cost>& costs = knapsack.steps.emplace_back();
      for (const Way& way : ways.back()) {
        costs.push_back({way.cycles * problem_.workload.runs[step], way.bytes,
                         fetches_ ? 0 : below(step, way.workspace_bytes), way.shared});
      }
    }
    for (const select::SharedPart& part : problem_.catalogue.shared_parts())
      knapsack.shared_bytes.push_back(part.is_in_reu == fetches_ ? part.bytes : 0);

    const select::Choice choice = choose(knapsack);
    for (int step = 0; step < steps_; ++step) result_.ways.push_back(ways[step][choice.picks[step]]);
    if (!fetches_) result_.workspace_below = choice.workspace_bytes;
    result_.excess = choice.excess;
    result_.cycles_lost = problem_.goal == Goal::speed ? choice.cycles - roomiest_cycles(knapsack) : 0;
    return result_;
  }

 private:
  [[nodiscard]] int below(int step, int workspace_bytes) const {
    return target_.workspace ? workspace_bytes : tensors_.workspace_below(step, workspace_bytes);
  }

  [[nodiscard]] place::Placement place_bare(int workspace_below, int more_data = 0) const {
    place::Blocks blocks = bare_blocks(problem_, frame_, overheads_.parts, workspace_below);
    if (fetches_) blocks.core.initialised.push_back({overheads_.core_bytes});
    blocks.data_bytes += more_data;
    return place_blocks(target_, problem_.limits, blocks);
  }

  select::Knapsack empty_knapsack() {
    const double next_to_nothing = fetches_ ? 1e-9 : 1e-7;
    const double byte_price = problem_.goal == Goal::speed  ? next_to_nothing
                              : problem_.goal == Goal::size ? 0.5 / 1024
                                                            : 1;
    const auto excess = [this](int bytes, int workspace_below) {
      if (fetches_) return bytes + overheads_.core_bytes + overheads_.padding - image_bytes_;
      const auto [spare, is_new] = spare_by_workspace_.try_emplace(workspace_below);
      if (is_new) spare->second = place_bare(workspace_below).spare_bytes;
      return bytes + overheads_.padding - spare->second;
    };
    return {.excess = excess, .byte_price = byte_price};
  }

  // Divides the RAM beside the tensors between the workspace and the fetched steps. Returns the shortfall.
  int divide_ram() {
    int least = 0;
    std::set<int> sizes{0};
    for (int step = 0; step < steps_; ++step) {
      std::set<int> needs;
      for (const Candidate* whole : wholes_[step]) needs.insert(below(step, whole->kernel->workspace_bytes));
      least = std::max(least, *needs.begin());
      sizes.merge(needs);
    }
    if (const int spare = place_bare(least).spare_bytes; spare < 0) return -spare;
    // A larger workspace allows some faster kernels, but takes room from every step.
    std::pair<double, int> best{never * never, least};
    for (auto size = sizes.find(least); size != sizes.end() && take_workspace(*size); ++size)
      best = std::min(best, {likely_cycles(), *size});
    take_workspace(best.second);
    return 0;
  }

  bool take_workspace(int bytes) {
    const place::Placement least = place_bare(bytes);
    if (least.spare_bytes < 0) return false;
    const int more = std::max(least.spare_data_bytes, 0);
    result_.workspace_below = bytes;
    result_.data.start = place_bare(bytes, more).data.value_or(0);
    result_.data.end = result_.data.start + bytes + tensors_.ram.bytes + more;
    return true;
  }

  // A guess from the whole steps' kernels alone, as writing groups for each division would take long.
  [[nodiscard]] double likely_cycles() const {
    double total = 0;
    for (int step = 0; step < steps_; ++step) {
      const select::Room free = room(step);
      const auto* dot = std::get_if<fixed::Dot>(&problem_.workload.program.steps[step].primitive);
      const int most_groups = free.may_split && dot && !dot->variable_weights ? dot->channels : 1;
      double fewest = never;
      for (const Candidate* whole : wholes_[step]) {
        const double bytes = free.kernel_bytes(whole->kernel->workspace_bytes);
        const double groups = std::ceil(footprint_of(*whole, target_).ram_bytes / std::max(bytes, 1.0));
        if (bytes < 0 || groups > most_groups) continue;
        fewest =
            std::min(fewest, static_cast<double>(whole->rough_cycles()) * (1 + cost_of_a_group * groups));
      }
      total += fewest * problem_.workload.runs[step];
    }
    return total;
  }

  [[nodiscard]] select::Room room(int step) const {
    // In place, a later group of channels would read what an earlier one has overwritten.
    select::Room result{
        .image_bytes = image_bytes_,
        .may_split = !tensors_.ram.in_place[step] && (fetches_ || !problem_.limits.reserved.empty()),
        .wants_speed = problem_.goal == Goal::speed};
    result.allows = [this](const Candidate& candidate) { return core_.allows(candidate); };
    result.kernel_bytes = [this, step](int workspace_bytes) {
      if (target_.workspace && workspace_bytes > target_.workspace->bytes()) return -1;
      if (!fetches_) return longest_piece();
      if (below(step, workspace_bytes) > result_.workspace_below) return -1;
      int bytes = 0;
      for (const place::Span& gap : gaps_for_code(problem_, result_, step, workspace_bytes))
        bytes = std::max(bytes, gap.bytes());
      return bytes;
    };
    return result;
  }

  // The largest kernel to allow. Between reserved ranges it is half of the longest gap, so that all pack.
  [[nodiscard]] int longest_piece() const {
    if (problem_.limits.reserved.empty() || target_.loading == Loading::linked) return place::cpu_vectors.end;
    std::vector<place::Span> ram = without(target_.ram, {0, frame_.c_end});
    for (const place::Span& range : problem_.limits.reserved) ram = without(ram, range);
    return ram.empty() ? 0 : std::ranges::max(ram, {}, &place::Span::bytes).bytes() / 2;
  }

  // With every kernel that RAM has ruled out, and only the expansion to limit the choice.
  [[nodiscard]] int64_t roomiest_cycles(select::Knapsack knapsack) const {
    for (int step = 0; step < steps_; ++step) {
      for (const Candidate* whole :
           problem_.catalogue.candidates(problem_.workload, step, tensors_.ram.mirrored[step])) {
        if (!whole->cycles || (!fetches_ && !whole->kernel->reu_tables.empty())) continue;
        const select::Footprint footprint = footprint_of(*whole, target_);
        knapsack.steps[step].push_back({*whole->cycles * problem_.workload.runs[step],
                                        footprint.ram_bytes + footprint.window_bytes + whole->reu_bytes(), 0,
                                        whole->shared});
      }
    }
    if (fetches_) return choose(knapsack).cycles;
    int64_t cycles = 0;
    for (const std::vector<select::Cost>& costs : knapsack.steps)
      cycles += std::ranges::min(costs, {}, &select::Cost::cycles).cycles;
    return cycles;
  }

  // Blocks start on pages, so the true shortfall may be up to a page less than `bytes`.
  [[nodiscard]] Misfit ram_misfit(int bytes) const {
    return {.shortfall = std::max(bytes - page_bytes, 1),
            .users = {{"tensors", tensors_.ram.bytes},
                      {"workspace", result_.workspace_below},
                      {"shared routines and tables", overheads_.core_bytes},
                      {"C and calls",
                       frame_.c_end - problem_.limits.program.start + frame_.assembly.initialised_bytes()}}};
  }

  [[nodiscard]] Misfit step_misfit(int step) const {
    const Candidate* smallest = std::ranges::min(wholes_[step], {}, &Candidate::bytes);
    const select::Room free = room(step);
    const int bytes = footprint_of(*smallest, target_).ram_bytes;
    const bool is_dot = std::holds_alternative<fixed::Dot>(smallest->whole->primitive);
    int missing = bytes - free.kernel_bytes(0);
    if (!fetches_) missing = bytes - place_bare(0).spare_bytes;
    Misfit misfit = ram_misfit(free.may_split && is_dot && fetches_ ? 1 : missing);
    misfit.users.push_back(layer_user(problem_.workload.program, smallest->whole->layer, bytes));
    return misfit;
  }

  const Problem& problem_;
  const place::Target& target_;
  const place::Tensors& tensors_;
  const place::Frame& frame_;
  const CoreBudget& core_;
  Overheads overheads_;
  bool fetches_;
  int steps_;
  int image_bytes_;
  std::vector<std::vector<const Candidate*>> wholes_;  // for each step
  std::map<int, int> spare_by_workspace_;
  Selection result_;
};

}  // namespace

Overheads likely_overheads(const Problem& problem, const place::Frame& frame, const CoreBudget& core) {
  // Each group has code and tables of its own.
  constexpr double growth_by_splitting = 1.2;
  Overheads overheads{.core_bytes = page_up(core.bytes())};
  if (problem.target.loading != Loading::by_step) return overheads;
  std::vector<int> least_bytes;
  for (int step = 0; step < std::ssize(problem.workload.runs); ++step) {
    const Candidate* smallest = std::ranges::min(wholes_of(problem, step), {}, &Candidate::bytes);
    least_bytes.push_back(footprint_of(*smallest, problem.target).ram_bytes);
  }
  while (true) {
    place::Blocks blocks = bare_blocks(problem, frame, overheads.parts, 0);
    blocks.core.initialised.push_back({overheads.core_bytes});
    const int room =
        place_blocks(problem.target, problem.limits, blocks).spare_data_bytes + blocks.data_bytes;
    int parts = 0;
    for (const int bytes : least_bytes)
      parts += bytes > room ? static_cast<int>(growth_by_splitting * bytes / std::max(room, 1)) : 0;
    if (parts <= overheads.parts || room < 4 * page_bytes) return overheads;
    overheads.parts = std::min(parts, overheads.parts + room / 2 / bytes_of_a_call);
  }
}

std::variant<Selection, Misfit> select_ways(const Problem& problem, const place::Frame& frame,
                                            const CoreBudget& core, const Overheads& overheads) {
  return Selector(problem, frame, core, overheads).run();
}

std::vector<place::Span> gaps_for_code(const Problem& problem, const Selection& selection, int step,
                                       int workspace_bytes) {
  const std::vector<place::Span> gaps =
      problem.tensors.gaps(step, selection.data, selection.workspace_below, workspace_bytes);
  const auto& expansion = problem.target.expansion;
  return expansion && !expansion->reaches_under_io ? without(gaps, place::io) : gaps;
}

place::Blocks bare_blocks(const Problem& problem, const place::Frame& frame, int parts, int workspace_below) {
  const bool is_apart = problem.target.workspace.has_value();
  const int below = is_apart ? 0 : workspace_below;
  place::Blocks blocks{.frame = frame,
                       .data_bytes = below + problem.tensors.ram.bytes,
                       .edges_end = below + problem.tensors.ram.edges_end,
                       .bytes_apart = is_apart ? workspace_below : 0};
  // NAME_init() may fetch a piece from between each two reserved ranges.
  const int calls = parts + static_cast<int>(problem.limits.reserved.size());
  blocks.frame.assembly.initialised.push_back({calls * bytes_of_a_call});
  return blocks;
}

int image_capacity(const fixed::Program& program, const place::Tensors& tensors, const place::Target& target,
                   const place::Limits& limits, int linked_bytes) {
  if (!target.expansion) return 0;
  int bytes = target.expansion->bytes - tensors.reu.bytes;
  if (limits.disk_bytes) bytes = std::min(bytes, *limits.disk_bytes - linked_bytes);
  for (const fixed::Buffer& buffer : program.buffers) {
    if (buffer.is_in_reu && buffer.role == fixed::Buffer::Role::constant) bytes -= buffer.bytes;
  }
  return page_down(bytes) - page_up(limits.cargo_bytes);
}

Misfit::User layer_user(const fixed::Program& program, int layer, int bytes) {
  const fixed::Layer& named = program.layers[layer];
  return {fmt::format("op {} ({})", named.operator_index, named.name), bytes};
}

}  // namespace nnc64::plan
