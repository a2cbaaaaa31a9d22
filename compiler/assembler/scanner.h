#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace nnc64::assembler {

// Takes one line of assembly apart from the left, skipping blanks.
class Scanner {
 public:
  explicit Scanner(std::string_view line = {}) : rest_(line) {}

  // The next character; ';' at the end of the line, as at a comment.
  char peek() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t' || rest_[0] == '\r'))
      rest_.remove_prefix(1);
    return rest_.empty() ? ';' : rest_[0];
  }
  bool at_end() { return peek() == ';'; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  bool take(std::string_view text) {
    if (peek() != text[0] || !rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  void expect(std::string_view text);
  // `,x` or `,y`.
  bool take_index(char index_register);

  // A name, `@name` or `.name`. Empty if none is next.
  std::string_view word();
  std::optional<int64_t> number();
  std::string_view string();
  // What must be the rest of the line, from its semicolon on.
  std::string_view comment();

 private:
  std::string_view rest_;
};

}  // namespace nnc64::assembler
