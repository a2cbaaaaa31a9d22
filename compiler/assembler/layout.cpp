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

}  // namespace

void size_chunks(Listing& listing) {
  for (size_t index = 0; index < listing.chunks.size(); ++index) size_chunk(listing, static_cast<int>(index));
}

Block pack(Listing& listing, const std::vector<int>& chunks) {
  std::vector<ChunkShape> shapes;
  shapes.reserve(chunks.size());
  for (const int index : chunks) shapes.push_back(listing.chunks[index].shape());
  const Packing packing = pack(shapes);
  Block block{.size = packing.bytes};
  for (const int next : packing.order) {
    listing.chunks[chunks[next]].offset = packing.offsets[next];
    block.chunks.push_back(chunks[next]);
  }
  return block;
}

}  // namespace nnc64::assembler
