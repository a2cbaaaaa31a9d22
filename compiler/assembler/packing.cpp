#include "compiler/assembler/packing.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "compiler/support/pages.h"

namespace nnc64::assembler {
namespace {

// Chunks that wait for a place, by how far they reach into their last page.
using Waiting = std::multimap<int, int>;

std::optional<int> take_best_fit(Waiting& waiting, int room) {
  auto best = waiting.upper_bound(room);
  if (best == waiting.begin()) return {};
  return waiting.extract(std::prev(best)).mapped();
}

}  // namespace

// Fills page after page: an aligned chunk at the start, then whatever best fills the rest. A free chunk of
// any length does that, provided that it ends early enough in its last page.
Packing pack(const std::vector<ChunkShape>& chunks) {
  Waiting aligned;
  Waiting in_page;
  Waiting free;
  for (int index = 0; index < std::ssize(chunks); ++index) {
    const ChunkShape& chunk = chunks[index];
    Waiting& kind = chunk.aligned ? aligned : chunk.in_page ? in_page : free;
    kind.emplace(chunk.bytes == 0 ? 0 : (chunk.bytes - 1) % page_bytes + 1, index);
  }
  Packing packing{.offsets = std::vector<int>(chunks.size())};
  const auto place = [&](int index) {
    packing.offsets[index] = packing.bytes;
    packing.bytes += chunks[index].bytes;
    packing.order.push_back(index);
  };
  while (!aligned.empty() || !in_page.empty()) {
    const int room = page_bytes - packing.bytes % page_bytes;
    auto next = room == page_bytes ? take_best_fit(aligned, room) : std::nullopt;
    if (!next) next = take_best_fit(in_page, room);
    if (!next) next = take_best_fit(free, room);
    if (next) {
      place(*next);
    } else {
      packing.bytes += room;
    }
  }
  std::set<int> in_source_order;
  for (const auto& entry : free) in_source_order.insert(entry.second);
  std::ranges::for_each(in_source_order, place);
  return packing;
}

Shapes& Shapes::operator+=(const Shapes& more) {
  initialised.insert(initialised.end(), more.initialised.begin(), more.initialised.end());
  uninitialised.insert(uninitialised.end(), more.uninitialised.begin(), more.uninitialised.end());
  return *this;
}

}  // namespace nnc64::assembler
