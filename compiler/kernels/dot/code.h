#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "compiler/support/text.h"

namespace nnc64::kernels::dot {

// Assembly being written. " / " separates instructions, so that a short idiom stays on one line.
class Code {
 public:
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) {
    add(fmt::format(format, std::forward<Args>(args)...));
  }

  void table(std::string_view label, ByteView bytes) { text_.append(byte_table(label, bytes)); }
  [[nodiscard]] const std::string& str() const { return text_.str(); }

 private:
  void add(std::string_view instructions) {
    constexpr std::string_view separator = " / ";
    for (size_t end = 0; (end = instructions.find(separator)) != std::string_view::npos;) {
      text_("{}", instructions.substr(0, end));
      instructions.remove_prefix(end + separator.size());
    }
    text_("{}", instructions);
  }

  Text text_;
};

}  // namespace nnc64::kernels::dot
