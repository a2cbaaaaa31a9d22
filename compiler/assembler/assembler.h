#pragma once

// Assembles generated kernels and runtime6502/ into one relocatable object.
//
// The language is a subset of ca65's:
//   labels       `name:`, `@name:` (lasts until the next plain label), `:` (used as `:+`, `:--`)
//   equates      `name = expression`; they may refer forwards
//   expressions  12 $0c %1100 'c' * and parentheses, with these operators, tightest first:
//                unary - ~ < >      * / .mod & ^ << >>      + - |      = <> < > <= >=      &&      ||      !
//   data         .byte (strings stay ASCII)  .word  .dword  .res count[, fill]  .incbin number
//   control      .if .elseif .else .endif    .repeat count[, name] .endrepeat    .assert test, error, "text"
//                A count or a condition uses only equates that stand before it, or in a runtime file.
//   chunks       Each `.segment "CODE"`, "RODATA", "BSS", "CODE_INPAGE" or "RODATA_INPAGE" starts a chunk
//                that is placed on its own, so nothing falls through into one. An INPAGE chunk never crosses
//                a page. `.align 256` may open a chunk. A source starts in a CODE chunk.
// and directives of its own, which timing.h explains: .passes  .given  .cycles  .goes  .scratch
//
// An operand that is a constant below 256 is in zero page, unless it has `a:` in front. A branch that is too
// far, or leaves its chunk, becomes the opposite branch over a JMP. A name that no source defines is looked
// up in runtime6502/**/*.s, and the whole file that defines it is added.
//
// The result is one initialised and one uninitialised block. Both start on a page, so every low byte is a
// known number and no cycle count depends on where they are linked.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/assembler/packing.h"
#include "compiler/support/bytes.h"
#include "compiler/support/error.h"

namespace nnc64::assembler {

struct Source {
  std::string name;  // for messages
  std::string text;
  std::vector<Bytes> binaries;  // `.incbin 0` inserts the first
};

// Code and data that stay outside the initialised block, to be fetched from an REU or seen in a cartridge.
// Overlays and resident sources may use each other's labels. BSS chunks, and the runtime files that an
// overlay needs, are resident.
struct Overlay {
  Source source;
  std::string origin;         // where it runs: a page boundary such as `arena+$1200` or `$8000`
  std::string rodata_origin;  // if given, its RODATA chunks lie there instead
};

// Makes a label or an equate visible to C as `c_name`. It may be a runtime file's.
struct Export {
  std::string label;
  std::string c_name;
};

// Asks for the pauses that pauses/pauses.h describes.
struct Slicing {
  int cycles = 0;                              // the most for slice_resume, with its RTS
  std::map<std::string, int> zero_page_bytes;  // by label, of the steps that use more than the runtime's
};

// Some code cannot be cut into slices that short.
class CannotPause : public Error {
 public:
  using Error::Error;
};

struct Input {
  std::vector<Source> sources;  // they share one set of names
  std::vector<Overlay> overlays;
  std::vector<Export> exports;
  // The two blocks are exported as NAME_initialised and NAME_uninitialised.
  std::string name = "nnc64";
  std::optional<Slicing> slicing;
  // Whether the printed source lets a program keep one copy of the runtime files of several models.
  bool shares_runtime = false;
};

// Both are multiples of 256.
struct Addresses {
  int initialised = 0;
  int uninitialised = 0;
};

struct OverlayImage {
  Bytes bytes;   // for its `origin`
  Bytes rodata;  // for its `rodata_origin`
};

struct Span {
  int start = 0;
  int bytes = 0;
};

struct Image {
  Bytes initialised;
  std::vector<Span> writable;  // the resident CODE chunks and the uninitialised block
  std::vector<OverlayImage> overlays;
  std::map<std::string, int> symbols;  // every plain label and equate, and every export's C name
};

// The most cycles that a subroutine can take, with its RTS and without a JSR.
struct WorstCase {
  std::optional<int64_t> cycles;
  std::string obstacle;  // if there is no bound: the place that lacks a directive
};

struct Listing;

class Object {
 public:
  // Throws Error, naming the source and the line.
  explicit Object(Input input);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] int initialised_bytes() const;
  [[nodiscard]] int uninitialised_bytes() const;

  [[nodiscard]] Shapes shapes() const;  // of the resident chunks

  // The same, laid out for a program that has no other model.
  [[nodiscard]] Object unshared() const;

  [[nodiscard]] Image link(Addresses addresses) const;
  [[nodiscard]] std::vector<WorstCase> worst_cases(const std::vector<std::string>& labels) const;
  [[nodiscard]] WorstCase worst_case(const std::string& label) const { return worst_cases({label}).front(); }

  // The resident blocks as real instructions, in the segments NNC64 and NNC64_BSS.
  [[nodiscard]] std::string ca65_source() const;
  // That, followed by the overlays: for people to read.
  [[nodiscard]] std::string listing() const;
  // The resident blocks as data, in the sections .rodata.NAME and .noinit.NAME.
  [[nodiscard]] std::string llvm_mos_source() const;

 private:
  std::shared_ptr<const Listing> listing_;
};

struct Size {
  // The chunks' own bytes, without padding.
  int code_bytes = 0;
  int rodata_bytes = 0;
  int bss_bytes = 0;
  // Exactly what the source takes as an overlay, padding included.
  int overlay_bytes = 0;
  int overlay_code_bytes = 0;    // when it has a `rodata_origin`
  int overlay_rodata_bytes = 0;  // likewise
  Shapes shapes;
  // Every file that it pulls in, directly or not, by its path below runtime6502/.
  std::set<std::string> runtime_files;
  std::set<std::string> imports;  // the names that it uses and nothing defines
  int resident_pause_bytes = 0;   // if it is sliced: what that adds to its runtime files and to its caller
};

// Sizes up pieces of source without encoding them. A name that nothing defines counts as an address.
class Ruler {
 public:
  // `equates` defines what counts, conditions and zero-page operands depend on: at least `zero_page` and
  // `compact_runtime`.
  explicit Ruler(std::string equates) : equates_(std::move(equates)) {}

  Size measure(const Source& source);
  // With the pauses of a model whose only step is the label `source.name`. Throws CannotPause.
  Size measure(const Source& source, const Slicing& slicing);
  // The size of one of `Size::runtime_files`.
  const Size& runtime_file(const std::string& path);

 private:
  std::string equates_;
  std::map<std::string, Size> runtime_sizes_;
};

}  // namespace nnc64::assembler
