// Text files as editors and spreadsheets save them, and the simplest of them: class names.

#include <iconv.h>

#include <algorithm>

#include "compiler/support/error.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

std::string from_utf16(std::string text) {
  std::string result(2 * text.size(), '\0');
  char* from = text.data();
  char* to = result.data();
  size_t from_left = text.size();
  size_t to_left = result.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) throw Error("its UTF-16 is damaged\n  help: save it as UTF-8");
  result.resize(result.size() - to_left);
  return result;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

std::vector<std::string> split_names(std::string_view text, std::string_view separators) {
  std::vector<std::string> names;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    std::string_view name = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"'))
      name = name.substr(1, name.size() - 2);
    if (!name.empty()) names.emplace_back(name);
    if (names.size() > most_samples) throw Error("the limit is {} names", most_samples);
  }
  return names;
}

// Many exporters write "0 cat", "1 dog".
void remove_numbering(std::vector<std::string>& names) {
  std::vector<std::string> bare;
  for (const std::string& name : names) {
    const std::string number = std::to_string(bare.size());
    const size_t start = name.find_first_not_of(" \t,;:", number.size());
    if (!name.starts_with(number) || start == number.size() || start == std::string::npos) return;
    bare.push_back(name.substr(start));
  }
  names = bare;
}

std::vector<std::string> class_names(std::string_view text, const graph::Edge& output) {
  std::vector<std::string> names = split_names(text, "\n");
  if (names.size() == 1) names = split_names(text, ",;\t\n");
  remove_numbering(names);
  if (names.empty()) throw Error("it holds no class names");
  const bool is_index = output.elements() == 1 && output.scale == 0;
  // One score stands for two classes.
  const size_t classes = std::max(output.elements(), 2);
  if (!is_index && names.size() != classes) {
    throw Error(
        "it has {} class names, but the model has {} classes\n  help: give one name a line, with no header",
        names.size(), classes);
  }
  return names;
}

}  // namespace

std::string plain_text(ByteView file) {
  std::string text(file.begin(), file.end());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text);
  if (text.find('\0') != std::string::npos) {
    throw Error("it is not text: it has zero bytes\n  help: save it as UTF-8 text, or as \"CSV UTF-8\"");
  }
  constexpr std::pair<std::string_view, std::string_view> spellings[] = {
      {"\ufeff", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}, {"\u2212", "-"}, {"\x1a", ""}};
  for (const auto& [from, to] : spellings) text = replaced(text, from, to);
  return text;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

std::vector<std::string> read_class_names(const Path& path, const Edges& outputs) {
  const Bytes file = read_file(path);
  try {
    return class_names(plain_text(file), outputs.front());
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace nnc64::samples
