#include "compiler/text/vocabulary.h"

#include <algorithm>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::text {
namespace {

std::string_view first_character(std::string_view text) {
  size_t bytes = 1;
  while (bytes < std::min<size_t>(text.size(), 4) && (text[bytes] & 0xc0) == 0x80) ++bytes;
  return text.substr(0, bytes);
}

Error unspelled(std::string_view rest) {
  const std::string_view character = first_character(rest);
  const auto code = static_cast<uint8_t>(character[0]);
  return Error(
      "the prompt can't be tokenized: no piece of the vocabulary fits at {}\n"
      "  help: reword the prompt without that character",
      code < ' ' ? fmt::format("the control character {}", code)
                 : fmt::format("\"{}\"", printable(character)));
}

std::vector<int> first_cut(const Vocabulary& vocabulary, std::string_view rest) {
  std::vector<int> tokens;
  while (!rest.empty()) {
    const size_t shortest = vocabulary.joins_pairs ? first_character(rest).size() : 1;
    size_t bytes = vocabulary.joins_pairs ? shortest : std::min(rest.size(), longest_piece_bytes);
    while (bytes > shortest && !vocabulary.find(rest.substr(0, bytes))) --bytes;
    std::optional<int> token = vocabulary.find(rest.substr(0, bytes));
    if (!token) token = vocabulary.find(rest.substr(0, 1), true);
    if (!token) throw unspelled(rest);
    tokens.push_back(*token);
    rest.remove_prefix(vocabulary.pieces[*token].text.size());
  }
  return tokens;
}

void join_pairs(const Vocabulary& vocabulary, std::vector<int>& tokens) {
  const std::vector<Piece>& pieces = vocabulary.pieces;
  const auto joined = [&](size_t first) -> std::optional<int> {
    if (first + 1 == tokens.size()) return {};
    const Piece& left = pieces[tokens[first]];
    const Piece& right = pieces[tokens[first + 1]];
    return left.is_byte || right.is_byte ? std::nullopt : vocabulary.find(left.text + right.text);
  };
  std::vector<std::optional<int>> joins;
  for (size_t i = 0; i < tokens.size(); ++i) joins.push_back(joined(i));
  for (;;) {
    const auto best = std::ranges::max_element(joins, {}, [&](std::optional<int> token) {
      return token ? std::optional(pieces[*token].score) : std::nullopt;
    });
    if (best == joins.end() || !*best) return;
    const auto at = best - joins.begin();
    tokens[at] = best->value_or(0);
    tokens.erase(tokens.begin() + at + 1);
    joins.erase(best + 1);
    joins[at] = joined(at);
    if (at > 0) joins[at - 1] = joined(at - 1);
  }
}

}  // namespace

std::optional<int> Vocabulary::find(std::string_view text, bool is_byte) const {
  const auto found = std::ranges::find_if(
      pieces, [&](const Piece& piece) { return piece.is_byte == is_byte && piece.text == text; });
  if (found == pieces.end()) return {};
  return static_cast<int>(found - pieces.begin());
}

int Vocabulary::opening() const { return start.value_or(find("\n").value_or(find(" ").value_or(0))); }

std::vector<int> tokenize(const Vocabulary& vocabulary, std::string_view prompt) {
  if (prompt.empty()) return {vocabulary.opening()};
  if (prompt.size() > longest_prompt_bytes)
    throw Error("the prompt has {} bytes, and may have {}", prompt.size(), longest_prompt_bytes);
  std::vector<int> tokens = first_cut(vocabulary, (vocabulary.adds_space ? " " : "") + std::string(prompt));
  if (vocabulary.joins_pairs) join_pairs(vocabulary, tokens);
  if (vocabulary.start) tokens.insert(tokens.begin(), *vocabulary.start);
  return tokens;
}

std::string text_of(const Vocabulary& vocabulary, std::string_view prompt, const std::vector<int>& tokens) {
  std::string text(prompt);
  for (const int token : tokens) text += vocabulary.pieces[token].text;
  if (prompt.empty() && vocabulary.adds_space && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

}  // namespace nnc64::text
