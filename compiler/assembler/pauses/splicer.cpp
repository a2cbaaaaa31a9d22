#include "compiler/assembler/pauses/splicer.h"

#include <map>
#include <utility>

namespace nnc64::assembler {

void Splicer::add(Point point, bool is_inline, std::string_view lines) {
  const int chunk = flow_.chunk_of(point);
  pieces_.push_back({chunk, point - flow_.point_at(chunk, 0), is_inline});
  text_ += fmt::format(".segment \"CODE\"\n{}\n", lines);
}

// Each piece is read as a chunk. An inline one then hands its statements over.
void Splicer::apply(Listing& listing) {
  const size_t first_piece = listing.chunks.size() + 1;
  listing.spliced_text = std::move(text_);
  read(listing, {"pauses", listing.spliced_text});

  std::map<std::pair<int, int>, std::vector<Statement>, std::greater<>> insertions;
  for (size_t index = 0; index < pieces_.size(); ++index) {
    const Piece& piece = pieces_[index];
    Chunk& added = listing.chunks[first_piece + index];
    added.file = listing.chunks[piece.chunk].file;
    added.block = listing.chunks[piece.chunk].block;
    if (!piece.is_inline) continue;
    for (const Statement& statement : std::exchange(added.statements, {})) {
      insertions[{piece.chunk, piece.statement}].push_back(statement);
      if (statement.kind != Statement::Kind::label) continue;
      listing.symbols[statement.argument].chunk = piece.chunk;
      listing.symbols[statement.argument].leaves_stretch = true;
    }
  }
  for (const auto& [place, added] : insertions) {
    std::vector<Statement>& statements = listing.chunks[place.first].statements;
    statements.insert(statements.begin() + place.second, added.begin(), added.end());
  }
}

}  // namespace nnc64::assembler
