#include "compiler/select/ways.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

#include "compiler/support/pages.h"

namespace nnc64::select {
namespace {

// Rows of weights that are a power of two long cross no pages, which pays from this length on.
constexpr int least_aligned_width = 32;
// A method that declines a step for its size may take a few of its channels, but each group costs time.
constexpr int most_groups_of_a_declined_step = 16;

class WayFinder {
 public:
  WayFinder(Catalogue& catalogue, const Workload& workload, int step, const place::Target& target,
            const Room& room)
      : catalogue_(catalogue), workload_(workload), step_(step), target_(target), room_(room) {
    const auto* dot = std::get_if<fixed::Dot>(&workload.program.steps[step].primitive);
    if (room.may_split && dot && !dot->variable_weights) channels_ = dot->channels;
  }

  std::vector<Way> find(bool backwards) {
    std::vector<const Candidate*> wholes =
        usable_candidates(catalogue_, workload_, step_, backwards, target_);
    std::set<const kernels::Method*> accepting;
    for (const Candidate* whole : catalogue_.candidates(workload_, step_, backwards))
      accepting.insert(whole->method);
    std::erase_if(wholes, [&](const Candidate* whole) { return !room_.allows(*whole); });
    std::ranges::stable_sort(wholes, {}, &Candidate::bytes);
    for (const Candidate* whole : wholes) {
      if (fits(adapted(whole))) add({adapted(whole)});
    }
    for (const Candidate* whole : wholes) {
      const bool may_be_fastest = room_.wants_speed && whole->cycles.value_or(0) < fewest_cycles_;
      if (!fits(adapted(whole)) && (ways_.empty() || may_be_fastest)) split(*whole->method, adapted(whole));
    }
    if (!room_.wants_speed || target_.loading != place::Loading::by_step) return ways_;
    for (const kernels::Method* method : catalogue_.methods(workload_, step_)) {
      if (!accepting.contains(method)) split(*method, nullptr);
    }
    return ways_;
  }

 private:
  [[nodiscard]] const Candidate* adapted(const Candidate* candidate) const {
    if (!candidate || !target_.reads_in_place()) return candidate;
    const bool overflows = footprint_of(*candidate, target_).window_bytes > target_.expansion->window_bytes;
    return overflows ? catalogue_.with_tables_in_code(*candidate) : candidate;
  }

  // How many times too large the kernel is.
  [[nodiscard]] double fullness(const Candidate& candidate) const {
    const Footprint footprint = footprint_of(candidate, target_);
    const double room = std::max(room_.kernel_bytes(candidate.kernel->workspace_bytes), 1);
    return std::max(footprint.ram_bytes / room,
                    footprint.window_bytes / double{place::cartridge_window.bytes()});
  }

  [[nodiscard]] bool fits(const Candidate* candidate) const {
    return candidate && candidate->cycles && room_.allows(*candidate) && fullness(*candidate) <= 1 &&
           room_.kernel_bytes(candidate->kernel->workspace_bytes) >= 0;
  }

  [[nodiscard]] Way way_of(std::vector<const Candidate*> parts) const {
    Way way{std::move(parts)};
    for (const Candidate* part : way.parts) {
      const Footprint footprint = footprint_of(*part, target_);
      way.cycles += part->cycles.value_or(0) + footprint.fetch_cycles;
      way.bytes += footprint.ram_bytes + page_up(footprint.window_bytes) + part->reu_bytes();
      way.workspace_bytes = std::max(way.workspace_bytes, part->kernel->workspace_bytes);
      way.shared.insert(way.shared.end(), part->shared.begin(), part->shared.end());
    }
    std::ranges::sort(way.shared);
    way.shared.erase(std::unique(way.shared.begin(), way.shared.end()), way.shared.end());
    return way;
  }

  void add(std::vector<const Candidate*> parts) {
    const Way& way = ways_.emplace_back(way_of(std::move(parts)));
    // The REU may not hold a way's tables, so such a way is no reason to skip slower ones.
    if (way.parts.front()->kernel->reu_tables.empty()) fewest_cycles_ = std::min(fewest_cycles_, way.cycles);
  }

  const Candidate* group(const kernels::Method& method, int first, int width) {
    const Candidate* found =
        catalogue_.candidate(workload_, step_, method, {first, std::min(width, channels_ - first)});
    const bool needs_reu = found && !found->kernel->reu_tables.empty();
    return needs_reu && !target_.lets_kernels_use_reu() ? nullptr : adapted(found);
  }

  // Every group pays for reading the input again, so groups are as wide as they can be.
  void split(const kernels::Method& method, const Candidate* sample) {
    for (int width = channels_; width > 1;) {
      // Fewer channels may need less workspace too.
      const bool is_known = sample && room_.kernel_bytes(sample->kernel->workspace_bytes) >= 0;
      const double excess = is_known ? std::max(fullness(*sample), 1.0) : 2;
      const int widest = std::clamp(static_cast<int>(width / excess), 1, width - 1);
      const int groups = (channels_ + widest - 1) / widest;
      if (!is_known && groups > most_groups_of_a_declined_step) return;
      width = (channels_ + groups - 1) / groups;
      sample = group(method, 0, width);
      if (sample && !room_.allows(*sample)) return;
      if (!fits(sample)) continue;
      const Way first = way_of({sample});
      if (!ways_.empty() &&
          (first.cycles * groups > fewest_cycles_ || first.bytes > room_.image_bytes / groups))
        return;
      if (!add_groups(method, width)) continue;
      const int even_width = static_cast<int>(std::bit_floor(static_cast<unsigned>(widest)));
      if (even_width != width && even_width >= least_aligned_width && room_.wants_speed)
        add_groups(method, even_width);
      return;
    }
  }

  bool add_groups(const kernels::Method& method, int width) {
    std::vector<const Candidate*> parts;
    for (int first = 0; first < channels_; first += width) {
      parts.push_back(group(method, first, width));
      if (!fits(parts.back())) return false;
    }
    add(std::move(parts));
    return true;
  }

  Catalogue& catalogue_;
  const Workload& workload_;
  int step_;
  const place::Target& target_;
  const Room& room_;
  int channels_ = 1;  // that groups can be made of
  std::vector<Way> ways_;
  int64_t fewest_cycles_ = std::numeric_limits<int64_t>::max();
};

}  // namespace

Footprint footprint_of(const Candidate& candidate, const place::Target& target) {
  if (target.loading != place::Loading::by_step || !target.expansion) return {candidate.bytes()};
  const assembler::Size& size = candidate.size;
  const int copied = target.reads_in_place() ? size.overlay_code_bytes : size.overlay_bytes;
  return {target.expansion->fetched_bytes(copied), target.reads_in_place() ? size.overlay_rodata_bytes : 0,
          target.expansion->fetch_cycles(copied)};
}

std::vector<const Candidate*> usable_candidates(Catalogue& catalogue, const Workload& workload, int step,
                                                bool backwards, const place::Target& target) {
  std::vector<const Candidate*> candidates = catalogue.candidates(workload, step, backwards);
  if (!target.lets_kernels_use_reu())
    std::erase_if(candidates,
                  [](const Candidate* candidate) { return !candidate->kernel->reu_tables.empty(); });
  return candidates;
}

std::vector<Way> ways_to_run(Catalogue& catalogue, const Workload& workload, int step, bool backwards,
                             const place::Target& target, const Room& room) {
  return WayFinder(catalogue, workload, step, target, room).find(backwards);
}

}  // namespace nnc64::select
