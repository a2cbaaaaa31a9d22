#pragma once

// Between text and tokens. runtime6502/text/tokenizer.c does the same on the C64.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nnc64::text {

inline constexpr size_t most_tokens = 32'767;
inline constexpr size_t longest_piece_bytes = 127;
inline constexpr size_t longest_prompt_bytes = 1000;

struct Piece {
  std::string text;      // UTF-8; empty for a token that writes nothing
  bool is_byte = false;  // stands in for one byte of a character that no piece spells
  float score = 0;
};

struct Vocabulary {
  std::vector<Piece> pieces;
  // Whether a prompt's characters are joined pair by pair, the best score first. Otherwise each token is the
  // longest piece that matches.
  bool joins_pairs = false;
  bool adds_space = false;  // before a prompt, as SentencePiece does
  std::optional<int> start;
  std::optional<int> end;

  [[nodiscard]] std::optional<int> find(std::string_view text, bool is_byte = false) const;
  // What the model reads first if there is no prompt.
  [[nodiscard]] int opening() const;
  [[nodiscard]] bool ends_text(int token) const { return token == start || token == end; }
};

// What the model reads before it writes: never nothing. Throws if no piece spells some character.
std::vector<int> tokenize(const Vocabulary& vocabulary, std::string_view prompt);

// The prompt, and the tokens that follow it.
std::string text_of(const Vocabulary& vocabulary, std::string_view prompt, const std::vector<int>& tokens);

}  // namespace nnc64::text
