#include "tools/samples/table.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr size_t most_cells_in_a_row = 4'000'000;

bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_letter(unsigned char c) { return std::isalpha(c) != 0 || c >= 0x80; }

}  // namespace

bool Rows::next() {
  cells_.clear();
  while (cells_.empty() && !rest_.empty()) read_row();
  return !cells_.empty();
}

void Rows::read_row() {
  ++number_;
  first_column_ = 1;
  const bool is_comment = rest_.starts_with("# ") || rest_.starts_with("```");
  for (bool more = true; more;) {
    const std::string_view cell = read_cell();
    if (cells_.empty() && cell.empty() && separator_ != ' ') ++first_column_;
    if (!cell.empty() || (!cells_.empty() && separator_ != ' ')) cells_.push_back(cell);
    if (cells_.size() > most_cells_in_a_row) {
      throw Error("row {} is past the limit of {} values", number_, most_cells_in_a_row);
    }
    more = rest_.starts_with(separator_);
    if (!rest_.empty()) rest_.remove_prefix(1);
  }
  while (!cells_.empty() && (is_comment || cells_.back().empty())) cells_.pop_back();
}

std::string_view Rows::read_cell() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  size_t end = 0;
  // Separators and newlines between quotes are text. A doubled quote closes and opens again.
  while (end < rest_.size() && rest_[end] == '"') {
    const size_t closing = rest_.find('"', end + 1);
    end = (closing == std::string_view::npos ? end : closing) + 1;
  }
  while (end < rest_.size() && rest_[end] != separator_ && rest_[end] != '\n') ++end;
  std::string_view cell = trimmed(rest_.substr(0, end));
  rest_.remove_prefix(end);
  if (cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"')) {
    cell = trimmed(cell.substr(1, cell.size() - 2));
  }
  return cell;
}

std::optional<double> parse_number(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool marks_a_missing_number(std::string_view cell) {
  constexpr std::string_view marks[] = {"-", "?", "na", "n/a", "#n/a", "null", "none"};
  const bool is_formula_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  return is_formula_error || std::ranges::count(marks, lower_case(cell.substr(0, 5))) > 0;
}

bool is_meant_as_number(std::string_view cell) {
  const bool has_wide_digit = cell.substr(0, 3) >= "\uff10" && cell.substr(0, 3) <= "\uff19";
  if (has_wide_digit || marks_a_missing_number(cell)) return true;
  const bool has_digit = std::ranges::any_of(cell, is_digit);
  return parse_number(cell) ||
         (has_digit && !is_letter(cell[0]) && std::ranges::count_if(cell, is_letter) < 3);
}

char find_separator(std::string_view text) {
  constexpr int rows_to_try = 50;
  char best = ',';
  int best_score = INT32_MIN;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    Rows rows(text, separator);
    int score = 0;
    for (int tried = 0; tried < rows_to_try && rows.next(); ++tried) {
      for (const std::string_view cell : rows.cells()) {
        if (is_meant_as_number(cell)) score += parse_number(cell) ? 1 : -1;
      }
    }
    if (score > best_score) std::tie(best, best_score) = std::pair(separator, score);
  }
  return best;
}

}  // namespace nnc64::samples
