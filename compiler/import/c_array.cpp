// Models for microcontrollers are often kept only as the C array that `xxd -i` made of them.

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <string>

#include "compiler/import/limits.h"
#include "compiler/import/reader.h"

namespace nnc64::import {
namespace {

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-'; }

// Takes a word or one other character off `text`, passing over spaces and comments.
std::string_view next_token(std::string_view& text) {
  const auto skip_past = [&](std::string_view end) {
    text.remove_prefix(std::min(text.find(end, 2), text.size() - end.size()) + end.size());
  };
  while (!text.empty()) {
    if (text.starts_with("//")) {
      skip_past("\n");
    } else if (text.starts_with("/*")) {
      skip_past("*/");
    } else if (std::isspace(static_cast<unsigned char>(text[0])) != 0) {
      text.remove_prefix(1);
    } else {
      break;
    }
  }
  const size_t word = std::ranges::find_if_not(text, is_in_word) - text.begin();
  const std::string_view token = text.substr(0, std::max<size_t>(word, 1));
  text.remove_prefix(token.size());
  return token;
}

std::optional<uint8_t> as_byte(std::string_view token) {
  if (token.ends_with('u') || token.ends_with('U')) token.remove_suffix(1);
  const bool is_hex = token.starts_with("0x") || token.starts_with("0X");
  if (is_hex) token.remove_prefix(2);
  int value = 0;
  const char* const end = token.data() + token.size();
  const auto result = std::from_chars(token.data(), end, value,
                                      is_hex                   ? 16
                                      : token.starts_with('0') ? 8
                                                               : 10);
  if (result.ec != std::errc() || result.ptr != end || value < INT8_MIN || value > UINT8_MAX) return {};
  return static_cast<uint8_t>(value);
}

}  // namespace

Bytes read_c_array(ByteView text) {
  // PowerShell redirects into UTF-16, which is ASCII once its zeros are gone.
  std::string ascii(text.begin(), text.end());
  std::erase(ascii, '\0');

  // The model is the first list of bytes that starts like one, however it is declared.
  const auto is_past_preamble = [&](std::string_view rest) {
    return std::ssize(ascii) - std::ssize(rest) > limit::preamble.most;
  };
  Bytes list;
  for (std::string_view rest = ascii;;) {
    std::string_view token = next_token(rest);
    if (const auto byte = as_byte(token)) {
      list.push_back(*byte);
      token = next_token(rest);
      if (token == "," && (is_flatbuffer(list) || !is_past_preamble(rest))) continue;
    }
    if (is_flatbuffer(list) && !token.empty() && token != "}") {
      throw damaged("line {} of its C array holds something other than bytes and commas",
                    1 + std::count(ascii.begin(), ascii.end() - std::ssize(rest), '\n'));
    }
    if (is_flatbuffer(list)) return list;
    if (token.empty() || is_past_preamble(rest)) return {};
    list.clear();
  }
}

}  // namespace nnc64::import
