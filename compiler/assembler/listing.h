#pragma once

// The instruction list that the assembler's passes share: read, lay out, encode, print.

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/assembler/expression.h"
#include "compiler/assembler/opcodes.h"
#include "compiler/support/error.h"
#include "compiler/support/pages.h"

namespace nnc64::assembler {

// Where text came from, and which blocks its chunks go to.
struct File {
  std::string name;
  std::string_view text;
  int code_block = 0;
  int rodata_block = 0;
  bool is_runtime = false;
  std::span<const Bytes> binaries;
};

struct Place {
  int file = 0;
  int line = 0;
};

struct Symbol {
  enum class Kind : uint8_t { undefined, label, equate };

  std::string name;        // unique: a local label's includes its scope's
  std::string short_name;  // `@name`, only of local labels
  Kind kind = Kind::undefined;
  Place place;  // of the definition, or else of the first use
  // A label:
  int chunk = 0;
  int offset = 0;
  // An equate:
  NodeId expression = no_node;
  std::string_view comment;
  mutable std::optional<Value> value;  // once it is final
  mutable bool being_evaluated = false;
  // A local label that appears in one stretch only, between two plain labels of one chunk, can be printed
  // under its short name.
  int stretch = 0;
  bool leaves_stretch = false;
};

struct Statement {
  enum class Kind : uint8_t {
    comment,
    label,
    instruction,
    literal,
    byte,
    word,
    reserve,
    // See timing.h.
    passes,
    given,
    cycles,
    goes,
    scratch,
  };

  Kind kind = Kind::comment;
  int line = 0;
  int size = 0;
  int offset = 0;  // in its chunk
  // label: the symbol. literal: where its bytes start in Listing::literals. reserve: the fill.
  // Otherwise the operand's node.
  int argument = no_node;
  const Opcode* opcode = nullptr;
  const Opcode* zero_page_opcode = nullptr;  // to be preferred if the operand allows it
  std::string_view comment;
};

inline constexpr std::pair<std::string_view, Statement::Kind> timing_directives[] = {
    {".passes", Statement::Kind::passes},   {".given", Statement::Kind::given},
    {".cycles", Statement::Kind::cycles},   {".goes", Statement::Kind::goes},
    {".scratch", Statement::Kind::scratch},
};

// A branch that became the opposite branch over a JMP.
inline constexpr int long_branch_bytes = 5;
const Opcode& opposite_branch(const Opcode& branch);

enum class Segment : uint8_t { code, rodata, bss };

struct Chunk {
  int file = 0;
  Segment segment = Segment::code;
  bool aligned = false;
  bool in_page = false;
  std::vector<Statement> statements;
  int block = 0;
  int size = 0;
  int offset = 0;          // in its block
  Base base = Base::none;  // if it is shared

  [[nodiscard]] ChunkShape shape() const { return {size, aligned, in_page}; }
  [[nodiscard]] bool is_shared() const { return base != Base::none; }
  // What keeps its shape when it is placed alone.
  [[nodiscard]] int alignment() const;
};

struct SharedChunk {
  int chunk = 0;
  std::string name;
};

// The byte at `at` is `page` plus the first page of `base`.
struct Relocation {
  int at = 0;
  Base base = Base::none;
  int page = 0;
};

struct Block {
  std::optional<Value> origin;
  std::vector<int> chunks;  // in rising order of offset
  int size = 0;
  Bytes bytes;
  std::vector<Relocation> relocations;  // in rising order
};

// Each overlay has two more blocks after these.
inline constexpr int initialised_block = 0;
inline constexpr int uninitialised_block = 1;
inline constexpr int resident_blocks = 2;

struct Assertion {
  NodeId test = no_node;
  std::string message;
  Place place;
};

struct Listing {
  Input input;  // owns the text that the views below refer to
  std::string spliced_text;
  std::deque<File> files;
  std::deque<Symbol> symbols;
  std::unordered_map<std::string_view, int> symbol_by_name;
  std::vector<Node> nodes;
  Bytes literals;
  std::deque<Chunk> chunks;
  std::vector<Assertion> assertions;
  std::vector<Block> blocks;
  std::vector<NodeId> origins;  // of the overlays' blocks
  std::vector<SharedChunk> shared_chunks;
  int stretches = 0;

  // The index of the symbol, which is added if it is new.
  int symbol(std::string_view name, Place place);
  [[nodiscard]] const Symbol& named(std::string_view name) const { return symbols[symbol_by_name.at(name)]; }
  [[nodiscard]] const SharedChunk& shared_chunk(Base base) const {
    return shared_chunks.at(static_cast<int>(base) - static_cast<int>(Base::first_shared));
  }

  // Runs `work`, adding the place to any error.
  template <typename Work>
  auto at(const Place& place, Work work) const {
    try {
      return work();
    } catch (const Error& error) {
      throw Error("{}:{}: {}", files[place.file].name, place.line, error.what());
    }
  }
};

// Finds values as far as the layout allows: a label is known once its block has an origin.
class Evaluator {
 public:
  explicit Evaluator(const Listing& listing) : listing_(listing) {}
  // Before the layout: knows the labels of this one chunk, as if it opened the initialised block.
  Evaluator(const Listing& listing, int chunk) : listing_(listing), chunk_(chunk) {}

  std::optional<Value> try_node(NodeId id);
  std::optional<Value> try_symbol(const Symbol& symbol);
  Value node(NodeId id) { return known(try_node(id)); }
  Value symbol(const Symbol& symbol) { return known(try_symbol(symbol)); }

  // Why the last value was unknown.
  [[nodiscard]] const Symbol& obstacle() const { return *obstacle_; }

 private:
  [[nodiscard]] Value known(const std::optional<Value>& value) const;
  std::optional<Value> label(const Symbol& symbol);

  const Listing& listing_;
  int chunk_ = -1;
  const Symbol* obstacle_ = nullptr;
};

// The passes, in order.

// Adds a file's statements, and the runtime files that its conditions need.
void read(Listing& listing, File file);
NodeId read_expression(Listing& listing, File file);
// Adds the runtime file that defines the symbol, if there is one.
bool read_definition(Listing& listing, const Symbol& symbol);
void read_runtime_file(Listing& listing, std::string_view path);

// Chooses addressing modes and branch lengths. Leaves the offsets within chunks, and their sizes.
void size_chunks(Listing& listing);
// Places chunks in a block so that little is lost to padding.
Block pack(Listing& listing, const std::vector<int>& chunks);
// The same for the initialised block of a model that shares its runtime files.
Block pack_for_sharing(Listing& listing, std::vector<int> chunks);
// Needs every block's origin.
void name_shared_chunks(Listing& listing);

// Needs every block's origin. Leaves their bytes and relocations.
void encode(Listing& listing);

}  // namespace nnc64::assembler
