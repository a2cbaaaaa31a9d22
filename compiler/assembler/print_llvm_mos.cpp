#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/assembler/print.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

// Prints the initialised block as numbers and 16-bit addresses, with the source as comments.
class LlvmMosPrinter {
 public:
  explicit LlvmMosPrinter(const Listing& listing)
      : listing_(listing),
        block_(listing.blocks[initialised_block]),
        relocation_(block_.relocations.begin()) {}

  std::string print() {
    text_("; Written by nnc64, for llvm-mos. The instructions are already encoded: see the comments.");
    const auto is_own = [&](int chunk) { return !listing_.chunks[chunk].is_shared(); };
    const auto first_own = std::ranges::find_if(block_.chunks, is_own);
    const auto print_all = [&](std::span<const int> chunks) {
      for (const int chunk : chunks) print(listing_.chunks[chunk]);
    };
    print_all({block_.chunks.begin(), first_own});
    section(".rodata", "\"a\",@progbits", Base::initialised, position_);
    for (const int chunk : block_.chunks) {
      if (is_own(chunk)) section_end_ = listing_.chunks[chunk].offset + listing_.chunks[chunk].size;
    }
    print_all({first_own, block_.chunks.end()});
    section(".noinit", "\"aw\",@nobits", Base::uninitialised, 0);
    text_("        .zero {}\n", listing_.blocks[uninitialised_block].size);
    for (const Export& entry : listing_.input.exports) {
      const Value value = Evaluator(listing_).symbol(listing_.named(entry.label));
      text_(".globl {0}\n{0} = {1}", entry.c_name, value_text(listing_, value));
    }
    return text_.str();
  }

 private:
  void section(std::string_view kind, std::string_view flags, Base base, int offset) {
    text_("\n.section {}.{},{}\n.balign 256", kind, listing_.input.name, flags);
    text_(".globl {0}\n{0}{1}", block_name(listing_, base),
          offset == 0 ? ":" : fmt::format(" = . - {}", offset));
  }

  // The linker keeps one copy of each COMDAT group.
  void shared_section(const Chunk& chunk) {
    text_("\n.section .rodata.{0},\"aG\",@progbits,{0},comdat\n.balign {1}\n.weak {0}\n{0}:",
          listing_.shared_chunk(chunk.base).name, chunk.alignment());
    position_ = chunk.offset;
    section_end_ = chunk.offset + chunk.size;
  }

  void print(const Chunk& chunk) {
    if (chunk.is_shared()) shared_section(chunk);
    print_up_to(chunk.offset, "; padding");
    text_("");
    for (const Statement& entry : chunk.statements) {
      std::string note(entry.comment);
      if (entry.kind == Statement::Kind::instruction) {
        note = fmt::format("; {}{}{}", instruction_text(listing_, entry), note.empty() ? "" : "  ", note);
      }
      if (entry.kind == Statement::Kind::label) {
        text_("{}", with_comment("; " + printed_name(listing_.symbols[entry.argument]) + ":", note));
      } else if (entry.kind == Statement::Kind::comment) {
        text_("{}", note);
      }
      print_up_to(chunk.offset + entry.offset + entry.size, note);
    }
  }

  // It goes one byte further if that is the high byte of an address.
  void print_up_to(int end, std::string_view note) {
    while (position_ < end) {
      text_("{}", with_comment("        " + next_directive(end), note));
      note = {};
    }
  }

  std::string next_directive(int end) {
    const bool is_ahead = relocation_ != block_.relocations.end() && relocation_->at < section_end_;
    const int relocated = is_ahead ? relocation_->at : block_.size + 1;
    if (position_ < relocated - 1) {
      const int count = std::min({end, relocated - 1, position_ + bytes_per_line}) - position_;
      position_ += count;
      return fmt::format(".byte {}",
                         fmt::join(ByteView(block_.bytes).subspan(position_ - count, count), ","));
    }
    const bool has_low_byte = position_ < relocated;
    const int low = has_low_byte ? block_.bytes[position_] : 0;
    const std::string address =
        value_text(listing_, {relocation_->page * page_bytes + low, page_bytes, relocation_->base});
    ++relocation_;
    position_ = relocated + 1;
    if (has_low_byte) return ".short " + address;
    return fmt::format(".Lpage{0} = {1}\n        .byte .Lpage{0}@mos16hi", relocated, address);
  }

  const Listing& listing_;
  const Block& block_;
  std::vector<Relocation>::const_iterator relocation_;
  int position_ = 0;
  int section_end_ = 0;
  Text text_;
};

}  // namespace

std::string print_llvm_mos(const Listing& listing) { return LlvmMosPrinter(listing).print(); }

}  // namespace nnc64::assembler
