// What labels mean for a model: class numbers, class names, or the targets of a regression.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"
#include "tools/samples/table.h"

namespace nnc64::samples {
namespace {

using Names = std::vector<std::string>;

// The classes that the first output tells apart. An index doesn't say.
std::optional<size_t> class_count(const graph::Edge& output) {
  if (output.elements() == 1 && output.scale == 0 && !output.is_float) return {};
  return std::max(output.elements(), 2);
}

// None if every label is a word.
std::optional<std::vector<double>> as_numbers(const LabelCells& labels) {
  std::vector<double> numbers;
  std::optional<size_t> first_word;
  for (size_t at = 0; at < labels.cells.size(); ++at) {
    const std::string& cell = labels.cells[at];
    const std::optional<double> number = parse_number(cell);
    if (cell.empty() || (number && !std::isfinite(*number))) {
      throw Error("sample {} has no label", at / labels.width + 1);
    }
    if (number) numbers.push_back(*number);
    if (!number && !first_word) first_word = at;
  }
  if (!first_word) return numbers;
  if (labels.width == 1 && 2 * numbers.size() <= labels.cells.size()) return {};
  throw Error(
      "the label of sample {}, \"{}\", is not a number like the others\n  help: if they are names, list "
      "them with --classes",
      *first_word / labels.width + 1, printable(labels.cells[*first_word]));
}

// The place of each label in `names`, or the first sample whose label isn't there.
struct Numbering {
  std::vector<size_t> classes;
  std::optional<size_t> stranger;
};

Numbering numbered(const Names& cells, const Names& names) {
  std::map<std::string_view, size_t> number_of;
  for (size_t at = 0; at < names.size(); ++at) number_of.emplace(names[at], at);
  Numbering numbering;
  for (const std::string& cell : cells) {
    const auto found = number_of.find(cell);
    if (found == number_of.end()) return {.stranger = numbering.classes.size()};
    numbering.classes.push_back(found->second);
  }
  return numbering;
}

// Sorted order is how scikit-learn, PyTorch's ImageFolder and Keras number classes.
Labels in_sorted_order(const Names& cells, std::optional<size_t> classes) {
  const std::set<std::string> distinct(cells.begin(), cells.end());
  if (classes && distinct.size() != *classes) {
    constexpr size_t longest_list = 300;
    throw Error("the labels name {} classes, but the model has {}: {}\n  help: {}", distinct.size(), *classes,
                printable(fmt::format("{}", fmt::join(distinct, ", ")), longest_list),
                distinct.size() > *classes ? "spell each class in one way"
                                           : "give all the names in the model's order, with --classes");
  }
  const Names names(distinct.begin(), distinct.end());
  return {.classes = numbered(cells, names).classes, .class_names = names};
}

// Rows of as many numbers as the output has: one-hot classes, or else targets.
Labels from_rows(const std::vector<double>& numbers, size_t width) {
  Labels labels;
  for (auto row = numbers.begin(); row != numbers.end(); row += width) {
    const std::vector<double>& target = labels.targets.emplace_back(row, row + width);
    const auto one = std::ranges::find(target, 1);
    if (width > 1 && one != target.end() && std::ranges::count(target, 0) == std::ssize(target) - 1) {
      labels.classes.push_back(one - target.begin());
    }
  }
  if (labels.classes.size() == labels.targets.size()) return {.classes = labels.classes};
  return {.targets = labels.targets};
}

Labels from_numbers(const std::vector<double>& numbers, const graph::Edge& output) {
  const std::optional<size_t> classes = class_count(output);
  const auto is_class = [&](double number) {
    return number >= 0 && number < static_cast<double>(classes.value_or(most_samples)) &&
           number == std::trunc(number);
  };
  const auto stranger = std::ranges::find_if_not(numbers, is_class);
  if (stranger == numbers.end()) return {.classes = {numbers.begin(), numbers.end()}};

  // Such as 1, 2 and 3, or -1 and 1.
  const std::set<double> distinct(numbers.begin(), numbers.end());
  if (distinct.size() == classes &&
      std::ranges::all_of(distinct, [](double n) { return n == std::trunc(n); })) {
    Names cells;
    Names names;
    for (const double number : numbers) cells.push_back(fmt::format("{}", number + 0));
    for (const double number : distinct) names.push_back(fmt::format("{}", number + 0));
    return {.classes = numbered(cells, names).classes, .class_names = names};
  }
  if (classes && output.elements() == 1) return from_rows(numbers, 1);
  throw Error(
      "the label of sample {}, {}, is not a class number from 0{}\n  help: if the labels are names, list "
      "them "
      "in the model's order with --classes",
      stranger - numbers.begin() + 1, *stranger, classes ? fmt::format(" to {}", *classes - 1) : "");
}

}  // namespace

Labels interpreted(const LabelCells& labels, const graph::Edge& output, const Names& class_names) {
  const Numbering by_name = numbered(labels.cells, class_names);
  if (labels.width == 1 && !by_name.stranger) return {.classes = by_name.classes, .class_names = class_names};
  if (labels.width > 1 && labels.width != static_cast<size_t>(output.elements())) {
    throw Error("each label has {} values, but the model's first output has {}", labels.width,
                output.elements());
  }
  const std::optional<std::vector<double>> numbers = as_numbers(labels);
  if (!numbers && class_names.empty()) return in_sorted_order(labels.cells, class_count(output));
  if (!numbers) {
    const size_t sample = by_name.stranger.value_or(0);
    throw Error("the label of sample {}, \"{}\", is not one of the class names", sample + 1,
                printable(labels.cells[sample]));
  }
  Labels result = labels.width > 1 ? from_rows(*numbers, labels.width) : from_numbers(*numbers, output);
  if (!class_names.empty()) result.class_names = class_names;
  return result;
}

}  // namespace nnc64::samples
