#include "compiler/place/arena.h"

#include <algorithm>
#include <tuple>

#include "compiler/fixed/overlap.h"

namespace nnc64::place {
namespace {

using fixed::Clash;
using fixed::Overlap;

constexpr int no_step = -1;

// Two buffers that are alive together. The clashes are in terms of this buffer's offset less the other's.
struct Neighbour {
  int other = 0;
  int step = no_step;  // at which one may take over from the other
  Clash apart;
  Overlap overlap;
};

enum class Order : uint8_t { by_size, by_time };

// Which ways a step can still run, given the buffers placed so far.
struct Directions {
  bool forwards = true;
  bool backwards = true;
};

// The lowest offset that clashes with none of `clashes`, which are in terms of that offset.
int lowest_offset(std::vector<Clash> clashes) {
  std::ranges::sort(clashes, {}, &Clash::low);
  int offset = 0;
  for (bool moved = true; moved;) {
    moved = false;
    for (const Clash& clash : clashes) {
      if (!clash.at(offset)) continue;
      const int period = clash.period;
      const int next_in_phase =
          period ? offset + ((clash.phase - offset) % period + period) % period : clash.high;
      offset = std::min(next_in_phase, clash.high);
      moved = true;
    }
  }
  return offset;
}

class Placer {
 public:
  Placer(const fixed::Program& program, std::vector<Lifetime> lifetimes, const ArenaRules& rules)
      : program_(program),
        rules_(rules),
        lifetimes_(std::move(lifetimes)),
        is_edge_(edge_buffers(program)),
        neighbours_(lifetimes_.size()),
        floors_(lifetimes_.size()),
        live_bytes_(program.steps.size()) {
    for (int buffer = 0; buffer < std::ssize(lifetimes_); ++buffer) {
      if (!lifetimes_[buffer].is_used()) continue;
      const bool is_state = program.buffers[buffer].role == fixed::Buffer::Role::state;
      (is_state && !is_edge_[buffer] ? state_ : shared_).push_back(buffer);
    }
    std::ranges::stable_sort(shared_, {}, [&](int buffer) { return lifetimes_[buffer].first; });
    find_neighbours();
  }

  // Steps whose live buffers add up to at most `roomy_bytes` keep input and output apart.
  Arena smallest(int roomy_bytes) {
    roomy_bytes_ = roomy_bytes;
    Arena by_size = place(Order::by_size);
    Arena by_time = place(Order::by_time);
    return by_time.bytes < by_size.bytes ? by_time : by_size;
  }

  [[nodiscard]] int state_bytes() const {
    int total = 0;
    for (const int buffer : state_) total += bytes(buffer);
    return total;
  }

 private:
  [[nodiscard]] int bytes(int buffer) const { return program_.buffers[buffer].bytes; }

  void find_neighbours() {
    std::vector<int> alive;
    for (const int buffer : shared_) {
      const Lifetime& lifetime = lifetimes_[buffer];
      std::erase_if(alive, [&](int other) { return lifetimes_[other].last < lifetime.first; });
      for (const int other : alive) introduce(other, buffer);
      alive.push_back(buffer);
      const int last = std::min(lifetime.last, static_cast<int>(live_bytes_.size()) - 1);
      for (int step = std::max(lifetime.first, 0); step <= last; ++step) {
        live_bytes_[step] += bytes(buffer);
        if (!rules_.workspaces.empty()) floors_[buffer] = std::max(floors_[buffer], rules_.workspaces[step]);
      }
    }
  }

  void introduce(int earlier, int later) {
    Neighbour neighbour{.other = earlier, .apart = fixed::any_contact(bytes(earlier), bytes(later))};
    const int step = lifetimes_[later].first;
    if (lifetimes_[earlier].last == step && lifetimes_[earlier].ends_with_read &&
        lifetimes_[later].starts_with_write && rules_.may_overlap[step]) {
      neighbour.step = step;
      neighbour.overlap = overlap_of(program_, program_.steps[step], earlier);
    }
    neighbours_[later].push_back(neighbour);
    neighbours_[earlier].push_back(
        {later,
         neighbour.step,
         neighbour.apart.reversed(),
         {neighbour.overlap.forwards.reversed(), neighbour.overlap.backwards.reversed()}});
  }

  [[nodiscard]] bool may_overlap(const Neighbour& neighbour) const {
    return neighbour.step != no_step && live_bytes_[neighbour.step] > roomy_bytes_;
  }

  [[nodiscard]] std::vector<int> ordered(Order order) const {
    std::vector<int> buffers = shared_;
    std::ranges::stable_sort(buffers, {}, [&](int buffer) {
      return std::tuple(rules_.edges_low && !is_edge_[buffer], order == Order::by_size ? -bytes(buffer) : 0);
    });
    return buffers;
  }

  // The lowest offset if the steps that start and end the buffer's life run the given ways.
  [[nodiscard]] std::optional<int> offset_for(const Arena& arena, int buffer, bool first_backwards,
                                              bool last_backwards) const {
    std::vector<Clash> clashes{{-1, floors_[buffer]}};
    for (const Neighbour& neighbour : neighbours_[buffer]) {
      const std::optional<int>& other = arena.offsets[neighbour.other];
      if (!other) continue;
      Clash clash = neighbour.apart;
      if (may_overlap(neighbour)) {
        const bool backwards = neighbour.step == lifetimes_[buffer].first ? first_backwards : last_backwards;
        const Directions& open = directions_[neighbour.step];
        if (!(backwards ? open.backwards : open.forwards)) return std::nullopt;
        clash = backwards ? neighbour.overlap.backwards : neighbour.overlap.forwards;
      }
      clashes.push_back({clash.low + *other, clash.high + *other, clash.period, clash.phase + *other});
    }
    return lowest_offset(std::move(clashes));
  }

  void put(Arena& arena, int buffer, int offset) {
    arena.offsets[buffer] = offset;
    arena.bytes = std::max(arena.bytes, offset + bytes(buffer));
    if (is_edge_[buffer]) arena.edges_end = std::max(arena.edges_end, offset + bytes(buffer));
    for (const Neighbour& neighbour : neighbours_[buffer]) {
      const std::optional<int>& other = arena.offsets[neighbour.other];
      if (!other || !neighbour.apart.at(offset - *other)) continue;
      Directions& open = directions_[neighbour.step];
      open.forwards = open.forwards && !neighbour.overlap.forwards.at(offset - *other);
      open.backwards = open.backwards && !neighbour.overlap.backwards.at(offset - *other);
      arena.in_place[neighbour.step] = true;
      arena.mirrored[neighbour.step] = !open.forwards;
    }
  }

  Arena place(Order order) {
    const size_t steps = program_.steps.size();
    Arena arena{lifetimes_, std::vector<std::optional<int>>(lifetimes_.size()), std::vector<bool>(steps),
                std::vector<bool>(steps)};
    for (const int workspace : rules_.workspaces) arena.bytes = std::max(arena.bytes, workspace);
    directions_.assign(steps, {});
    for (const int buffer : ordered(order)) {
      std::vector<int> offsets;
      for (const int ways : {0, 1, 2, 3}) {
        if (const auto offset = offset_for(arena, buffer, ways & 1, ways & 2)) offsets.push_back(*offset);
      }
      put(arena, buffer, std::ranges::min(offsets));
    }
    for (const int buffer : state_) put(arena, buffer, arena.bytes);
    return arena;
  }

  const fixed::Program& program_;
  const ArenaRules& rules_;
  std::vector<Lifetime> lifetimes_;
  std::vector<bool> is_edge_;
  std::vector<int> shared_;  // in the order of their first steps
  std::vector<int> state_;
  std::vector<std::vector<Neighbour>> neighbours_;
  std::vector<int> floors_;  // for each buffer, the largest workspace during its life
  std::vector<int64_t> live_bytes_;
  std::vector<Directions> directions_;
  int roomy_bytes_ = 0;
};

}  // namespace

Arena place_buffers(const fixed::Program& program, std::vector<Lifetime> lifetimes, const ArenaRules& rules) {
  Placer placer(program, std::move(lifetimes), rules);
  Arena tightest = placer.smallest(0);
  const int limit = tightest.bytes + rules.spare_bytes;
  for (const int quarters : {4, 3, 2, 1}) {
    Arena relaxed = placer.smallest(static_cast<int>(int64_t{limit - placer.state_bytes()} * quarters / 4));
    if (relaxed.bytes <= limit) return relaxed;
  }
  return tightest;
}

}  // namespace nnc64::place
