// Lets several models in one program share their runtime files.
//
// A file can be shared if it has no variables, and refers to no address but those of such files. Each of its
// chunks is then known by a name of its own, which holds a digest of all that the file does, and is printed
// so that a program keeps one copy. Shared tables come before the model's own chunks, and shared routines
// after them, so that leaving some out moves none of the model's own within their pages.

#include <algorithm>
#include <bit>
#include <filesystem>
#include <functional>

#include "compiler/assembler/listing.h"
#include "compiler/support/pages.h"

namespace nnc64::assembler {
namespace {

using LabelVisitor = std::function<void(const Symbol& label, bool is_whole_address)>;

void visit_labels(const Listing& listing, NodeId id, bool is_whole_address, const LabelVisitor& visit) {
  const Node& node = listing.nodes[id];
  if (node.op == Op::symbol) {
    const Symbol& symbol = listing.symbols[node.number];
    if (symbol.kind == Symbol::Kind::label) return visit(symbol, is_whole_address);
    return visit_labels(listing, symbol.expression, is_whole_address, visit);
  }
  for (const NodeId part : {node.left, node.right}) {
    if (part != no_node)
      visit_labels(listing, part, is_whole_address && (node.op == Op::add || node.op == Op::subtract), visit);
  }
}

bool has_operand(const Statement& statement) {
  const bool is_data = statement.kind == Statement::Kind::byte || statement.kind == Statement::Kind::word;
  return is_data || (statement.opcode != nullptr && statement.argument != no_node);
}

void visit_labels(const Listing& listing, const Chunk& chunk, const LabelVisitor& visit) {
  for (const Statement& statement : chunk.statements) {
    if (!has_operand(statement)) continue;
    const bool is_byte =
        statement.opcode != nullptr ? statement.opcode->mode == Mode::immediate : statement.size == 1;
    visit_labels(listing, statement.argument, !is_byte, visit);
  }
}

// For each file, itself and all the files whose labels it uses, directly or not.
std::vector<std::set<int>> files_used(const Listing& listing) {
  std::vector<std::set<int>> used(listing.files.size());
  for (const Chunk& chunk : listing.chunks) {
    used[chunk.file].insert(chunk.file);
    visit_labels(listing, chunk, [&](const Symbol& label, bool) {
      used[chunk.file].insert(listing.chunks[label.chunk].file);
    });
  }
  for (int middle = 0; middle < std::ssize(used); ++middle) {
    for (std::set<int>& files : used) {
      if (files.contains(middle)) files.insert(used[middle].begin(), used[middle].end());
    }
  }
  return used;
}

// FNV-1a.
uint32_t digest_of(std::string_view text) {
  uint32_t digest = 2166136261U;
  for (const char c : text) digest = (digest ^ static_cast<uint8_t>(c)) * 16777619U;
  return digest;
}

// All that the chunk holds, in a form that does not depend on where anything lies.
std::string contents_of(const Listing& listing, const Chunk& chunk) {
  std::string text = fmt::format("{} {}:", chunk.aligned, chunk.in_page);
  for (const Statement& statement : chunk.statements) {
    if (statement.size == 0) continue;
    text += fmt::format(" {} {} ", statement.size, statement.opcode != nullptr ? statement.opcode->code : -1);
    if (statement.kind == Statement::Kind::reserve) text += std::to_string(statement.argument);
    if (statement.kind == Statement::Kind::literal)
      text.append(listing.literals.begin() + statement.argument,
                  listing.literals.begin() + statement.argument + statement.size);
    if (!has_operand(statement)) continue;
    Value value = Evaluator(listing).node(statement.argument);
    if (!value.is_constant()) {
      const SharedChunk& target = listing.shared_chunk(value.base);
      value.offset -= listing.chunks[target.chunk].offset * value.scale / page_bytes;
      text += target.name;
    }
    text += fmt::format("{:+}", value.offset);
  }
  return text;
}

void choose_shared_chunks(Listing& listing, const std::vector<std::set<int>>& used) {
  std::vector<bool> is_private(listing.files.size());
  for (const Chunk& chunk : listing.chunks) {
    // A paused model may have been left in the middle of any routine.
    const bool may_hold_state =
        chunk.segment == Segment::bss || (chunk.segment == Segment::code && listing.input.slicing);
    if (!listing.files[chunk.file].is_runtime || (may_hold_state && chunk.size > 0))
      is_private[chunk.file] = true;
  }
  std::vector<int> counts(listing.files.size());
  for (int index = 0; index < std::ssize(listing.chunks); ++index) {
    Chunk& chunk = listing.chunks[index];
    if (chunk.size == 0 || std::ranges::any_of(used[chunk.file], [&](int file) { return is_private[file]; }))
      continue;
    const std::string stem = std::filesystem::path(listing.files[chunk.file].name).stem();
    chunk.base = static_cast<Base>(static_cast<size_t>(Base::first_shared) + listing.shared_chunks.size());
    listing.shared_chunks.push_back({index, fmt::format("nnc64_{}{}", stem, counts[chunk.file]++)});
  }
  // The printer for llvm-mos needs to know the low byte of an address that is taken apart.
  for (const Chunk& chunk : listing.chunks) {
    visit_labels(listing, chunk, [&](const Symbol& label, bool is_whole_address) {
      Chunk& target = listing.chunks[label.chunk];
      target.aligned |= target.is_shared() && !is_whole_address;
    });
  }
}

}  // namespace

int Chunk::alignment() const {
  return aligned ? page_bytes : in_page ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(size))) : 1;
}

Block pack_for_sharing(Listing& listing, std::vector<int> chunks) {
  choose_shared_chunks(listing, files_used(listing));
  std::vector<int> shared;
  for (const SharedChunk& entry : listing.shared_chunks) shared.push_back(entry.chunk);
  std::ranges::stable_sort(shared, std::greater(),
                           [&](int index) { return listing.chunks[index].alignment(); });
  std::erase_if(chunks, [&](int index) { return listing.chunks[index].is_shared(); });

  Block block;
  const auto place = [&](int index, int offset) {
    listing.chunks[index].offset = offset;
    block.chunks.push_back(index);
    block.size = offset + listing.chunks[index].size;
  };
  const auto place_shared = [&](bool whole_pages) {
    for (const int index : shared) {
      const Chunk& chunk = listing.chunks[index];
      if ((chunk.aligned && chunk.size % page_bytes == 0) == whole_pages)
        place(index, (block.size + chunk.alignment() - 1) & -chunk.alignment());
    }
  };
  place_shared(true);
  const int own_start = block.size;
  for (const int index : pack(listing, chunks).chunks) place(index, own_start + listing.chunks[index].offset);
  place_shared(false);
  return block;
}

void name_shared_chunks(Listing& listing) {
  std::map<std::string, std::string> contents;  // by the file's name, which orders them
  for (const SharedChunk& entry : listing.shared_chunks) {
    const Chunk& chunk = listing.chunks[entry.chunk];
    contents[listing.files[chunk.file].name] += contents_of(listing, chunk);
  }
  const std::vector<std::set<int>> used = files_used(listing);
  for (SharedChunk& entry : listing.shared_chunks) {
    std::set<std::string> names;
    for (const int file : used[listing.chunks[entry.chunk].file]) names.insert(listing.files[file].name);
    std::string all;
    for (const std::string& name : names) all += contents[name];
    entry.name += fmt::format("_{:08x}", digest_of(all));
  }
}

}  // namespace nnc64::assembler
