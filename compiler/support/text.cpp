#include "compiler/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace nnc64 {

std::string byte_table(std::string_view label, ByteView bytes) {
  constexpr size_t per_line = 24;
  Text text;
  text("{}:", label);
  for (size_t at = 0; at < bytes.size(); at += per_line) {
    text(".byte {}", fmt::join(bytes.subspan(at, std::min(per_line, bytes.size() - at)), ","));
  }
  return text.str();
}

std::string harmless(std::string_view text) {
  constexpr size_t longest = 80;
  constexpr std::string_view punctuation = " _-+.,:/()[]=#";
  std::string result(text.substr(0, longest));
  std::ranges::replace_if(
      result,
      [&](unsigned char c) {
        return std::isalnum(c) == 0 && punctuation.find(static_cast<char>(c)) == std::string_view::npos;
      },
      '_');
  return result;
}

}  // namespace nnc64
