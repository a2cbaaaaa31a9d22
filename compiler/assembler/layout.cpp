#include <algorithm>

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {
namespace {

void choose_mode(const Listing& listing, Statement& statement) {
  if (statement.zero_page_opcode == nullptr) return;
  const auto address = Evaluator(listing).try_node(statement.argument);
  if (!address || address->offset < 0 || address->offset >= page_bytes) return;
  statement.opcode = statement.zero_page_opcode;
  statement.size = statement.opcode->bytes;
}

void assign_offsets(Listing& listing, Chunk& chunk) {
  chunk.size = 0;
  for (Statement& statement : chunk.statements) {
    statement.offset = chunk.size;
    if (statement.kind == Statement::Kind::label) listing.symbols[statement.argument].offset = chunk.size;
    chunk.size += statement.size;
  }
}

bool lengthen_if_needed(const Listing& listing, int chunk, Statement& statement) {
  if (statement.opcode == nullptr || statement.opcode->mode != Mode::relative) return false;
  if (statement.size == long_branch_bytes) return false;
  if (const auto target = Evaluator(listing, chunk).try_node(statement.argument)) {
    const int64_t distance = target->offset - (statement.offset + statement.size);
    if (!target->is_constant() && distance >= -128 && distance <= 127) return false;
  }
  statement.size = long_branch_bytes;
  return true;
}

void size_chunk(Listing& listing, int index) {
  Chunk& chunk = listing.chunks[index];
  Place place{chunk.file, 0};
  listing.at(place, [&] {
    for (Statement& statement : chunk.statements) {
      place.line = statement.line;
      choose_mode(listing, statement);
    }
    for (bool grown = true; grown;) {
      assign_offsets(listing, chunk);
      grown = false;
      for (Statement& statement : chunk.statements) {
        place.line = statement.line;
        grown |= lengthen_if_needed(listing, index, statement);
      }
    }
    if (chunk.in_page && chunk.size > page_bytes) throw Error("an INPAGE chunk has {} bytes", chunk.size);
  });
}

// Chunks that wait for a place, by how far they reach into their last page.
using Waiting = std::multimap<int, int>;

std::optional<int> take_best_fit(Waiting& waiting, int room) {
  auto best = waiting.upper_bound(room);
  if (best == waiting.begin()) return {};
  return waiting.extract(std::prev(best)).mapped();
}

}  // namespace

void size_chunks(Listing& listing) {
  for (size_t index = 0; index < listing.chunks.size(); ++index) size_chunk(listing, static_cast<int>(index));
}

// Fills page after page: an aligned chunk at the start, then whatever best fills the rest. A free chunk of
// any length does that, provided that it ends early enough in its last page.
Block pack(Listing& listing, const std::vector<int>& chunks) {
  Waiting aligned;
  Waiting in_page;
  Waiting free;
  for (const int index : chunks) {
    const Chunk& chunk = listing.chunks[index];
    Waiting& kind = chunk.aligned ? aligned : chunk.in_page ? in_page : free;
    kind.emplace(chunk.size == 0 ? 0 : (chunk.size - 1) % page_bytes + 1, index);
  }
  Block block;
  const auto place = [&](int index) {
    listing.chunks[index].offset = block.size;
    block.size += listing.chunks[index].size;
    block.chunks.push_back(index);
  };
  while (!aligned.empty() || !in_page.empty()) {
    const int room = page_bytes - block.size % page_bytes;
    auto next = room == page_bytes ? take_best_fit(aligned, room) : std::nullopt;
    if (!next) next = take_best_fit(in_page, room);
    if (!next) next = take_best_fit(free, room);
    if (next) {
      place(*next);
    } else {
      block.size += room;
    }
  }
  std::set<int> in_source_order;
  for (const auto& entry : free) in_source_order.insert(entry.second);
  std::ranges::for_each(in_source_order, place);
  return block;
}

}  // namespace nnc64::assembler
