// CSV with one sample a row, as spreadsheets and people write it.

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

using Cells = std::vector<std::string_view>;

// Walks through the rows that hold anything. Empty cells at either end of a row are left out.
class Rows {
 public:
  Rows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  bool next() {
    cells_.clear();
    while (cells_.empty() && !rest_.empty()) read_row();
    return !cells_.empty();
  }
  [[nodiscard]] const Cells& cells() const { return cells_; }
  [[nodiscard]] size_t number() const { return number_; }
  [[nodiscard]] size_t first_column() const { return first_column_; }

 private:
  void read_row() {
    ++number_;
    first_column_ = 1;
    const bool is_comment = rest_.starts_with("# ");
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

  std::string_view read_cell() {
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

  std::string_view rest_;
  char separator_;
  Cells cells_;
  size_t number_ = 0;
  size_t first_column_ = 1;
};

// With either decimal mark.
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
  std::string word(cell.substr(0, 5));
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool is_formula_error = cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?'));
  return is_formula_error || std::ranges::count(marks, word) > 0;
}

// A number, or a mistyped one: a row of these must never be skipped as a title.
bool is_meant_as_number(std::string_view cell) {
  const bool has_wide_digit = cell.substr(0, 3) >= "\uff10" && cell.substr(0, 3) <= "\uff19";
  if (has_wide_digit || marks_a_missing_number(cell)) return true;
  const bool has_digit = std::ranges::any_of(cell, is_digit);
  return parse_number(cell) ||
         (has_digit && !is_letter(cell[0]) && std::ranges::count_if(cell, is_letter) < 3);
}

bool is_heading(const Cells& cells, size_t values_per_sample) {
  const auto numbers = static_cast<size_t>(std::ranges::count_if(cells, is_meant_as_number));
  return numbers == 0 ||
         (!is_meant_as_number(cells[0]) && cells.size() != values_per_sample && numbers < values_per_sample);
}

// The separator that finds the most numbers, and the fewest broken ones, in the first rows.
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

// A file keeps to one decimal mark, and 1,234 alone doesn't tell which.
class DecimalMarks {
 public:
  void see(std::string_view cell, size_t row) {
    const auto place = [&] { return fmt::format("{} in row {}", harmless(cell), row); };
    const size_t comma = cell.find(',');
    if (point_.empty() && cell.find('.') != std::string_view::npos) point_ = place();
    if (comma == std::string_view::npos) return;
    if (comma_.empty()) comma_ = place();
    const size_t first = cell.find_first_not_of("+-");
    may_be_thousands_ &=
        cell.size() == comma + 4 && comma > first && comma - first <= 3 && cell[first] != '0';
  }

  void check(char separator) const {
    if (comma_.empty()) return;
    constexpr std::string_view help = "  help: use one decimal mark throughout, and no thousands separators";
    if (!point_.empty()) throw Error("it has both {} and {}\n{}", point_, comma_, help);
    if (may_be_thousands_ && separator != ';') {
      throw Error(
          "the comma of {} may mark decimals or thousands\n  help: write it with a point, or without the "
          "comma",
          comma_);
    }
  }

 private:
  std::string point_;
  std::string comma_;
  bool may_be_thousands_ = true;
};

void check_count(const Rows& rows, std::span<const std::string_view> cells, size_t wanted) {
  const size_t found = cells.size();
  if (found == wanted) return;
  const auto is_whole = [](std::string_view cell) { return cell.find('.') == std::string_view::npos; };
  std::string_view help = "give one sample a row, and fill every cell of it";
  if (found == wanted + 1) help = "remove any index or label column";
  if (found == 2 * wanted && std::ranges::all_of(cells, is_whole)) {
    help = "if the commas are decimal marks, use points, or make `sep=;` the first row";
  }
  throw Error("row {} has {} value{}, but the model takes {}\n  help: {}", rows.number(), found,
              found == 1 ? "" : "s", wanted, help);
}

void add_row(const Rows& rows, size_t index_columns, DecimalMarks& marks, Collector& collector) {
  const auto cells = std::span(rows.cells()).subspan(index_columns);
  check_count(rows, cells, collector.values_per_sample());
  size_t column = rows.first_column() + index_columns;
  for (const std::string_view cell : cells) {
    try {
      const std::optional<double> value = parse_number(cell);
      if (cell.empty()) throw Error("the cell is empty");
      if (!value) throw Error("\"{}\" is not a number", harmless(cell));
      collector.add_real(*value);
    } catch (const Error& error) {
      throw Error("row {}, column {}: {}", rows.number(), column, error.what());
    }
    marks.see(cell, rows.number());
    ++column;
  }
}

// What pandas writes above columns that have no names.
bool counts_columns(const Cells& cells) {
  size_t column = 0;
  return cells.size() > 2 &&
         std::ranges::all_of(cells, [&](std::string_view cell) { return cell == std::to_string(column++); });
}

char separator_of(std::string_view text, size_t values_per_sample) {
  if (text.starts_with("sep=") && text.size() > 5 && text[5] == '\n') return text[4];
  const char separator = find_separator(text);
  // A lone column has no separators, so under a lone header its commas are decimal marks.
  Rows rows(text, separator);
  size_t header_cells = 0;
  while (rows.next() && is_heading(rows.cells(), values_per_sample)) header_cells = rows.cells().size();
  return values_per_sample == 1 && header_cells == 1 && separator == ',' &&
                 text.find_first_of(".\"") == std::string_view::npos
             ? ';'
             : separator;
}

}  // namespace

void read_csv(std::string_view text, Collector& collector) {
  const char separator = separator_of(text, collector.values_per_sample());
  Rows rows(text, separator);
  DecimalMarks marks;
  Cells header;
  size_t header_column = 0;
  size_t first_column = 0;
  while (rows.next()) {
    if (collector.samples.empty() && is_heading(rows.cells(), collector.values_per_sample())) {
      header = rows.cells();
      header_column = rows.first_column();
      continue;
    }
    if (rows.cells() == header) continue;  // files that were joined
    if (collector.samples.empty()) first_column = rows.first_column();
    if (collector.samples.empty() && counts_columns(rows.cells())) {
      collector.warnings.push_back(
          fmt::format("row {} is read as a sample; remove it if it only numbers the columns", rows.number()));
    }
    // pandas and R name every column but the index on the left.
    const bool has_index = header.size() == collector.values_per_sample() &&
                           header_column == first_column + 1 && rows.cells().size() == header.size() + 1;
    add_row(rows, has_index ? 1 : 0, marks, collector);
    if (rows.first_column() != first_column) {
      throw Error("row {} starts in column {}, but the first sample starts in column {}", rows.number(),
                  rows.first_column(), first_column);
    }
  }
  marks.check(separator);
  if (collector.samples.empty()) {
    throw Error("it has no row of numbers\n  help: give one sample a row, with no label column");
  }
}

}  // namespace nnc64::samples
