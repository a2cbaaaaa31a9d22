#include "compiler/support/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

namespace nnc64 {
namespace {

template <typename Change>
std::string each_changed(std::string_view text, Change change) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(change(static_cast<unsigned char>(c)));
  return result;
}

}  // namespace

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

std::string printable(std::string_view text, size_t longest) {
  return each_changed(text.substr(0, longest), [](int c) { return std::iscntrl(c) != 0 ? ' ' : c; });
}

std::string lower_case(std::string_view text) {
  return each_changed(text, [](int c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

std::string upper_case(std::string_view text) {
  return each_changed(text, [](int c) { return std::toupper(c); });
}

}  // namespace nnc64
