// CSV with one sample a row, as spreadsheets and people write it.

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"
#include "tools/samples/table.h"

namespace nnc64::samples {
namespace {

bool is_number(std::string_view cell) { return parse_number(cell).has_value(); }

// The usual headers of columns that are about a sample, and no part of it.
bool names_a_label(std::string_view header) {
  constexpr std::string_view names[] = {"#", "id", "index", "unnamed: 0", "timestamp"};
  return names_the_answer(header) || std::ranges::count(names, lower_case(header)) > 0;
}

// What pandas writes above columns that have no names, label columns aside.
bool counts_columns(Cells cells, size_t values_per_sample) {
  std::erase_if(cells, names_a_label);
  size_t column = 0;
  return cells.size() == values_per_sample &&
         std::ranges::all_of(cells, [&](std::string_view cell) { return cell == std::to_string(column++); });
}

bool is_heading(const Rows& row, size_t values_per_sample) {
  const Cells& cells = row.cells();
  const bool has_label = std::ranges::any_of(cells, names_a_label);
  if (counts_columns(cells, values_per_sample)) {
    Rows below = row;
    return (has_label && values_per_sample > 2) ||
           (below.next() && below.first_column() < row.first_column());
  }
  if (has_label && std::ranges::none_of(cells, is_number)) return true;
  const auto numbers = static_cast<size_t>(std::ranges::count_if(cells, is_meant_as_number));
  // In a row of units, a dash stands for none.
  const auto dashes = static_cast<size_t>(std::ranges::count(cells, "-"));
  if (numbers == dashes && dashes < cells.size()) return true;
  if (is_meant_as_number(cells[0]) || cells.size() == values_per_sample || numbers >= values_per_sample) {
    return false;
  }
  // A title may hold a number or two. A row that is half numbers, and as wide as the next, is a faulty
  // sample.
  Rows below = row;
  const bool is_as_wide_as_next = !below.next() || below.end_column() == row.end_column();
  return has_label || cells.size() < values_per_sample || 2 * numbers < values_per_sample ||
         !is_as_wide_as_next;
}

// The columns that the samples take, labels included.
struct Extent {
  size_t first = 1;
  size_t end = 1;

  [[nodiscard]] size_t size() const { return end - first; }
};

// The first sample may start with empty cells, which only the rows around it show.
Extent extent_of(const Rows& header, const Rows& first) {
  Extent extent{first.first_column(), first.end_column()};
  Rows below = first;
  below.next();
  for (const Rows* other : {&header, &std::as_const(below)}) {
    if (!other->cells().empty() && other->end_column() == extent.end) {
      extent.first = std::min(extent.first, other->first_column());
    }
  }
  return extent;
}

// A file keeps to one decimal mark, and 1,234 alone doesn't tell which.
class DecimalMarks {
 public:
  void see(std::string_view cell, size_t row) {
    const auto place = [&] { return fmt::format("{} in row {}", printable(cell), row); };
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

// If the first sample has too many cells, the columns that are labels: by their header, or since no row has a
// number there. None unless that leaves just what the model takes.
std::set<size_t> label_columns(const Rows& header, const Rows& first, Extent extent,
                               size_t values_per_sample) {
  if (extent.size() <= values_per_sample) return {};
  std::set<size_t> named;
  std::set<size_t> labels;
  const bool has_header =
      header.end_column() >= first.end_column() && header.cells().size() >= values_per_sample;
  for (size_t column = extent.first; column < extent.end; ++column) {
    // pandas and R name every column but the index on the left.
    const bool is_index = column == extent.first && column + 1 == header.first_column();
    if (has_header && (is_index || names_a_label(header.cell_in(column)))) {
      named.insert(column);
    } else if (!is_number(first.cell_in(column)) && !marks_a_missing_number(first.cell_in(column))) {
      labels.insert(column);
    }
  }
  for (Rows rows = first; !labels.empty() && rows.next();) {
    for (size_t column = rows.first_column(); column < rows.end_column(); ++column) {
      if (labels.contains(column) && is_number(rows.cell_in(column))) labels.erase(column);
    }
  }
  if (extent.size() == values_per_sample + named.size()) return named;
  labels.merge(named);
  if (extent.size() != values_per_sample + labels.size()) return {};
  return labels;
}

// Of the columns that are left out, the one with the right answers: by its header, or else the last with
// words.
std::optional<size_t> answer_column(const Rows& header, const Rows& first, const std::set<size_t>& left_out) {
  std::optional<size_t> found;
  for (const size_t column : left_out) {
    if (names_the_answer(header.cell_in(column))) return column;
    const std::string_view cell = first.cell_in(column);
    if (!names_a_label(header.cell_in(column)) && !cell.empty() && !is_meant_as_number(cell)) found = column;
  }
  return found;
}

// Reads rows that are laid out like the first sample.
class SampleReader {
 public:
  SampleReader(const Rows& header, const Rows& first, Collector& collector)
      : collector_(collector),
        extent_(extent_of(header, first)),
        labels_(label_columns(header, first, extent_, collector.values_per_sample())),
        answer_(collector.wants_labels ? answer_column(header, first, labels_) : std::nullopt),
        first_column_(extent_.first) {
    while (labels_.contains(first_column_)) ++first_column_;
    warn_of_guesses(header, first);
    name_values(header);
  }

  void add(const Rows& row) {
    std::vector<size_t> columns;
    const bool is_in_place = row.end_column() <= extent_.end;
    const size_t start = is_in_place ? std::min(row.first_column(), first_column_) : row.first_column();
    for (size_t column = start; column < row.end_column(); ++column) {
      if (!labels_.contains(column)) columns.push_back(column);
    }
    check_count(row, columns.size());
    if (columns[0] != first_column_) {
      throw Error("row {} starts in column {}, but the first sample starts in column {}", row.number(),
                  columns[0], first_column_);
    }
    for (const size_t column : columns) add_cell(row, column);
    if (answer_) collector_.labels.cells.emplace_back(row.cell_in(*answer_));
  }

  DecimalMarks marks;

 private:
  void name_values(const Rows& header) {
    std::vector<std::string> names;
    for (size_t column = extent_.first; column < extent_.end; ++column) {
      if (labels_.contains(column)) continue;
      if (header.cell_in(column).empty()) return;
      names.emplace_back(header.cell_in(column));
    }
    // skl2onnx gives a model an input for each column of a DataFrame, and those do have names.
    std::vector<std::string> inputs;
    for (const graph::Edge& edge : collector_.edges()) inputs.push_back(edge.name);
    if (names != inputs && std::ranges::is_permutation(inputs, names)) {
      collector_.warnings.push_back(
          fmt::format("the columns are read in their order, but the model's inputs are {}",
                      printable(fmt::format("{}", fmt::join(inputs, ", ")), 300)));
    }
    if (!std::ranges::all_of(names, is_number)) collector_.value_names = std::move(names);
  }

  void warn_of_guesses(const Rows& header, const Rows& first) {
    constexpr size_t most_warnings = 8;
    std::vector<std::string>& warnings = collector_.warnings;
    const size_t wanted = collector_.values_per_sample();
    if (extent_.size() != wanted + labels_.size()) return;
    if (wanted > 2 && counts_columns(first.cells(), wanted)) {
      warnings.push_back(fmt::format("row {} is read as a sample; remove it if it only numbers the columns",
                                     first.number()));
    }
    for (size_t column = extent_.first; column < extent_.end && warnings.size() < most_warnings; ++column) {
      const std::string_view name = header.cell_in(column);
      const bool is_left_out = labels_.contains(column);
      if (column == answer_ || (!is_left_out && !names_a_label(name))) continue;
      warnings.push_back(fmt::format(
          "column {}{} is {}", column, name.empty() ? "" : fmt::format(", \"{}\",", printable(name)),
          is_left_out ? "left out as a label" : "read as one of the model's values"));
    }
  }

  void check_count(const Rows& row, size_t found) const {
    const size_t wanted = collector_.values_per_sample();
    if (found == wanted) return;
    const auto is_whole = [](std::string_view cell) { return cell.find('.') == std::string_view::npos; };
    std::string_view help = "give one sample a row, and fill every cell of it";
    if (found == wanted + 1) help = "remove any index or label column, or give it the header `label`";
    if (found == 2 * wanted && std::ranges::all_of(row.cells(), is_whole)) {
      help = "if the commas are decimal marks, use points, or make `sep=;` the first row";
    }
    throw Error("row {} has {} value{}, but the model takes {}\n  help: {}", row.number(), found,
                found == 1 ? "" : "s", wanted, help);
  }

  void add_cell(const Rows& row, size_t column) {
    const std::string_view cell = row.cell_in(column);
    try {
      const std::optional<double> value = parse_number(cell);
      if (cell.empty()) throw Error("the cell is empty");
      if (!value) throw Error("\"{}\" is not a number", printable(cell));
      collector_.add_real(*value);
    } catch (const Error& error) {
      throw Error("row {}, column {}: {}", row.number(), column, error.what());
    }
    marks.see(cell, row.number());
  }

  Collector& collector_;
  Extent extent_;
  std::set<size_t> labels_;
  std::optional<size_t> answer_;
  size_t first_column_;
};

// Below a header, a row with digits but no number may be units, such as m/s2, or a sample, such as "about 5".
bool may_be_a_sample(const Rows& row, const Rows& header) {
  const auto has_digit = [](std::string_view cell) { return cell.find_first_of("0123456789") != cell.npos; };
  return header.cells().size() == row.cells().size() && header.cells() != row.cells() &&
         std::ranges::any_of(row.cells(), has_digit);
}

char separator_of(std::string_view text, size_t values_per_sample) {
  if (text.starts_with("sep=") && text.size() > 5 && text[5] == '\n') return text[4];
  const char separator = find_separator(text);
  // A lone column has no separators, so under a lone header its commas are decimal marks.
  Rows rows(text, separator);
  size_t header_cells = 0;
  while (rows.next() && is_heading(rows, values_per_sample)) header_cells = rows.cells().size();
  return values_per_sample == 1 && header_cells == 1 && separator == ',' &&
                 text.find_first_of(".\"") == std::string_view::npos
             ? ';'
             : separator;
}

}  // namespace

bool names_the_answer(std::string_view header) {
  constexpr std::string_view names[] = {"label", "labels", "class", "target", "category", "species"};
  return std::ranges::count(names, lower_case(header)) > 0;
}

void read_csv(std::string_view text, Collector& collector) {
  const char separator = separator_of(text, collector.values_per_sample());
  Rows rows(text, separator);
  Rows header = rows;
  while (rows.next() && is_heading(rows, collector.values_per_sample())) {
    if (may_be_a_sample(rows, header)) {
      collector.warnings.push_back(fmt::format("row {} is left out as a second header", rows.number()));
    }
    // A row of units may follow the header.
    if (std::ranges::none_of(header.cells(), names_a_label) || rows.cells().size() > header.cells().size())
      header = rows;
  }
  if (rows.cells().empty()) throw Error("it has no row of numbers\n  help: give one sample a row");

  SampleReader reader(header, rows, collector);
  do {
    // Files that were joined repeat their header.
    if (rows.cells() != header.cells() || rows.first_column() != header.first_column()) reader.add(rows);
  } while (rows.next());
  reader.marks.check(separator);
  // That is how pandas writes a missing value in a lone column.
  if (collector.values_per_sample() == 1 && text.find("\n\"\"\n") != std::string_view::npos) {
    collector.warnings.emplace_back("rows that hold only \"\" are left out as empty");
  }
}

}  // namespace nnc64::samples
