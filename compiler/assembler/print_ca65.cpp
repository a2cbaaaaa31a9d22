#include <fmt/format.h>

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
    exports();
    equates();
    block(initialised_block, Base::initialised, "NNC64");
    block(uninitialised_block, Base::uninitialised, "NNC64_BSS");
    return text_.str();
  }

  std::string print_overlays() {
    for (int index = resident_blocks; index < std::ssize(listing_.blocks); ++index) {
      const Block& overlay = listing_.blocks[index];
      if (overlay.size == 0) continue;
      text_("\n.org {}", value_text(listing_, overlay.origin.value_or(Value{})));
      chunks(index);
    }
    return text_.str();
  }

 private:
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
    text_("\n.segment \"{}\"\n.align 256\n{}:", segment, name);
    text_(".assert <{0} = 0, lderror, \"segment {1} needs align = $100 in the linker configuration\"", name,
          segment);
    chunks(index);
  }

  void chunks(int index) {
    int end = 0;
    for (const int next : listing_.blocks[index].chunks) {
      const Chunk& chunk = listing_.chunks[next];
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
