#include "compiler/plan/spill.h"

#include <algorithm>
#include <map>

#include "compiler/fixed/steps.h"

namespace nnc64::plan {
namespace {

using fixed::Footprint;
using fixed::Sweep;

constexpr int least_tile_bytes = 1024;
constexpr int most_tiles_in_a_step = 256;

class Spiller {
 public:
  Spiller(const fixed::Program& program, int arena_bytes)
      : program_(program),
        arena_bytes_(arena_bytes),
        lifetimes_(lifetimes_of(program, false)),
        live_(live_buffers(program, lifetimes_)),
        is_edge_(edge_buffers(program)),
        is_spilled_(program.buffers.size()) {}

  std::optional<Spilled> run() {
    choose_buffers();
    place_in_reu();
    result_.program = program_;
    result_.program.steps.clear();
    std::vector<int> starts{0};
    for (int step = 0; step < std::ssize(program_.steps); ++step) {
      tiles_left_ = most_tiles_in_a_step;
      tile_bytes_ = static_cast<int>(std::max<int64_t>(arena_bytes_ - bytes_in_ram(step), least_tile_bytes));
      if (!cut(program_.steps[step])) return std::nullopt;
      starts.push_back(static_cast<int>(result_.program.steps.size()));
    }
    stretch_repeats(result_.program.repeats, starts);
    std::erase_if(result_.program.intermediates,
                  [&](const fixed::TensorPlace& place) { return is_spilled_[place.buffer]; });
    return std::move(result_);
  }

 private:
  [[nodiscard]] int64_t bytes_in_ram(int step) const {
    int64_t bytes = 0;
    for (const int buffer : live_[step]) bytes += is_spilled_[buffer] ? 0 : program_.buffers[buffer].bytes;
    return bytes;
  }

  bool spill_largest(int step) {
    std::optional<int> largest;
    for (const int buffer : live_[step]) {
      const fixed::Buffer& candidate = program_.buffers[buffer];
      if (is_spilled_[buffer] || is_edge_[buffer] || candidate.role != fixed::Buffer::Role::temporary)
        continue;
      if (!largest || candidate.bytes > program_.buffers[*largest].bytes) largest = buffer;
    }
    if (largest) is_spilled_[*largest] = true;
    return largest.has_value();
  }

  // A step with a buffer in the REU keeps a quarter of the arena for its tiles.
  void choose_buffers() {
    for (bool changed = true; changed;) {
      changed = false;
      for (int step = 0; step < std::ssize(live_); ++step) {
        const std::vector<int> used = buffers_of(program_.steps[step]);
        const auto limit = [&] {
          const bool is_tiled = std::ranges::any_of(used, [&](int buffer) { return is_spilled_[buffer]; });
          return is_tiled ? arena_bytes_ - arena_bytes_ / 4 : arena_bytes_;
        };
        while (bytes_in_ram(step) > limit() && spill_largest(step)) changed = true;
      }
    }
  }

  void place_in_reu() {
    std::vector<Lifetime> lifetimes(lifetimes_.size());
    for (size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
      if (is_spilled_[buffer]) lifetimes[buffer] = lifetimes_[buffer];
    }
    Arena reu = place_buffers(program_, lifetimes, {std::vector<bool>(program_.steps.size())});
    reu_offsets_ = std::move(reu.offsets);
    result_.bytes = reu.bytes;
  }

  // What a step touches of each buffer in the REU.
  [[nodiscard]] std::map<int, Extent> touched(const fixed::Step& step) const {
    Sweep sweep = sweep_of(program_, step);
    sweep.reads.push_back(sweep.write);
    std::map<int, Extent> extents;
    for (const Footprint& footprint : sweep.reads) {
      if (!is_spilled_[footprint.buffer]) continue;
      const Extent whole = footprint.whole(sweep.loops);
      Extent& extent = extents.try_emplace(footprint.buffer, whole).first->second;
      extent = {std::min(extent.low, whole.low), std::max(extent.high, whole.high)};
    }
    return extents;
  }

  [[nodiscard]] bool fits(const fixed::Step& step) const {
    int64_t bytes = 0;
    for (const auto& [buffer, extent] : touched(step)) bytes += extent.bytes();
    return bytes <= tile_bytes_;
  }

  bool cut(const fixed::Step& step) {
    if (fits(step)) return add_tile(step);
    const int turns = outer_turns(step);
    if (turns == 1 && sweep_of(program_, step).loops.empty()) return false;
    for (int first = 0; first < turns;) {
      int count = 1;
      for (int too_many = turns - first + 1; too_many - count > 1;) {
        const int middle = (count + too_many) / 2;
        (fits(outer_slice(step, first, middle)) ? count : too_many) = middle;
      }
      if (!cut(outer_slice(step, first, count))) return false;
      first += count;
    }
    return true;
  }

  bool add_tile(fixed::Step step) {
    const Sweep sweep = sweep_of(program_, step);
    Traffic traffic;
    for (const auto& [buffer, extent] : touched(step)) {
      std::vector<fixed::Buffer>& buffers = result_.program.buffers;
      const Transfer transfer{static_cast<int>(buffers.size()), reu_offsets_[buffer].value_or(0) + extent.low,
                              extent.bytes()};
      buffers.push_back({"part of " + program_.buffers[buffer].name, extent.bytes()});
      const bool is_written = buffer == sweep.write.buffer;
      if (sweep.reads_buffer(buffer) || !sweep.writes_densely()) traffic.loads.push_back(transfer);
      if (is_written) traffic.stores.push_back(transfer);
      for (fixed::Access* access : accesses_of(step)) {
        if (access->buffer != buffer) continue;
        access->buffer = transfer.buffer;
        access->offset -= extent.low;
      }
    }
    result_.program.steps.push_back(std::move(step));
    result_.traffic.push_back(std::move(traffic));
    return --tiles_left_ >= 0;
  }

  const fixed::Program& program_;
  int arena_bytes_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::vector<int>> live_;
  std::vector<bool> is_edge_;
  std::vector<bool> is_spilled_;
  std::vector<std::optional<int>> reu_offsets_;
  Spilled result_;
  int tile_bytes_ = 0;
  int tiles_left_ = 0;
};

}  // namespace

std::optional<Spilled> spill(const fixed::Program& program, int arena_bytes) {
  return Spiller(program, arena_bytes).run();
}

}  // namespace nnc64::plan
