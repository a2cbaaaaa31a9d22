// Text files as editors and spreadsheets save them.

#include <iconv.h>

#include "compiler/support/error.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

}  // namespace

std::string in_utf8(std::string text, const char* encoding) {
  std::string result(2 * text.size(), '\0');
  char* from = text.data();
  char* to = result.data();
  size_t from_left = text.size();
  size_t to_left = result.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) throw Error("its {} is damaged\n  help: save it as UTF-8", encoding);
  result.resize(result.size() - to_left);
  return result;
}

std::string plain_text(ByteView file) {
  std::string text(file.begin(), file.end());
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = in_utf8(text, "UTF-16");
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

}  // namespace nnc64::samples
