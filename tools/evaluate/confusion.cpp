// The confusion matrix, for people.

#include <algorithm>

#include "compiler/support/text.h"
#include "tools/evaluate/evaluate.h"

namespace nnc64::evaluate {
namespace {

constexpr size_t longest_name = 40;

std::string class_name(size_t number, const std::vector<std::string>& names) {
  return number < names.size() ? printable(names[number], longest_name) : std::to_string(number);
}

std::string commonest_mistakes(const Evaluation& evaluation, const std::vector<std::string>& names) {
  constexpr size_t most_listed = 20;
  std::vector<std::pair<std::pair<size_t, size_t>, size_t>> mistakes;
  for (const auto& [classes, count] : evaluation.confusion) {
    if (classes.first != classes.second) mistakes.emplace_back(classes, count);
  }
  std::ranges::stable_sort(mistakes, std::greater(), [](const auto& mistake) { return mistake.second; });
  mistakes.resize(std::min(mistakes.size(), most_listed));
  Text text;
  text("{}", mistakes.empty() ? "There were no mistakes." : "The commonest mistakes:");
  for (const auto& [classes, count] : mistakes) {
    text("{:7}  {} taken for {}", count, class_name(classes.first, names), class_name(classes.second, names));
  }
  return text.str();
}

}  // namespace

std::string confusion_text(const Evaluation& evaluation, const std::vector<std::string>& class_names) {
  constexpr size_t most_columns = 26;
  if (evaluation.classes > most_columns) return commonest_mistakes(evaluation, class_names);
  std::vector<std::string> rows;
  size_t row_width = 0;
  size_t cell_width = 3;
  for (size_t number = 0; number < evaluation.classes; ++number) {
    const std::string name = class_name(number, class_names);
    rows.push_back(fmt::format("{:2}{}", number, name == std::to_string(number) ? "" : " " + name));
    row_width = std::max(row_width, fmt::formatted_size("{}", rows.back()));
  }
  for (const auto& cell : evaluation.confusion)
    cell_width = std::max(cell_width, std::to_string(cell.second).size());

  std::string text = fmt::format("Each row is a label, and each column an answer.\n{:{}}", "", row_width);
  for (size_t answer = 0; answer < evaluation.classes; ++answer)
    text += fmt::format(" {:{}}", answer, cell_width);
  text += "    right\n";
  for (size_t label = 0; label < evaluation.classes; ++label) {
    text += fmt::format("{:{}}", rows[label], row_width);
    size_t total = 0;
    size_t right = 0;
    for (size_t answer = 0; answer < evaluation.classes; ++answer) {
      const auto cell = evaluation.confusion.find({label, answer});
      const size_t count = cell == evaluation.confusion.end() ? 0 : cell->second;
      text += fmt::format(" {:>{}}", count == 0 ? "." : std::to_string(count), cell_width);
      total += count;
      if (answer == label) right = count;
    }
    text += total == 0 ? "\n"
                       : fmt::format("   {:5.1f}%\n",
                                     100.0 * static_cast<double>(right) / static_cast<double>(total));
  }
  return text;
}

}  // namespace nnc64::evaluate
