#include "compiler/transform/partial_reductions.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/ranges.h"

namespace nnc64::transform {
namespace {

using Operation = fixed::Node::Op;

bool is_reduction(const fixed::Node& node) {
  return node.op == Operation::sum_over || node.op == Operation::maximum_over;
}

// Leaves only the nodes that `result` needs, with it as the last.
void keep_needs_of(std::vector<fixed::Node>& nodes, int result) {
  std::vector<fixed::Node> kept;
  std::vector<int> new_index(nodes.size(), -1);
  const std::function<int(int)> keep = [&](int index) {
    if (new_index[index] >= 0) return new_index[index];
    fixed::Node node = nodes[index];
    for (int& operand : node.operands) operand = keep(operand);
    kept.push_back(std::move(node));
    return new_index[index] = static_cast<int>(kept.size()) - 1;
  };
  keep(result);
  nodes = std::move(kept);
}

int append(std::vector<fixed::Node>& nodes, fixed::Node node) {
  nodes.push_back(std::move(node));
  return static_cast<int>(nodes.size()) - 1;
}

}  // namespace

std::vector<fixed::Step> with_partial_reductions(fixed::Program& program, const fixed::Step& step,
                                                 int parts) {
  const auto* whole = std::get_if<fixed::Map>(&step.primitive);
  if (!whole || whole->reduction.empty() || std::ranges::count_if(whole->nodes, is_reduction) != 1) return {};
  const int reduction =
      static_cast<int>(std::ranges::find_if(whole->nodes, is_reduction) - whole->nodes.begin());
  const fixed::Range range = node_ranges(program, *whole)[reduction];
  const int turns = whole->reduction.front();
  parts = std::min(parts, turns);

  const bool fits_int32 = range.low >= INT32_MIN && range.high <= INT32_MAX;
  const fixed::Element element = fits_int32 ? fixed::Element::int32 : fixed::Element::int64;
  const int part_bytes =
      std::reduce(whole->loops.begin(), whole->loops.end(), size_of(element), std::multiplies{});
  program.buffers.push_back({"partial results", parts * part_bytes});
  fixed::Access results{static_cast<int>(program.buffers.size()) - 1, element, 0,
                        fixed::dense_strides(whole->loops, size_of(element))};

  std::vector<fixed::Step> steps;
  for (int part = 0; part < parts; ++part) {
    const int first = turns * part / parts;
    fixed::Map piece = *whole;
    keep_needs_of(piece.nodes, reduction);
    piece.reduction.front() = turns * (part + 1) / parts - first;
    for (fixed::Node& node : piece.nodes) {
      if (node.access.strides.size() > piece.loops.size())
        node.access.offset += first * node.access.strides[piece.loops.size()];
    }
    piece.output = results;
    piece.output.offset = part * part_bytes;
    steps.push_back({std::move(piece), step.layer});
  }

  fixed::Map last = *whole;
  last.reduction = {parts};
  results.strides.push_back(part_bytes);
  const int result = static_cast<int>(last.nodes.size()) - 1;
  const int total = append(last.nodes, {whole->nodes[reduction].op,
                                        {append(last.nodes, {.op = Operation::load, .access = results})}});
  const int low = append(last.nodes, {.value = range.low});
  const int high = append(last.nodes, {.value = range.high});
  last.nodes[reduction] = {Operation::within, {total, low, high}};
  keep_needs_of(last.nodes, result);
  steps.push_back({std::move(last), step.layer});
  return steps;
}

}  // namespace nnc64::transform
