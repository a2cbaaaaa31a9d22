#include <algorithm>
#include <cctype>
#include <map>

#include "compiler/assembler/expression_reader.h"
#include "compiler/assembler/listing.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

using Kind = Statement::Kind;

constexpr int64_t largest_count = 65536;

// What a `.repeat` of plain numbers in a runtime file gives, by its place in the text and its count. Every
// kernel that is timed reads those tables again.
thread_local std::map<std::pair<const char*, int64_t>, Bytes> known_tables;

class Reader {
 public:
  Reader(Listing& listing, int file)
      : listing_(listing), file_(listing.files[file]), place_{file, 0}, expressions_(listing, place_) {}

  void read_all() {
    listing_.at(place_, [&] {
      start_chunk(Segment::code, false);
      while (next_line()) read_line();
      if (!repeats_.empty() || open_conditions_ > 0) throw Error("a .repeat or an .if is still open");
    });
  }

 private:
  struct Repeat {
    int64_t count;
    size_t position;
    int line;
    // When it began:
    int references;
    size_t literals;
    int other_statements;
  };

  bool next_line() {
    if (position_ >= file_.text.size()) return false;
    const size_t end = std::min(file_.text.find('\n', position_), file_.text.size());
    line_ = Scanner(file_.text.substr(position_, end - position_));
    position_ = end + 1;
    ++place_.line;
    return true;
  }

  void read_line() {
    if (line_.at_end()) {
      if (const auto text = comment(); !text.empty()) heading_.push_back({.comment = text});
      return;
    }
    std::string_view word = line_.word();
    while (line_.peek() == ':' && !line_.rest().starts_with(":+") && !line_.rest().starts_with(":-")) {
      line_.expect(":");
      label(word);
      word = line_.word();
    }
    if (!word.empty() && line_.take("=")) return equate(word);
    if (word.starts_with('.')) {
      directive(lower_case(word));
    } else if (!word.empty()) {
      instruction(lower_case(word));
    }
    const auto text = comment();
    if (!statements().empty() && statements().back().line == place_.line && !text.empty()) {
      statements().back().comment = text;
    }
  }

  // Comments appear in the first round of a repeat only.
  std::string_view comment() {
    const std::string_view text = line_.comment();
    const bool repeated =
        std::ranges::any_of(expressions_.counters, [](const auto& c) { return c.second > 0; });
    return repeated ? std::string_view{} : text;
  }

  Symbol& define(int index, Symbol::Kind kind) {
    Symbol& symbol = listing_.symbols[index];
    if (symbol.kind != Symbol::Kind::undefined) {
      throw Error("{} is already defined, at {}:{}", symbol.name, listing_.files[symbol.place.file].name,
                  symbol.place.line);
    }
    const std::string name = lower_case(symbol.name);
    if (name.size() == 1 && std::string_view("afxyz").find(name) != std::string_view::npos) {
      throw Error("ca65 reserves the name {}", symbol.name);
    }
    symbol.kind = kind;
    symbol.place = place_;
    return symbol;
  }

  void label(std::string_view name) {
    if (name.empty()) return place_label(expressions_.next_unnamed_label());
    if (!name.starts_with('@')) expressions_.start_scope(name);
    place_label(expressions_.symbol(name));
  }

  void place_label(int index) {
    define(index, Symbol::Kind::label).chunk = chunk_;
    add({.kind = Kind::label, .argument = index});
  }

  void place_here() {
    if (const auto here = expressions_.take_here()) place_label(*here);
  }

  void equate(std::string_view name) {
    const NodeId expression = expressions_.read_detached(line_);
    heading_.clear();
    place_here();
    Symbol& symbol = define(expressions_.symbol(name), Symbol::Kind::equate);
    symbol.expression = expression;
    symbol.leaves_stretch = true;
    symbol.comment = comment();
  }

  void instruction(const std::string& mnemonic) {
    Statement statement{.kind = Kind::instruction};
    if (line_.at_end() || line_is("a")) {
      statement.opcode = find_opcode(mnemonic, Mode::implied);
    } else if (line_.take("#")) {
      statement.opcode = find_opcode(mnemonic, Mode::immediate);
      statement.argument = expressions_.read(line_);
    } else if (!indirect_operand(mnemonic, statement)) {
      direct_operand(mnemonic, statement);
    }
    if (statement.opcode == nullptr) throw Error("the 6502 has no `{}` with such an operand", mnemonic);
    statement.size = statement.opcode->bytes;
    add(statement);
  }

  bool line_is(std::string_view word) {
    Scanner ahead = line_;
    const std::string_view found = ahead.word();
    if (found.size() != word.size() || lower_case(found) != word || !ahead.at_end()) return false;
    line_ = ahead;
    return true;
  }

  bool indirect_operand(std::string_view mnemonic, Statement& statement) {
    Scanner ahead = line_;
    if (!ahead.take("(")) return false;
    statement.argument = expressions_.read(ahead);
    Mode mode = ahead.take_index('x') ? Mode::indirect_x : Mode::indirect;
    ahead.expect(")");
    if (mode == Mode::indirect && ahead.take_index('y')) mode = Mode::indirect_y;
    if (!ahead.at_end()) return false;
    statement.opcode = find_opcode(mnemonic, mode);
    line_ = ahead;
    return true;
  }

  void direct_operand(std::string_view mnemonic, Statement& statement) {
    const bool only_long = line_.take("a:");
    const bool only_short = line_.take("z:");
    statement.argument = expressions_.read(line_);
    auto modes = std::pair{Mode::zero_page, Mode::absolute};
    if (line_.take_index('x')) {
      modes = {Mode::zero_page_x, Mode::absolute_x};
    } else if (line_.take_index('y')) {
      modes = {Mode::zero_page_y, Mode::absolute_y};
    } else if (const Opcode* branch = find_opcode(mnemonic, Mode::relative)) {
      statement.opcode = branch;
      return;
    }
    if (!only_long) statement.zero_page_opcode = find_opcode(mnemonic, modes.first);
    if (!only_short) statement.opcode = find_opcode(mnemonic, modes.second);
    if (statement.opcode == nullptr) statement.opcode = statement.zero_page_opcode;
  }

  void directive(const std::string& name) {
    if (name == ".byte") return data(1);
    if (name == ".word" || name == ".addr") return data(2);
    if (name == ".dword") return data(4);
    if (name == ".incbin") return binary();
    if (name == ".res") return reserve();
    if (name == ".segment") return segment();
    if (name == ".align") return align();
    if (name == ".assert") return assertion();
    if (name == ".repeat") return start_repeat();
    if (name == ".endrepeat" || name == ".endrep") return end_repeat();
    if (name == ".if") return start_condition();
    if (name == ".else" || name == ".elseif" || name == ".endif") return end_condition(name);
    for (const auto& [text, kind] : timing_directives) {
      if (name == text) return timing(kind);
    }
    throw Error("{} is not in nnc64's subset of ca65", name);
  }

  void timing(Kind kind) {
    do {
      const NodeId operand = expressions_.read(line_);
      const Node& root = listing_.nodes[operand];
      if (kind == Kind::given && (root.op != Op::equal || listing_.nodes[root.left].op != Op::symbol))
        throw Error(".given takes NAME = VALUE");
      add({.kind = kind, .argument = operand});
    } while ((kind == Kind::given || kind == Kind::goes) && line_.take(","));
  }

  void data(int width) {
    do {
      if (width == 1 && line_.peek() == '"') {
        for (const char c : line_.string()) literal(static_cast<uint8_t>(c));
      } else {
        datum(expressions_.read(line_), width);
      }
    } while (line_.take(","));
  }

  void datum(NodeId id, int width) {
    const Node node = listing_.nodes[id];
    if (width == 1 && node.op == Op::number) {
      if (node.number < -128 || node.number > 255) throw Error("{} does not fit in a byte", node.number);
      listing_.nodes.pop_back();
      literal(node.number);
    } else if (width == 4) {
      const int64_t number = constant(id);
      for (int i = 0; i < width; ++i) literal(number >> (8 * i));
    } else {
      add({.kind = width == 1 ? Kind::byte : Kind::word, .size = width, .argument = id});
    }
  }

  void literal(int64_t byte) {
    const int position = static_cast<int>(listing_.literals.size());
    listing_.literals.push_back(static_cast<uint8_t>(byte));
    if (!statements().empty() && heading_.empty()) {
      Statement& last = statements().back();
      if (last.kind == Kind::literal && last.comment.empty() && last.argument + last.size == position) {
        ++last.size;
        last.line = place_.line;
        return;
      }
    }
    add({.kind = Kind::literal, .size = 1, .argument = position});
  }

  void binary() {
    const size_t number = count();
    if (number >= file_.binaries.size()) throw Error("there is no binary {}", number);
    const Bytes& bytes = file_.binaries[number];
    if (bytes.empty()) return;
    literal(bytes.front());
    listing_.literals.insert(listing_.literals.end(), bytes.begin() + 1, bytes.end());
    statements().back().size += static_cast<int>(bytes.size()) - 1;
  }

  void reserve() {
    const int size = count();
    const int fill = line_.take(",") ? static_cast<uint8_t>(constant(expressions_.read(line_))) : 0;
    add({.kind = Kind::reserve, .size = size, .argument = fill});
  }

  void segment() {
    constexpr std::string_view suffix = "_INPAGE";
    std::string_view name = line_.string();
    const bool in_page = name.ends_with(suffix);
    if (in_page) name.remove_suffix(suffix.size());
    if (name == "CODE") return start_chunk(Segment::code, in_page);
    if (name == "RODATA") return start_chunk(Segment::rodata, in_page);
    if (name == "BSS") return start_chunk(Segment::bss, in_page);
    throw Error("there is no segment {}", name);
  }

  void start_chunk(Segment kind, bool in_page) {
    const int block = kind == Segment::bss    ? uninitialised_block
                      : kind == Segment::code ? file_.code_block
                                              : file_.rodata_block;
    chunk_ = static_cast<int>(listing_.chunks.size());
    listing_.chunks.push_back({.file = place_.file, .segment = kind, .in_page = in_page, .block = block});
    expressions_.start_stretch();
  }

  void align() {
    if (count() != page_bytes || !std::ranges::all_of(statements(), [](auto& s) { return s.size == 0; })) {
      throw Error("the only alignment is 256, at the start of a chunk");
    }
    listing_.chunks[chunk_].aligned = true;
  }

  void assertion() {
    const NodeId test = expressions_.read(line_);
    place_here();
    line_.expect(",");
    line_.expect("error");
    listing_.assertions.push_back(
        {test, std::string(line_.take(",") ? line_.string() : "assertion failed"), place_});
  }

  void start_repeat() {
    const int rounds = count();
    const std::string_view counter = line_.take(",") ? line_.word() : std::string_view{};
    const auto known = known_tables.find({file_.text.data() + position_, rounds});
    if (known != known_tables.end()) {
      for (const uint8_t byte : known->second) literal(byte);
    }
    if (rounds == 0 || known != known_tables.end()) {
      skip_part();
      return;
    }
    repeats_.push_back({rounds, position_, place_.line, expressions_.references(), listing_.literals.size(),
                        other_statements_});
    expressions_.counters.emplace_back(counter, 0);
  }

  void end_repeat() {
    if (repeats_.empty()) throw Error(".endrepeat without .repeat");
    if (++expressions_.counters.back().second < repeats_.back().count) {
      position_ = repeats_.back().position;
      place_.line = repeats_.back().line;
    } else {
      const Repeat& done = repeats_.back();
      if (file_.is_runtime && repeats_.size() == 1 && done.references == expressions_.references() &&
          done.other_statements == other_statements_) {
        known_tables[{file_.text.data() + done.position, done.count}].assign(
            listing_.literals.begin() + static_cast<ptrdiff_t>(done.literals), listing_.literals.end());
      }
      repeats_.pop_back();
      expressions_.counters.pop_back();
    }
  }

  void start_condition() {
    while (constant(expressions_.read(line_)) == 0) {
      line_.comment();
      const std::string ending = skip_part();
      if (ending == ".endif") return;
      if (ending == ".else") break;
    }
    ++open_conditions_;
  }

  void end_condition(std::string ending) {
    if (open_conditions_ == 0) throw Error("{} without .if", ending);
    --open_conditions_;
    while (ending != ".endif") ending = skip_part();
  }

  // Skips to the directive that ends this part of an .if or this .repeat, and returns it.
  std::string skip_part() {
    int depth = 0;
    while (next_line()) {
      std::string word = lower_case(line_.word());
      const bool closes = word == ".endif" || word.starts_with(".endrep");
      if (depth == 0 && (closes || word.starts_with(".else"))) return word;
      if (closes) --depth;
      if (word == ".if" || word == ".repeat") ++depth;
    }
    throw Error("a .repeat or an .if is still open");
  }

  int count() {
    const int64_t number = constant(expressions_.read(line_));
    if (number < 0 || number > largest_count) throw Error("{} is not a usable count", number);
    return static_cast<int>(number);
  }

  int64_t constant(NodeId node) {
    Evaluator evaluator(listing_);
    while (!evaluator.try_node(node) && read_definition(listing_, evaluator.obstacle())) {
    }
    return evaluator.node(node).offset;
  }

  void add(Statement statement) {
    place_here();
    if (listing_.chunks[chunk_].segment == Segment::bss && statement.size > 0 &&
        statement.kind != Kind::reserve) {
      throw Error("a BSS chunk holds nothing but .res");
    }
    statements().insert(statements().end(), heading_.begin(), heading_.end());
    heading_.clear();
    other_statements_ += statement.kind != Kind::literal;
    statement.line = place_.line;
    statements().push_back(statement);
  }

  std::vector<Statement>& statements() { return listing_.chunks[chunk_].statements; }

  Listing& listing_;
  const File& file_;
  Place place_;
  ExpressionReader expressions_;
  size_t position_ = 0;
  Scanner line_;
  int chunk_ = 0;
  std::vector<Repeat> repeats_;
  int open_conditions_ = 0;
  int other_statements_ = 0;        // than literals
  std::vector<Statement> heading_;  // comment lines, which go with whatever follows them
};

int add_file(Listing& listing, File file) {
  listing.files.push_back(std::move(file));
  return static_cast<int>(listing.files.size()) - 1;
}

}  // namespace

void read(Listing& listing, File file) { Reader(listing, add_file(listing, std::move(file))).read_all(); }

NodeId read_expression(Listing& listing, File file) {
  Scanner line(file.text);
  const Place place{add_file(listing, std::move(file)), 1};
  return listing.at(place, [&] {
    const NodeId node = ExpressionReader(listing, place).read(line);
    line.comment();
    return node;
  });
}

}  // namespace nnc64::assembler
