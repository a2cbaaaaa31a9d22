#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/assembler/print.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

class Ca65Printer {
 public:
  explicit Ca65Printer(const Listing& listing) : listing_(listing) {}

  std::string print() {
    text_("; Written by nnc64, for ca65. Both segments must start on a page.");
    if (listing_.input.shares_runtime) open_model();
    exports();
    equates();
    block(initialised_block, Base::initialised, "NNC64");
    block(uninitialised_block, Base::uninitialised, "NNC64_BSS");
    if (listing_.input.shares_runtime) close_model();
    return text_.str();
  }

  std::string print_overlays() {
    for (int index = resident_blocks; index < std::ssize(listing_.blocks); ++index) {
      const Block& overlay = listing_.blocks[index];
      if (overlay.size == 0) continue;
      text_("\n.org {}", value_text(listing_, overlay.origin.value_or(Value{})));
      chunks(overlay.chunks, 0);
    }
    return text_.str();
  }

 private:
  [[nodiscard]] std::string holds(const SharedChunk& shared) const {
    return fmt::format("{}_holds_{}", listing_.input.name, shared.name);
  }

  void open_model() {
    text_(
        "; Models share tables and routines if one file includes them all: the first to need one holds "
        "it.\n");
    for (const SharedChunk& shared : listing_.shared_chunks)
      text_("{} = !.defined({})", holds(shared), shared.name);
    text_("\n.scope {}_model", listing_.input.name);
  }

  void close_model() {
    text_("\n.endscope\n");
    for (const SharedChunk& shared : listing_.shared_chunks)
      text_(".if {0}\n{1} = {2}_model::{1}_copy\n.endif", holds(shared), shared.name, listing_.input.name);
  }

  void shared_chunk(const Chunk& chunk) {
    const SharedChunk& shared = listing_.shared_chunk(chunk.base);
    text_("\n.if ::{}\n.align {}\n{}_copy:", holds(shared), chunk.alignment(), shared.name);
    for (const Statement& entry : chunk.statements) statement(entry);
    text_(".else");
    for (const Statement& entry : chunk.statements) {
      if (entry.kind != Statement::Kind::label) continue;
      const Symbol& symbol = listing_.symbols[entry.argument];
      if (symbol.short_name.empty()) text_("{} = {}+{}", symbol.name, shared.name, symbol.offset);
    }
    text_(".endif");
  }

  void exports() {
    text_("");
    for (const Base base : {Base::initialised, Base::uninitialised}) {
      text_(".export _{}", block_name(listing_, base));
    }
    for (const Export& entry : listing_.input.exports) {
      const Value value = Evaluator(listing_).symbol(listing_.named(entry.label));
      const bool is_short = value.is_constant() && value.offset < page_bytes;
      text_(".export _{}{} := {}", entry.c_name, is_short ? ": absolute" : "", entry.label);
    }
  }

  void equates() {
    text_("");
    for (const Symbol& symbol : listing_.symbols) {
      const bool in_overlay = listing_.chunks[symbol.chunk].block >= resident_blocks;
      if (symbol.kind == Symbol::Kind::equate) {
        const auto definition =
            fmt::format("{} = {}", symbol.name, expression_text(listing_, symbol.expression));
        text_("{}", with_comment(definition, symbol.comment));
      } else if (symbol.leaves_stretch || (in_overlay && symbol.short_name.empty())) {
        text_("{} = {}", symbol.name, value_text(listing_, Evaluator(listing_).symbol(symbol), "_"));
      }
    }
  }

  void block(int index, Base base, std::string_view segment) {
    const std::string name = "_" + block_name(listing_, base);
    text_("\n.segment \"{}\"\n.align 256", segment);
    // Offsets count the shared tables in front, whether or not this model holds them.
    std::span<const int> rest = listing_.blocks[index].chunks;
    int start = 0;
    for (; !rest.empty() && listing_.chunks[rest.front()].is_shared(); rest = rest.subspan(1)) {
      shared_chunk(listing_.chunks[rest.front()]);
      start += listing_.chunks[rest.front()].size;
    }
    text_("{}", start == 0 ? name + ":" : fmt::format("\n{} = * - {}", name, start));
    text_(".assert <{0} = 0, lderror, \"segment {1} needs align = $100 in the linker configuration\"", name,
          segment);
    chunks(rest, start);
  }

  // `end` is the offset that has been reached.
  void chunks(std::span<const int> indices, int end) {
    for (const int next : indices) {
      const Chunk& chunk = listing_.chunks[next];
      if (chunk.is_shared()) {
        shared_chunk(chunk);
        continue;
      }
      if (chunk.offset > end)
        text_("\n{}", with_comment(fmt::format("        .res {}", chunk.offset - end), "; padding"));
      text_("");
      open_scope(chunk, next);
      for (const Statement& entry : chunk.statements) statement(entry);
      end = chunk.offset + chunk.size;
    }
  }

  // Local labels at the start of a chunk must not fall into the scope of whichever chunk comes before.
  void open_scope(const Chunk& chunk, int index) {
    for (const Statement& entry : chunk.statements) {
      if (entry.kind == Statement::Kind::comment) continue;
      if (entry.kind == Statement::Kind::label && listing_.symbols[entry.argument].short_name.empty()) return;
      return text_("chunk__{}:", index);
    }
  }

  void statement(const Statement& entry) {
    const auto line = [&](const std::string& code) {
      text_("{}", with_comment("        " + code, entry.comment));
    };
    switch (entry.kind) {
      case Statement::Kind::comment: return text_("{}", entry.comment);
      case Statement::Kind::label: return label(entry);
      case Statement::Kind::byte: return line(".byte " + byte_text(listing_, entry.argument));
      case Statement::Kind::word: return line(".word " + word_text(entry.argument));
      case Statement::Kind::reserve:
        return line(fmt::format(fmt::runtime(entry.argument == 0 ? ".res {}" : ".res {}, {}"), entry.size,
                                entry.argument));
      case Statement::Kind::literal:
        for (int at = 0; at < entry.size; at += bytes_per_line) {
          const auto bytes = ByteView(listing_.literals)
                                 .subspan(entry.argument + at, std::min(bytes_per_line, entry.size - at));
          const auto code = fmt::format("        .byte {}", fmt::join(bytes, ","));
          text_("{}", with_comment(code, at + bytes_per_line < entry.size ? "" : entry.comment));
        }
        return;
      case Statement::Kind::instruction:
        if (entry.size != long_branch_bytes) return line(instruction_text(listing_, entry));
        text_("        {} *+{}", opposite_branch(*entry.opcode).mnemonic, long_branch_bytes);
        return line("jmp " + expression_text(listing_, entry.argument));
      default:
        for (const auto& [name, kind] : timing_directives) {
          if (kind == entry.kind)
            line(fmt::format("; {} {}", name, expression_text(listing_, entry.argument)));
        }
    }
  }

  // In ca65 any plain label ends the scope of local ones, so a local label that needs its full name is
  // defined with the equates, by its offset.
  void label(const Statement& entry) {
    const Symbol& symbol = listing_.symbols[entry.argument];
    text_("{}", with_comment(fmt::format("{}{}:", symbol.leaves_stretch ? "; " : "", printed_name(symbol)),
                             entry.comment));
  }

  [[nodiscard]] std::string word_text(NodeId id) const {
    const Value value = Evaluator(listing_).node(id);
    const std::string text = expression_text(listing_, id);
    return value.is_constant() && value.offset < 0 ? fmt::format(".loword({})", text) : text;
  }

  const Listing& listing_;
  Text text_;
};

}  // namespace

std::string print_ca65(const Listing& listing) { return Ca65Printer(listing).print(); }
std::string print_overlays(const Listing& listing) { return Ca65Printer(listing).print_overlays(); }

}  // namespace nnc64::assembler
