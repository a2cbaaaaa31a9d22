#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <functional>

#include "compiler/fixed/builder.h"
#include "compiler/kernels/map/formula.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Access;
using fixed::Map;

std::vector<Access*> accesses_of(Map& map) {
  std::vector<Access*> accesses = {&map.output};
  for (fixed::Node& node : map.nodes) {
    if (node.op == fixed::Node::Op::load) accesses.push_back(&node.access);
  }
  return accesses;
}

void merge(Map& map) {
  const size_t outer = map.loops.size();
  std::vector<std::vector<int>*> strides;
  for (Access* access : accesses_of(map)) {
    access->strides.resize(outer + map.reduction.size());
    strides.push_back(&access->strides);
  }
  fixed::merge_loops(map.reduction, strides, outer);
  fixed::merge_loops(map.loops, strides, 0);
}

// A copy of adjoining wide elements is a copy of their bytes, in the same direction.
void copy_by_bytes(Map& map) {
  if (map.nodes.size() != 1 || map.nodes[0].op != fixed::Node::Op::load || map.loops.empty()) return;
  const Access& input = map.nodes[0].access;
  const int size = size_of(input.element);
  const size_t last = map.loops.size() - 1;
  const int stride = input.strides[last];
  const auto is_whole = [&](int bytes) { return bytes % size == 0; };
  for (const Access* access : accesses_of(map)) {
    if (size_of(access->element) != size || access->strides[last] != stride || std::abs(stride) != size ||
        !is_whole(access->offset - input.offset) ||
        !std::all_of(access->strides.begin(), access->strides.end(), is_whole)) {
      return;
    }
  }
  map.loops[last] *= size;
  for (Access* access : accesses_of(map)) {
    access->element = fixed::Element::uint8;
    access->strides[last] /= size;
    if (stride < 0) access->offset += size - 1;
  }
}

// Splits the last of `loops`, whose strides are at `dimension`, if that lets an index follow its short
// strides.
void split_last(Map& map, std::vector<int>& loops, size_t dimension) {
  constexpr int least_rounds = 4;
  const int count = loops.back();
  int most_rounds = 256;
  for (const Access* access : accesses_of(map)) {
    const int stride = std::abs(access->strides[dimension]);
    const int rounds = stride == 0 ? 256 : (256 - size_of(access->element)) / stride + 1;
    if (rounds >= least_rounds) most_rounds = std::min(most_rounds, rounds);
  }
  if (count <= most_rounds) return;
  int rounds = most_rounds;
  while (count % rounds != 0) --rounds;
  if (rounds < least_rounds) return;
  loops.back() = count / rounds;
  loops.push_back(rounds);
  for (Access* access : accesses_of(map)) {
    access->strides.insert(access->strides.begin() + static_cast<ptrdiff_t>(dimension),
                           access->strides[dimension] * rounds);
  }
}

// The order of terms is free, and an index that falls to zero needs no comparison.
void reverse_terms(Map& map) {
  const int last = map.reduction.back() - 1;
  const std::vector<Access*> accesses = accesses_of(map);
  const auto stays_in_reach = [&](const Access* access) {
    return access->strides.back() >= 0 &&
           (last + 1) * access->strides.back() + size_of(access->element) <= 256;
  };
  if (!std::ranges::all_of(accesses, stays_in_reach)) return;
  for (Access* access : accesses) {
    access->offset += last * access->strides.back();
    access->strides.back() *= -1;
  }
}

}  // namespace

bool terms_share_an_index(const fixed::Map& map) {
  const std::vector<int>* first = nullptr;
  for (const fixed::Node& node : map.nodes) {
    const std::vector<int>& strides = node.access.strides;
    if (strides.empty() ||
        std::none_of(strides.begin() + std::ssize(map.loops), strides.end(), std::identity()))
      continue;
    if (first == nullptr) first = &strides;
    if (strides != *first) return false;
  }
  return true;
}

Formula arrange_loops(Map map) {
  merge(map);
  copy_by_bytes(map);
  if (!map.reduction.empty()) split_last(map, map.reduction, map.loops.size() + map.reduction.size() - 1);
  if (!map.loops.empty()) split_last(map, map.loops, map.loops.size() - 1);
  if (map.reduction.size() == 1 && (map.loops.empty() || !terms_share_an_index(map))) reverse_terms(map);
  const int result = static_cast<int>(map.nodes.size()) - 1;
  return {std::move(map), result};
}

}  // namespace nnc64::kernels::map
