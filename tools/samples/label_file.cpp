// The file of --labels: an array, or text with one label a line.

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"
#include "tools/samples/table.h"

namespace nnc64::samples {
namespace {

constexpr std::string_view column_separators = "\t;,|";

bool is_numeric(std::string_view cell) { return parse_number(cell).has_value(); }

// The cells below a header such as `label`, in a table that may have other columns.
std::optional<LabelCells> headed_column(std::string_view text, char separator) {
  constexpr int rows_to_try = 20;
  Rows rows(text, separator);
  for (int tried = 0; tried < rows_to_try && rows.next(); ++tried) {
    const auto found = std::ranges::find_if(rows.cells(), names_the_answer);
    // pandas heads its index with nothing, and a nameless column with 0.
    const bool is_series = tried == 0 && rows.first_column() == 2 && rows.cells().size() == 1;
    if (found == rows.cells().end() && !is_series) continue;
    const size_t column = is_series ? 2 : rows.first_column() + (found - rows.cells().begin());
    const Cells header = rows.cells();
    LabelCells labels;
    while (rows.next() && labels.cells.size() <= most_samples) {
      if (rows.cells() != header || is_series) labels.cells.emplace_back(rows.cell_in(column));
    }
    return labels;
  }
  return {};
}

// Rows of `width` numbers, below any headings.
std::optional<LabelCells> number_rows(std::string_view text, size_t width) {
  LabelCells labels{.width = width};
  for (Rows rows(text, find_separator(text)); rows.next() && labels.rows() <= most_samples;) {
    if (rows.cells().size() == width && std::ranges::all_of(rows.cells(), is_numeric)) {
      labels.cells.insert(labels.cells.end(), rows.cells().begin(), rows.cells().end());
    } else if (!labels.cells.empty()) {
      return {};
    }
  }
  return labels.cells.empty() ? std::nullopt : std::optional(labels);
}

// Each line whole, less the separators that a spreadsheet's empty columns leave.
LabelCells whole_lines(std::string_view text, size_t count) {
  constexpr std::string_view padding = ",;\t ";
  LabelCells labels;
  for (size_t end = 0; !text.empty() && labels.cells.size() <= most_samples;
       text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    std::string_view line = text.substr(0, end);
    line.remove_prefix(std::min(line.find_first_not_of(padding), line.size()));
    Rows row(line.substr(0, line.find_last_not_of(padding) + 1), '\t');
    if (row.next()) labels.cells.push_back(fmt::format("{}", fmt::join(row.cells(), " ")));
  }
  // Words above the right number of numbers are a title.
  const auto first_number = std::ranges::find_if(labels.cells, is_numeric);
  if (static_cast<size_t>(labels.cells.end() - first_number) == count) {
    labels.cells.erase(labels.cells.begin(), first_number);
  }
  return labels;
}

// As Python prints a list, or all on one line.
LabelCells listed(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c == '[' || c == ']' || c == '\n'; }, ' ');
  std::ranges::replace(text, '\'', '"');
  Rows rows(text, text.find(',') == std::string::npos ? ' ' : ',');
  rows.next();
  return {{rows.cells().begin(), rows.cells().end()}};
}

LabelCells text_labels(const std::string& text, size_t count, size_t output_values) {
  std::optional<LabelCells> column;
  for (const char separator : column_separators) {
    if (!column) column = headed_column(text, separator);
  }
  if (column && column->rows() == count) return *column;
  if (const auto rows = output_values > 1 ? number_rows(text, output_values) : std::nullopt) {
    if (rows->rows() == count) return *rows;
  }
  LabelCells lines = whole_lines(text, count);
  if (lines.rows() == count) return lines;
  const bool is_list = lines.rows() == 1 || text.starts_with('[');
  return column ? *column : is_list ? listed(text) : lines;
}

}  // namespace

LabelCells read_label_cells(const Path& path, size_t count, const graph::Edge& output) {
  const Source source(path);
  const Bytes file = read_file(source.file);
  const std::string extension = lower_case_extension(source.file);
  try {
    LabelCells labels = extension == ".npy"   ? npy_labels(file)
                        : extension == ".npz" ? npz_labels(file, source.array)
                                              : text_labels(plain_text(file), count, output.elements());
    if (labels.rows() != count) {
      throw Error(
          "it has {} labels, but there are {} samples\n  help: give one class number or name a line, in the "
          "samples' order, under no header but `label`",
          labels.rows(), count);
    }
    return labels;
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace nnc64::samples
