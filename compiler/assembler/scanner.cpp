#include "compiler/assembler/scanner.h"

#include <cctype>
#include <charconv>

#include "compiler/support/error.h"

namespace nnc64::assembler {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

}  // namespace

void Scanner::expect(std::string_view text) {
  if (!take(text)) throw Error("expected `{}`, found `{}`", text, rest_);
}

bool Scanner::take_index(char index_register) {
  Scanner ahead = *this;
  if (!ahead.take(",")) return false;
  const std::string_view name = ahead.word();
  if (name.size() != 1 || std::tolower(name[0]) != index_register) return false;
  *this = ahead;
  return true;
}

std::string_view Scanner::word() {
  const char first = peek();
  if (!is_letter(first) && first != '@' && first != '.') return {};
  size_t length = 1;
  while (length < rest_.size() && (is_letter(rest_[length]) || is_digit(rest_[length]))) ++length;
  const std::string_view result = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return result;
}

std::optional<int64_t> Scanner::number() {
  const char first = peek();
  if (first == '\'' && rest_.size() >= 3 && rest_[2] == '\'') {
    const auto character = static_cast<uint8_t>(rest_[1]);
    rest_.remove_prefix(3);
    return character;
  }
  if (!is_digit(first) && first != '$' && first != '%') return {};
  const int radix = first == '$' ? 16 : first == '%' ? 2 : 10;
  int64_t value = 0;
  const char* digits = rest_.data() + (radix == 10 ? 0 : 1);
  const auto [end, failure] = std::from_chars(digits, rest_.data() + rest_.size(), value, radix);
  if (failure != std::errc{} || *digits == '-') throw Error("`{}` is not a number", rest_);
  rest_.remove_prefix(end - rest_.data());
  return value;
}

std::string_view Scanner::string() {
  expect("\"");
  const std::string_view text = rest_.substr(0, rest_.find('"'));
  rest_.remove_prefix(text.size());
  expect("\"");
  return text;
}

std::string_view Scanner::comment() {
  if (!at_end()) throw Error("unexpected `{}`", rest_);
  return rest_;
}

}  // namespace nnc64::assembler
