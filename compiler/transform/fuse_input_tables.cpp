#include "compiler/transform/fuse_input_tables.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "compiler/fixed/interpreter.h"
#include "compiler/transform/fusing.h"

namespace nnc64::transform {
namespace {

using fixed::Access;
using fixed::Element;

// Past these, kernels that take no table are the better ones.
constexpr int widest_coarse_input = 63;
constexpr int most_sparse_weights = 8000;
constexpr int most_sparse_taps = 8000;

bool runs_through_bytes(const Access& access) {
  return access.element == Element::int8 && access.strides == std::vector{1};
}

// The one load that moves, if all others read constants.
fixed::Node* only_input(const fixed::Program& program, fixed::Map& map) {
  fixed::Node* input = nullptr;
  for (fixed::Node& node : map.nodes) {
    // Such a promise may hold only for the bytes that can occur.
    if (node.op == fixed::Node::Op::within) return nullptr;
    if (node.op != fixed::Node::Op::load) continue;
    const bool moves = std::ranges::count(node.access.strides, 0) < std::ssize(node.access.strides);
    if (!moves && program.buffers[node.access.buffer].role == fixed::Buffer::Role::constant) continue;
    if (input != nullptr || !node.operands.empty() || !runs_through_bytes(node.access)) return nullptr;
    input = &node;
  }
  return input;
}

std::optional<fixed::Dot> with_table(const fixed::Program& program, fixed::Map map, fixed::Dot dot) {
  fixed::Node* input = only_input(program, map);
  if (input == nullptr || map.loops.size() != 1 || !map.reduction.empty() ||
      !runs_through_bytes(map.output) || dot.input.buffer != map.output.buffer) {
    return std::nullopt;
  }
  dot.input.buffer = input->access.buffer;
  dot.input.offset += input->access.offset - map.output.offset;

  fixed::Program trial{.buffers = program.buffers};
  Bytes every_byte(256);
  std::iota(every_byte.begin(), every_byte.end(), 0);
  input->access = {static_cast<int>(trial.buffers.size()), Element::int8, 0, {1}};
  map.output = {input->access.buffer + 1, Element::int8, 0, {1}};
  map.loops = {256};
  trial.buffers.insert(trial.buffers.end(), {{"bytes", 256}, {"table", 256}});
  fixed::Interpreter interpreter(trial);
  interpreter.write(input->access.buffer, 0, every_byte);
  interpreter.run({map});
  const Bytes& table = interpreter.contents(map.output.buffer);
  dot.input_table.assign(table.begin(), table.end());
  const auto [low, high] = std::ranges::minmax(dot.input_table);
  return high - low <= widest_coarse_input ? std::optional(dot) : std::nullopt;
}

bool is_sparse_dense_layer(const fixed::Dot& dot) {
  return dot.positions.empty() && dot.pool.empty() && !dot.variable_weights && dot.input_table.empty() &&
         std::ssize(dot.weights) / dot.channels <= most_sparse_taps &&
         std::ssize(dot.weights) - std::ranges::count(dot.weights, 0) <= most_sparse_weights;
}

}  // namespace

void fuse_input_tables(fixed::Program& program) {
  for (int index = 0; index + 1 < std::ssize(program.steps); ++index) {
    const auto* map = std::get_if<fixed::Map>(&program.steps[index].primitive);
    const auto* dot = std::get_if<fixed::Dot>(&program.steps[index + 1].primitive);
    if (!map || !dot || !is_sparse_dense_layer(*dot) || !can_fuse(program, index)) continue;
    if (std::optional<fixed::Dot> whole = with_table(program, *map, *dot))
      fuse(program, index, {std::move(*whole), program.steps[index + 1].layer});
  }
}

}  // namespace nnc64::transform
