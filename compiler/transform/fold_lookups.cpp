#include "compiler/transform/fold_lookups.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/fixed/interpreter.h"
#include "compiler/fixed/ranges.h"
#include "compiler/fixed/steps.h"
#include "compiler/transform/fusing.h"

namespace nnc64::transform {
namespace {

// What even a lean kernel needs for a channel's bias and multiplier.
constexpr int least_bytes_a_channel = 4;
// More would make the build slow.
constexpr int64_t most_folded_macs = 100'000'000;

// How many rows the copy can reach, if the map displaces it by whole rows of a constant table.
std::optional<int> rows_in_reach(const fixed::Program& program, const fixed::Map& map,
                                 const fixed::Copy& copy) {
  const fixed::Buffer& table = program.buffers[copy.input.buffer];
  const fixed::Node& product = map.nodes.back();
  if (table.role != fixed::Buffer::Role::constant || !copy.input_displacement || copy.output_displacement ||
      copy.input_displacement->buffer != map.output.buffer || map.output.element != fixed::Element::int32 ||
      std::ranges::count(copy.input.strides, 0) < std::ssize(copy.input.strides) ||
      product.op != fixed::Node::Op::multiply) {
    return std::nullopt;
  }
  const std::vector<fixed::Range> ranges = node_ranges(program, map);
  const fixed::Range row = ranges[product.operands[0]];
  const bool picks_rows = ranges[product.operands[1]] == fixed::Range{copy.bytes, copy.bytes} &&
                          row.inside({0, (table.bytes - copy.input.offset) / copy.bytes - 1});
  return picks_rows ? std::optional(static_cast<int>(row.high) + 1) : std::nullopt;
}

// Whether each of the Dot's windows is one of the copy's runs.
bool reads_each_run(const fixed::Dot& dot, const fixed::Copy& copy) {
  std::vector<int> strides = copy.output.strides;
  strides.resize(copy.loops.size());
  strides.push_back(1);
  return !dot.variable_weights && dot.pool.empty() && dot.positions == copy.loops &&
         dot.window == std::vector{copy.bytes} &&
         dot.input == fixed::Access{copy.output.buffer, fixed::Element::int8, copy.output.offset, strides};
}

int64_t bytes_freed(const fixed::Program& program, const fixed::Dot& dot, int table) {
  const auto reads_table = [&](const fixed::Step& step) {
    return std::ranges::count(buffers_of(step), table) > 0;
  };
  const bool is_shared = std::ranges::count_if(program.steps, reads_table) > 1;
  return std::ssize(dot.weights) + int64_t{least_bytes_a_channel} * dot.channels +
         (is_shared ? 0 : program.buffers[table].bytes);
}

Bytes outputs_of_rows(const fixed::Program& program, const fixed::Copy& copy, fixed::Dot dot, int rows) {
  const int row_bytes = dot.channels * size_of(dot.output.element);
  dot.positions = {rows};
  dot.input = {0, fixed::Element::int8, copy.input.offset, {copy.bytes, 1}};
  dot.output = {1, dot.output.element, 0, {row_bytes}};
  const fixed::Program trial{.buffers = {program.buffers[copy.input.buffer], {"outputs", rows * row_bytes}}};
  fixed::Interpreter interpreter(trial);
  interpreter.run({std::move(dot)});
  return interpreter.contents(1);
}

// The old factor's node may serve as another number too, so the product gets a new one.
void set_last_factor(fixed::Map& map, int factor) {
  fixed::Node product = map.nodes.back();
  map.nodes.back() = {.op = fixed::Node::Op::constant, .value = factor};
  product.operands[1] = static_cast<int>(map.nodes.size()) - 1;
  map.nodes.push_back(std::move(product));
}

// The steps from `first` on must be the displacement's map, the copy and the Dot.
bool fold_lookup(fixed::Program& program, int first, int spare_bytes) {
  auto* map = std::get_if<fixed::Map>(&program.steps[first].primitive);
  const auto* copy = std::get_if<fixed::Copy>(&program.steps[first + 1].primitive);
  const auto* dot = std::get_if<fixed::Dot>(&program.steps[first + 2].primitive);
  if (!map || !copy || !dot || !reads_each_run(*dot, *copy)) return false;
  const std::optional<int> rows = rows_in_reach(program, *map, *copy);
  if (!rows || !can_fuse(program, first) || !can_fuse(program, first + 1)) return false;
  const int row_bytes = dot->channels * size_of(dot->output.element);
  if (int64_t{*rows} * row_bytes > bytes_freed(program, *dot, copy->input.buffer) + spare_bytes ||
      *rows * std::ssize(dot->weights) > most_folded_macs) {
    return false;
  }

  fixed::Copy folded = *copy;
  folded.bytes = row_bytes;
  folded.input = {static_cast<int>(program.buffers.size()), dot->output.element, 0, copy->input.strides};
  folded.output = dot->output;
  program.buffers.push_back({"outputs of rows", *rows * row_bytes, fixed::Buffer::Role::constant,
                             outputs_of_rows(program, *copy, *dot, *rows)});
  set_last_factor(*map, row_bytes);
  fuse(program, first + 1, {std::move(folded), program.steps[first + 2].layer});
  return true;
}

}  // namespace

void fold_lookups(fixed::Program& program, int spare_bytes) {
  // What a fold leaves is a lookup again.
  for (int first = 0; first + 2 < std::ssize(program.steps);) {
    if (!fold_lookup(program, first, spare_bytes)) ++first;
  }
}

}  // namespace nnc64::transform
