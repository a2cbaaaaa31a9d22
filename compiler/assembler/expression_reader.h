#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/assembler/listing.h"
#include "compiler/assembler/scanner.h"

namespace nnc64::assembler {

// Reads the expressions of one file, and knows what its names refer to at the current line.
class ExpressionReader {
 public:
  ExpressionReader(Listing& listing, const Place& place) : listing_(listing), place_(place) {
    start_stretch();
  }

  NodeId read(Scanner& line) { return binary(line, 0); }
  // For an equate, which is printed away from the labels it uses.
  NodeId read_detached(Scanner& line);

  // The symbol that a name means here.
  int symbol(std::string_view name);
  int next_unnamed_label() { return unnamed_label(unnamed_labels_++); }
  // The label that the line's expressions have used as `*`, if any.
  std::optional<int> take_here() { return std::exchange(here_, std::nullopt); }
  // How many times the expressions so far have named a symbol.
  [[nodiscard]] int references() const { return references_; }

  // After a plain label.
  void start_scope(std::string_view label);
  void start_stretch() { stretch_ = ++listing_.stretches; }

  // The counters of the enclosing `.repeat`s, the innermost last.
  std::vector<std::pair<std::string_view, int64_t>> counters;

 private:
  NodeId binary(Scanner& line, int least_precedence);
  NodeId operand(Scanner& line);
  NodeId name(Scanner& line);
  NodeId combine(Op op, NodeId left, NodeId right);
  NodeId add(Node node);
  int local(std::string_view scope, std::string_view short_name);
  int unnamed_label(int index);
  [[nodiscard]] std::string file_scope() const;

  Listing& listing_;
  const Place& place_;
  std::string scope_ = file_scope();
  int stretch_ = 0;
  int unnamed_labels_ = 0;
  int references_ = 0;
  std::optional<int> here_;
};

}  // namespace nnc64::assembler
