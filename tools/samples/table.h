#pragma once

// A text table's rows and cells, and what a cell seems to be.

#include <optional>
#include <string_view>
#include <vector>

namespace nnc64::samples {

using Cells = std::vector<std::string_view>;

// Walks through the rows that hold anything. Empty cells at either end of a row are left out.
class Rows {
 public:
  Rows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool next();
  [[nodiscard]] const Cells& cells() const { return cells_; }
  // Rows and columns count from 1.
  [[nodiscard]] size_t number() const { return number_; }
  [[nodiscard]] size_t first_column() const { return first_column_; }
  [[nodiscard]] size_t end_column() const { return first_column_ + cells_.size(); }
  [[nodiscard]] std::string_view cell_in(size_t column) const {
    return column >= first_column_ && column < end_column() ? cells_[column - first_column_] : "";
  }

 private:
  void read_row();
  std::string_view read_cell();

  std::string_view rest_;
  char separator_;
  Cells cells_;
  size_t number_ = 0;
  size_t first_column_ = 1;
};

// With either decimal mark.
std::optional<double> parse_number(std::string_view cell);

// Such as N/A or #DIV/0!.
bool marks_a_missing_number(std::string_view cell);

// A number, or a mistyped one: a row of these must never be skipped as a title.
bool is_meant_as_number(std::string_view cell);

// The separator that finds the most numbers, and the fewest broken ones, in the first rows.
char find_separator(std::string_view text);

}  // namespace nnc64::samples
