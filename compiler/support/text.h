#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "compiler/support/bytes.h"

namespace nnc64 {

// Generated source, built a line at a time.
class Text {
 public:
  // Adds one or more formatted lines.
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void append(std::string_view lines) { text_ += lines; }
  [[nodiscard]] const std::string& str() const { return text_; }

 private:
  std::string text_;
};

// `label:` followed by `bytes` as assembly data.
std::string byte_table(std::string_view label, ByteView bytes);

// A user's text, such as a tensor's name, reduced to characters that are harmless on a terminal and in a
// C or assembly comment.
std::string harmless(std::string_view text);

// For messages: the start of a user's text, with a space for each control character.
std::string printable(std::string_view text, size_t longest = 80);

// These change only ASCII letters.
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

}  // namespace nnc64
