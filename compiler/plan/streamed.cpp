// Models whose steps are fetched from an REU or a cartridge. From the bottom up, RAM holds the resident
// routines and tables, the arena with the overlays in its gaps, and the workspace.

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "compiler/fixed/steps.h"
#include "compiler/plan/attempt.h"
#include "compiler/plan/choice.h"
#include "compiler/plan/overlays.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {
namespace {

using Space = Region::Space;

constexpr int io_bytes = 0x1000;
constexpr int reu_trigger = 0xff00;
constexpr int smallest_reu_bytes = 128 << 10;

int image_capacity(const Job& job) {
  const int bytes = job.arrangement == Arrangement::reu
                        ? job.options.reu_kilobytes * 1024 - job.spilled_bytes
                        : (cartridge_banks - first_model_bank) * cartridge_bank_bytes;
  return bytes - page_up(job.budget.cargo_bytes);
}

const char* image_name(const Job& job) { return job.arrangement == Arrangement::reu ? "REU" : "cartridge"; }

// Hands out parts of the image. In a cartridge, what is read in place must lie in one bank.
class ImageSpace {
 public:
  explicit ImageSpace(int used) : end_(used) {}

  int take(int bytes) {
    const auto hole = holes_.lower_bound(bytes);
    if (hole == holes_.end()) return std::exchange(end_, end_ + bytes);
    const auto [size, start] = *hole;
    holes_.erase(hole);
    holes_.emplace(size - bytes, start + bytes);
    return start;
  }

  int take_in_one_bank(int bytes) {
    const int rest_of_bank = cartridge_bank_bytes - end_ % cartridge_bank_bytes;
    if (bytes > rest_of_bank) holes_.emplace(rest_of_bank, std::exchange(end_, end_ + rest_of_bank));
    return take(bytes);
  }

  [[nodiscard]] int end() const { return end_; }

 private:
  int end_;
  std::multimap<int, int> holes_;  // size and start
};

class StreamedFit {
 public:
  explicit StreamedFit(const Job& job)
      : job_(job), runs_(run_counts(job.program)), live_(live_buffers(job.program, job.arena.lifetimes)) {
    std::set<int> shared;
    int least_workspace = 0;
    for (int step = 0; step < std::ssize(runs_); ++step) {
      const std::vector<Offer>& offers = job.catalogue.whole(step, job.arena.mirrored[step]).offers;
      const auto workspace = [](const Offer& offer) { return page_up(offer.kernel->workspace_bytes); };
      least_workspace = std::max(least_workspace, workspace(std::ranges::min(offers, {}, workspace)));
      for (const Offer& offer : offers) workspace_sizes_.insert(workspace(offer));
      c_kernel_bytes_ += std::ranges::max(offers, {}, &Offer::c_bytes).c_bytes;
      const auto cycles = [](const Offer& offer) { return offer.cycles; };
      for (const Offer& likely :
           {std::ranges::min(offers, {}, cycles), std::ranges::min(offers, {}, &Offer::bytes)}) {
        shared.insert(likely.shared.begin(), likely.shared.end());
      }
    }
    workspace_sizes_.erase(workspace_sizes_.begin(), workspace_sizes_.lower_bound(least_workspace));
    for (const int part : shared) resident_bytes_ += job.catalogue.shared_parts()[part].bytes;
    resident_bytes_ = page_up(resident_bytes_);
    linked_bytes_ = c_kernel_bytes_ + interface_bytes(job, static_cast<int>(runs_.size()));
  }

  // The resident part, the calls of split steps and the banks' padding are known only after the choice. Each
  // round that finds one larger than assumed makes room for it.
  Attempt run() {
    while (true) {
      if (const int shortfall = divide_ram(); shortfall > 0) return ram_misfit(shortfall);
      if (auto misfit = find_ways()) return *misfit;
      const Choice choice = choose(knapsack());
      if (choice.excess > 0) return image_misfit(choice);
      std::vector<std::vector<Pick>> picks;
      for (size_t step = 0; step < ways_.size(); ++step)
        picks.push_back(ways_[step][choice.picks[step]].picks);
      Plan plan = draft_plan(job_, picks);
      measure_resident(plan, picks);
      const int resident = page_up(plan.layout.code_bytes) + page_up(plan.layout.variables_bytes);
      const int linked = c_kernel_bytes_ + interface_bytes(job_, static_cast<int>(plan.steps.size()));
      if (resident > resident_bytes_ || linked > linked_bytes_) {
        resident_bytes_ = std::max(resident_bytes_, resident);
        linked_bytes_ = std::max(linked_bytes_, linked);
        continue;
      }
      place_overlays(plan, picks);
      if (job_.arrangement == Arrangement::cartridge_visible && job_.options.optimize == Optimize::speed)
        keep_overlays(plan);
      const int overflow = plan.layout.image_bytes - image_capacity(job_);
      if (overflow <= 0) return placed(std::move(plan), linked);
      image_padding_ += overflow - choice.excess;
    }
  }

 private:
  [[nodiscard]] int top_of_ram() const {
    return job_.arrangement == Arrangement::cartridge_visible ? cartridge_window : page_down(cpu_vectors);
  }

  // The highest address for the arena that keeps the edges below I/O, and what must be visible beside a
  // cartridge below that.
  [[nodiscard]] int highest_arena_address() const {
    const int below_io = page_down(program_end - job_.arena.edges_end);
    return job_.arrangement == Arrangement::reu ? below_io : std::min(below_io, cartridge_window);
  }

  // Returns the shortfall.
  int divide_ram() {
    const int bottom = page_up(program_end - job_.budget.ram_bytes + linked_bytes_);
    int top = top_of_ram();
    if (job_.options.max_ram) {
      const int spare =
          *job_.options.max_ram - job_.budget.unplanned_bytes - linked_bytes_ - cpu_vector_bytes - 1;
      top = std::min(top, page_down(bottom + spare));
    }
    arena_address_ = bottom + resident_bytes_;
    const int free = top - arena_address_ - page_up(job_.arena.bytes);
    const auto take_workspace = [&](int bytes) {
      workspace_bytes_ = bytes;
      area_bytes_ = top - arena_address_ - bytes;
    };
    // A larger workspace allows some faster kernels, but takes room from every overlay.
    take_workspace(std::ranges::min(workspace_sizes_, {}, [&](int bytes) {
      take_workspace(bytes);
      double cycles = bytes > free ? never_cycles * never_cycles : 0;
      for (int step = 0; step < std::ssize(runs_); ++step)
        cycles += runs_[step] * likely_cycles(job_, step, room(step));
      return cycles;
    }));
    return std::max(workspace_bytes_ - free, arena_address_ - highest_arena_address());
  }

  [[nodiscard]] Room room(int step) const {
    Room result{0, workspace_bytes_};
    for (const Extent& gap : gaps(step)) result.overlay_bytes = std::max(result.overlay_bytes, gap.bytes());
    return result;
  }

  // The free pages of the arena during a step, lowest first.
  [[nodiscard]] std::vector<Extent> gaps(int step) const {
    std::vector<Extent> taken{{area_bytes_, area_bytes_}};
    for (const int buffer : live_[step]) {
      const int offset = job_.arena.offsets[buffer].value_or(0);
      taken.push_back({offset, offset + job_.program.buffers[buffer].bytes});
    }
    // While the cartridge is visible, so is I/O.
    if (job_.arrangement == Arrangement::cartridge_copied) {
      taken.push_back({program_end - arena_address_, program_end + io_bytes - arena_address_});
    }
    std::ranges::sort(taken, {}, &Extent::low);
    std::vector<Extent> result;
    int start = 0;
    for (const Extent& extent : taken) {
      if (start <= extent.low && extent.low <= area_bytes_) result.push_back({start, extent.low});
      start = std::max(start, page_up(extent.high));
    }
    return result;
  }

  std::optional<Misfit> find_ways() {
    ways_.clear();
    for (int step = 0; step < std::ssize(runs_); ++step) {
      ways_.push_back(ways_to_run(job_, step, room(step), image_capacity(job_)));
      if (!ways_.back().empty()) continue;
      const std::vector<Offer>& offers = job_.catalogue.whole(step, job_.arena.mirrored[step]).offers;
      const int bytes = std::ranges::min(offers, {}, &Offer::bytes).size.overlay_bytes;
      Misfit misfit = ram_misfit(std::max(page_up(bytes) - room(step).overlay_bytes, page_bytes));
      misfit.users.push_back(layer_user(job_.program, job_.program.steps[step].layer, bytes));
      return misfit;
    }
    return std::nullopt;
  }

  [[nodiscard]] Knapsack knapsack() const {
    const int capacity = page_down(image_capacity(job_)) - resident_bytes_ - image_padding_;
    Knapsack result{.excess = [capacity](int bytes, int) { return bytes - capacity; },
                    .byte_price = byte_price(job_)};
    for (size_t step = 0; step < ways_.size(); ++step) {
      std::vector<Cost>& costs = result.steps.emplace_back();
      for (const Way& way : ways_[step]) costs.push_back({way.cycles * runs_[step], way.image_bytes});
    }
    return result;
  }

  // Assembles only the overlays that add something to the resident part.
  void measure_resident(Plan& plan, const std::vector<std::vector<Pick>>& picks) const {
    Plan sample{.program = {.buffers = plan.program.buffers},
                .layout = plan.layout,
                .compact_runtime = plan.compact_runtime,
                .zero_page_first = plan.zero_page_first};
    sample.layout.arena_address = sample.layout.workspace_address = arena_address_;
    std::set<int> shared;
    for (const std::vector<Pick>& step : picks) {
      for (const Pick& pick : step) {
        const size_t known = shared.size();
        shared.insert(pick.offer->shared.begin(), pick.offer->shared.end());
        if (shared.size() == known && pick.offer->size.bss_bytes == 0 && pick.offer->c_bytes == 0) continue;
        sample.steps.push_back({pick.entry->label, pick.offer->kernel});
        sample.steps.back().overlay = Overlay{.address = arena_address_};
      }
    }
    measure_code(sample);
    plan.layout.code_bytes = sample.layout.code_bytes;
    plan.layout.variables_bytes = sample.layout.variables_bytes;
  }

  // Leaves: Overlay::address as an offset into the arena, which has grown to hold the overlays.
  void place_overlays(Plan& plan, const std::vector<std::vector<Pick>>& picks) const {
    Layout& layout = plan.layout;
    layout.arena_bytes = std::max(layout.arena_bytes, page_bytes);  // the REU is checked through this page
    ImageSpace image(page_up(layout.code_bytes));
    auto planned = plan.steps.begin();
    for (int step = 0; step < std::ssize(picks); ++step) {
      const std::vector<Extent> free = gaps(step);
      for (const Pick& pick : picks[step]) {
        const OverlaySize size = overlay_size(job_.arrangement, *pick.offer);
        planned->cycles += (size.fetch_cycles + transfer_cycles(*planned)) * runs_[step];
        if (!pick.offer->kernel->c) {
          const auto gap =
              std::ranges::find_if(free, [&](Extent extent) { return extent.bytes() >= size.fetched_bytes; });
          const int offset = gap == free.end() ? 0 : gap->low;
          const int rodata_offset = image.take_in_one_bank(page_up(size.rodata_bytes));
          planned->overlay = {offset, size.fetched_bytes, image.take(size.fetched_bytes), size.rodata_bytes,
                              rodata_offset};
          layout.arena_bytes = std::max(layout.arena_bytes, offset + size.fetched_bytes);
        }
        ++planned;
      }
    }
    layout.image_bytes = std::max(page_up(image.end()), page_bytes);
  }

  // Copying from a cartridge is slow, so spare RAM keeps the code that would be copied most often.
  void keep_overlays(Plan& plan) const {
    const std::vector<int> runs = run_counts(plan.program);
    std::multimap<std::pair<int, int>, PlannedStep*> by_urgency;
    for (size_t index = 0; index < runs.size(); ++index) {
      PlannedStep& step = plan.steps[index];
      if (step.overlay) by_urgency.emplace(std::pair(-runs[index], step.overlay->bytes), &step);
    }
    for (const auto& [urgency, step] : by_urgency) {
      const int address = page_up(plan.layout.arena_bytes);
      if (!step->overlay || address + step->overlay->bytes > area_bytes_) continue;
      step->overlay->address = address;
      step->overlay->stays = true;
      step->cycles += urgency.first * cartridge_copy_cycles(step->overlay->bytes);
      plan.layout.arena_bytes = address + step->overlay->bytes;
    }
  }

  static int64_t transfer_cycles(const PlannedStep& step) {
    int64_t cycles = 0;
    for (const auto* transfers : {&step.loads, &step.stores}) {
      for (const Transfer& transfer : *transfers) cycles += dma_setup_cycles + transfer.bytes;
    }
    return cycles;
  }

  // Moves everything up as far as it will go, to leave the program the most room.
  [[nodiscard]] Plan placed(Plan plan, int linked_bytes) const {
    Layout& layout = plan.layout;
    layout.cargo_offset = layout.image_bytes;
    layout.image_bytes += page_up(job_.budget.cargo_bytes);
    const int top_aligned = top_of_ram() - page_up(layout.workspace_bytes) - page_up(layout.arena_bytes);
    const int arena = job_.arrangement == Arrangement::cartridge_copied
                          ? arena_address_
                          : std::min(top_aligned, highest_arena_address());
    const int variables = arena - page_up(layout.variables_bytes);
    const int workspace = arena + page_up(layout.arena_bytes);
    layout.code_address = plan.ceiling = variables - page_up(layout.code_bytes);
    layout.variables_address = variables;
    layout.arena_address = arena;
    layout.workspace_address = workspace;
    layout.cartridge_stays_visible = job_.arrangement == Arrangement::cartridge_visible;
    for (PlannedStep& step : plan.steps) {
      if (step.overlay) step.overlay->address += arena;
    }
    plan.map = {{"C and calls", Space::linked, 0, linked_bytes},
                {"shared routines and tables", Space::fixed, plan.ceiling, page_up(layout.code_bytes)},
                {"variables", Space::fixed, variables, layout.variables_bytes},
                {"tensors and fetched steps", Space::fixed, arena, layout.arena_bytes},
                {"workspace", Space::fixed, workspace, layout.workspace_bytes}};
    if (plan.memory == Memory::reu) {
      plan.map.push_back({"DMA trigger", Space::fixed, reu_trigger, 1});
      plan.map.push_back({"code and weights", Space::reu, 0, layout.image_bytes});
      plan.map.push_back({"large tensors", Space::reu, layout.image_bytes, layout.spilled_bytes});
      const auto used =
          static_cast<unsigned>(std::max(layout.image_bytes + layout.spilled_bytes, smallest_reu_bytes));
      plan.reu_bytes = static_cast<int>(std::bit_ceil(used));
    } else {
      plan.map.push_back({"code and weights", Space::cartridge, first_model_bank * cartridge_bank_bytes,
                          layout.image_bytes});
    }
    complete(plan);
    return plan;
  }

  [[nodiscard]] Misfit ram_misfit(int shortfall) const {
    return {.shortfall = shortfall,
            .users = {arena_user(job_.arena),
                      {.name = "workspace", .bytes = workspace_bytes_},
                      {.name = "shared routines and tables", .bytes = resident_bytes_},
                      {.name = "C and calls", .bytes = linked_bytes_}}};
  }

  [[nodiscard]] Misfit image_misfit(const Choice& choice) const {
    Misfit misfit{choice.excess, image_name(job_)};
    for (int layer = 0; layer < std::ssize(job_.program.layers); ++layer) {
      misfit.users.push_back(layer_user(job_.program, layer, 0));
    }
    for (size_t step = 0; step < ways_.size(); ++step) {
      misfit.users[job_.program.steps[step].layer].bytes += ways_[step][choice.picks[step]].image_bytes;
    }
    misfit.users.push_back({.name = "large tensors", .bytes = job_.spilled_bytes});
    return misfit;
  }

  const Job& job_;
  std::vector<int> runs_;
  std::vector<std::vector<int>> live_;
  std::set<int> workspace_sizes_{0};  // that let every step run
  int c_kernel_bytes_ = 0;

  // Assumed, and raised when a round proves them too small.
  int resident_bytes_ = 0;
  int linked_bytes_ = 0;
  int image_padding_ = 0;

  int arena_address_ = 0;
  int area_bytes_ = 0;  // for the arena and the overlays
  int workspace_bytes_ = 0;
  std::vector<std::vector<Way>> ways_;
};

}  // namespace

Attempt fit_streamed(const Job& job) {
  // A model far beyond the hardware is turned away before its kernels are generated.
  if (const Weights weights = count_weights(job.program); weights.bytes / 2 > image_capacity(job)) {
    Misfit misfit{weights.bytes - image_capacity(job), image_name(job), weights.users};
    misfit.users.push_back({.name = "large tensors", .bytes = job.spilled_bytes});
    return misfit;
  }
  const int ram_bytes = job.budget.ram_bytes + cpu_vectors - program_end;
  if (job.arena.bytes > ram_bytes)
    return Misfit{.shortfall = job.arena.bytes - ram_bytes, .users = {arena_user(job.arena)}};
  return StreamedFit(job).run();
}

}  // namespace nnc64::plan
