#include "compiler/transform/tiles.h"

#include <algorithm>
#include <optional>

#include "compiler/fixed/builder.h"

namespace nnc64::transform {
namespace {

// A step whose accesses to the REU count from the start of what it touches there.
struct Tile {
  fixed::Step step;
  std::map<int, fixed::Extent> extents;
};

Tile tile_of(const fixed::Program& program, const fixed::Step& step) {
  Tile tile{step, touched_in_reu(program, step)};
  for (fixed::Access* access : accesses_of(tile.step)) {
    if (const auto found = tile.extents.find(access->buffer); found != tile.extents.end())
      access->offset -= found->second.low;
  }
  return tile;
}

// For each buffer, how much further on the second tile lies. Nothing if they differ in more than that.
std::optional<std::map<int, int>> advance_between(const Tile& one, const Tile& next) {
  if (one.step != next.step) return std::nullopt;
  std::map<int, int> advances;
  for (const auto& [buffer, extent] : one.extents)
    advances[buffer] = next.extents.at(buffer).low - extent.low;
  return advances;
}

// With `displacements`, the parts are that much further on in the REU.
void append_tile(fixed::Program& program, Tile tile, const std::map<int, fixed::Access>& displacements) {
  const fixed::Sweep sweep = sweep_of(program, tile.step);
  const int layer = tile.step.layer;
  std::optional<fixed::Copy> store;
  for (const auto& [buffer, extent] : tile.extents) {
    const fixed::Access in_reu{.buffer = buffer, .offset = extent.low};
    const fixed::Access in_ram{.buffer = add_tile_buffer(program, buffer, extent.bytes())};
    std::optional<fixed::Access> displacement;
    if (displacements.contains(buffer)) displacement = displacements.at(buffer);
    if (sweep.reads_buffer(buffer) || !sweep.writes_densely())
      program.steps.push_back({fixed::Copy{{}, extent.bytes(), in_reu, in_ram, displacement}, layer});
    if (buffer == sweep.write.buffer)
      store = {{}, extent.bytes(), in_ram, in_reu, std::nullopt, displacement};
    for (fixed::Access* access : accesses_of(tile.step)) {
      if (access->buffer == buffer) access->buffer = in_ram.buffer;
    }
  }
  program.steps.push_back(std::move(tile.step));
  if (store) program.steps.push_back({*store, layer});
}

fixed::Repeat append_turns(fixed::Program& program, const Tile& first, int count,
                           const std::map<int, int>& advances) {
  constexpr int counter_bytes = size_of(fixed::Element::int32);
  const int layer = first.step.layer;
  const int counters = static_cast<int>(program.buffers.size());
  const int buffers = static_cast<int>(advances.size());
  program.buffers.push_back({"places of the next tile", buffers * counter_bytes});
  program.steps.push_back(
      {fixed::make_map({buffers}, {counters, fixed::Element::int32, 0, {counter_bytes}}, 0), layer});
  std::map<int, fixed::Access> displacements;
  for (const auto& [buffer, advance] : advances)
    displacements.emplace(buffer, fixed::Access{counters, fixed::Element::int32,
                                                static_cast<int>(displacements.size()) * counter_bytes});

  const int start = static_cast<int>(program.steps.size());
  append_tile(program, first, displacements);
  for (const auto& [buffer, counter] : displacements)
    program.steps.push_back({make_map({}, counter, load(counter) + advances.at(buffer)), layer});
  return {start, static_cast<int>(program.steps.size()) - 1, count};
}

}  // namespace

std::map<int, fixed::Extent> touched_in_reu(const fixed::Program& program, const fixed::Step& step) {
  fixed::Sweep sweep = sweep_of(program, step);
  sweep.reads.push_back(sweep.write);
  std::map<int, fixed::Extent> extents;
  for (const fixed::Footprint& footprint : sweep.reads) {
    if (!program.buffers[footprint.buffer].is_in_reu) continue;
    const fixed::Extent whole = footprint.whole(sweep.loops);
    fixed::Extent& extent = extents.try_emplace(footprint.buffer, whole).first->second;
    extent = {std::min(extent.low, whole.low), std::max(extent.high, whole.high)};
  }
  return extents;
}

int add_tile_buffer(fixed::Program& program, int whole, int bytes) {
  program.buffers.push_back({"part of " + program.buffers[whole].name, bytes});
  return static_cast<int>(program.buffers.size()) - 1;
}

std::vector<fixed::Repeat> append_tiles(fixed::Program& program, const std::vector<fixed::Step>& steps,
                                        bool may_repeat) {
  std::vector<Tile> tiles;
  tiles.reserve(steps.size());
  for (const fixed::Step& step : steps) tiles.push_back(tile_of(program, step));
  std::vector<fixed::Repeat> repeats;
  for (size_t first = 0, end = 1; first < tiles.size(); first = end++) {
    const auto advances =
        may_repeat && end < tiles.size() ? advance_between(tiles[first], tiles[end]) : std::nullopt;
    if (!advances) {
      append_tile(program, tiles[first], {});
      continue;
    }
    while (end < tiles.size() && advance_between(tiles[end - 1], tiles[end]) == advances) ++end;
    repeats.push_back(append_turns(program, tiles[first], static_cast<int>(end - first), *advances));
  }
  return repeats;
}

}  // namespace nnc64::transform
