#include "compiler/transform/spill.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "compiler/fixed/lifetimes.h"
#include "compiler/fixed/steps.h"
#include "compiler/transform/partial_reductions.h"
#include "compiler/transform/tiles.h"

namespace nnc64::transform {
namespace {

using fixed::Buffer;
using fixed::Copy;

constexpr int least_tile_bytes = 1024;
constexpr int most_tiles_in_a_step = 256;
// A smaller buffer is not worth the DMA.
constexpr int least_spilled_bytes = 256;

class Spiller {
 public:
  Spiller(fixed::Program program, int arena_bytes, bool may_move_edges)
      : program_(std::move(program)),
        arena_bytes_(arena_bytes),
        live_(live_buffers(program_, lifetimes_of(program_, false))),
        must_stay_(may_move_edges ? std::vector<bool>(program_.buffers.size()) : edge_buffers(program_)) {}

  std::optional<fixed::Program> run() {
    choose_tables();
    choose_variables();
    std::vector<fixed::Repeat> new_repeats;
    const std::vector<fixed::Step> steps = std::exchange(program_.steps, {});
    std::vector<int> starts{0};
    for (int step = 0; step < std::ssize(steps); ++step) {
      tiles_left_ = most_tiles_in_a_step;
      tile_bytes_ = static_cast<int>(std::max<int64_t>(arena_bytes_ - bytes_in_ram(step), least_tile_bytes));
      const bool is_repeated = std::ranges::any_of(program_.repeats, [&](const fixed::Repeat& repeat) {
        return repeat.first <= step && step <= repeat.last;
      });
      // What must stay in RAM may put the aim far out of reach.
      if (bytes_in_ram(step) - arena_bytes_ > arena_bytes_ / 4 || !cut(steps[step])) return std::nullopt;
      for (const fixed::Repeat& repeat : append_tiles(program_, std::exchange(tiles_, {}), !is_repeated))
        new_repeats.push_back(repeat);
      starts.push_back(static_cast<int>(program_.steps.size()));
    }
    stretch_repeats(program_.repeats, starts);
    program_.repeats.insert(program_.repeats.end(), new_repeats.begin(), new_repeats.end());
    std::erase_if(program_.intermediates,
                  [&](const fixed::TensorPlace& place) { return is_far(place.buffer); });
    return std::move(program_);
  }

 private:
  [[nodiscard]] bool is_far(int buffer) const { return program_.buffers[buffer].is_in_reu; }

  // The constants that are only ever copied from. What displaces a Copy must itself be in RAM.
  void choose_tables() {
    std::vector<bool> is_computed_on(program_.buffers.size());
    for (const fixed::Step& step : program_.steps) {
      const auto* copy = std::get_if<Copy>(&step.primitive);
      for (const int buffer : buffers_of(step)) {
        if (!copy) is_computed_on[buffer] = true;
        if (copy && buffer != copy->input.buffer && buffer != copy->output.buffer) must_stay_[buffer] = true;
      }
    }
    for (const fixed::Step& step : program_.steps) {
      const auto* copy = std::get_if<Copy>(&step.primitive);
      if (!copy || is_computed_on[copy->input.buffer] || must_stay_[copy->input.buffer]) continue;
      Buffer& table = program_.buffers[copy->input.buffer];
      if (table.role == Buffer::Role::constant && table.bytes >= least_spilled_bytes) table.is_in_reu = true;
    }
  }

  [[nodiscard]] int64_t bytes_in_ram(int step) const {
    int64_t bytes = 0;
    for (const int buffer : live_[step]) bytes += is_far(buffer) ? 0 : program_.buffers[buffer].bytes;
    return bytes;
  }

  bool spill_largest(int step) {
    Buffer* largest = nullptr;
    for (const int index : live_[step]) {
      Buffer& buffer = program_.buffers[index];
      // A reset can only fill state that lies in the REU.
      const bool is_uniform =
          std::ranges::adjacent_find(buffer.contents, std::not_equal_to{}) == buffer.contents.end();
      if (buffer.is_in_reu || must_stay_[index] || buffer.bytes < least_spilled_bytes || !is_uniform)
        continue;
      if (!largest || buffer.bytes > largest->bytes) largest = &buffer;
    }
    if (largest) largest->is_in_reu = true;
    return largest != nullptr;
  }

  // A step with a buffer in the REU keeps a quarter of the arena for its tiles.
  void choose_variables() {
    for (bool changed = true; changed;) {
      changed = false;
      for (int step = 0; step < std::ssize(live_); ++step) {
        const std::vector<int> used = buffers_of(program_.steps[step]);
        const auto limit = [&] {
          const bool is_tiled = std::ranges::any_of(used, [&](int buffer) { return is_far(buffer); });
          return is_tiled ? arena_bytes_ - arena_bytes_ / 4 : arena_bytes_;
        };
        while (bytes_in_ram(step) > limit() && spill_largest(step)) changed = true;
      }
    }
  }

  [[nodiscard]] int64_t touched_bytes(const fixed::Step& step) const {
    int64_t bytes = 0;
    for (const auto& [buffer, extent] : touched_in_reu(program_, step)) bytes += extent.bytes();
    return bytes;
  }

  [[nodiscard]] bool fits(const fixed::Step& step) const { return touched_bytes(step) <= tile_bytes_; }

  bool cut(const fixed::Step& step) {
    if (const auto* copy = std::get_if<Copy>(&step.primitive)) return add_copy(*copy, step.layer);
    if (fits(step)) return add_tile(step);
    const int turns = outer_turns(step);
    const bool has_one_loop = sweep_of(program_, step).loops.size() <= 1;
    if (has_one_loop && !fits(outer_slice(step, 0, 1))) return cut_reduction(step);
    for (int first = 0; first < turns;) {
      int count = 1;
      for (int too_many = turns - first + 1; too_many - count > 1;) {
        const int middle = (count + too_many) / 2;
        (fits(outer_slice(step, first, middle)) ? count : too_many) = middle;
      }
      if (turns == 1 && has_one_loop) return add_tile(outer_slice(step, 0, 1));
      if (!cut(outer_slice(step, first, count))) return false;
      first += count;
    }
    return true;
  }

  // Even one result reads too much, as in global pooling.
  bool cut_reduction(const fixed::Step& step) {
    const int parts =
        static_cast<int>(std::min<int64_t>(2 * touched_bytes(step) / tile_bytes_, most_tiles_in_a_step));
    const std::vector<fixed::Step> pieces = with_partial_reductions(program_, step, parts);
    return !pieces.empty() && std::ranges::all_of(pieces, [&](const fixed::Step& piece) {
      return fits(piece) && add_tile(piece);
    });
  }

  // DMA has RAM on one side, so a copy within the REU goes through a tile.
  bool add_copy(const Copy& copy, int layer) {
    if (!is_far(copy.input.buffer) || !is_far(copy.output.buffer)) {
      program_.steps.push_back({copy, layer});
      return true;
    }
    const fixed::Step whole{copy, layer};
    const int runs_in_a_tile =
        copy.input.buffer == copy.output.buffer ? 1 : std::max(tile_bytes_ / copy.bytes, 1);
    for (int run = 0; run < outer_turns(whole); run += runs_in_a_tile) {
      const int runs = std::min(runs_in_a_tile, outer_turns(whole) - run);
      for (int first = 0; first < copy.bytes; first += tile_bytes_) {
        Copy fetch = std::get<Copy>(outer_slice(whole, run, runs).primitive);
        fetch.bytes = std::min(tile_bytes_, copy.bytes - first);
        fetch.input.offset += first;
        fetch.output.offset += first;
        Copy store = fetch;
        fetch.output =
            store.input = {.buffer = add_tile_buffer(program_, copy.input.buffer, runs * fetch.bytes),
                           .strides = std::vector<int>(fetch.loops.size(), fetch.bytes)};
        fetch.output_displacement = store.input_displacement = std::nullopt;
        program_.steps.insert(program_.steps.end(), {{fetch, layer}, {store, layer}});
        if (--tiles_left_ < 0) return false;
      }
    }
    return true;
  }

  bool add_tile(const fixed::Step& step) {
    tiles_.push_back(step);
    return --tiles_left_ >= 0;
  }

  fixed::Program program_;
  int arena_bytes_;
  std::vector<std::vector<int>> live_;
  std::vector<bool> must_stay_;
  std::vector<fixed::Step> tiles_;  // of the step that is being cut
  int tile_bytes_ = 0;
  int tiles_left_ = 0;
};

}  // namespace

std::optional<fixed::Program> spill(fixed::Program program, int arena_bytes, bool may_move_edges) {
  return Spiller(std::move(program), arena_bytes, may_move_edges).run();
}

}  // namespace nnc64::transform
