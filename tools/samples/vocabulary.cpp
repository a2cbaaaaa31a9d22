#include "tools/samples/vocabulary.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

using text::Piece;

// It starts with the length of its longest piece, which no text can look like.
bool is_tokenizer_file(ByteView file) { return file.size() >= 4 && file[2] == 0 && file[3] == 0; }

std::vector<Piece> scored_pieces(ByteView file) {
  std::vector<Piece> pieces;
  for (ByteView rest = file.subspan(4); !rest.empty();) {
    const auto word = [&](size_t index) {
      return static_cast<uint32_t>(load_integer(graph::Type::int32, rest, index));
    };
    if (rest.size() < 8 || word(1) > rest.size() - 8 || std::isnan(std::bit_cast<float>(word(0))) ||
        pieces.size() > 4 * text::most_tokens) {
      throw Error(
          "this is no tokenizer file of llama2.c, or one that is damaged at piece {}\n"
          "  help: give the file that its tokenizer.py writes, such as tok512.bin, and not the checkpoint",
          pieces.size());
    }
    const ByteView spelling = rest.subspan(8, word(1));
    pieces.push_back({.text = {spelling.begin(), spelling.end()}, .score = std::bit_cast<float>(word(0))});
    rest = rest.subspan(8 + spelling.size());
  }
  return pieces;
}

// An array of pieces, or an object that gives each piece its token.
std::vector<Piece> json_pieces(const nlohmann::json& json) {
  std::vector<Piece> pieces(json.size());
  std::vector<bool> is_given(json.size());
  size_t count = 0;
  for (const auto& [key, value] : json.items()) {
    const bool is_usable = json.is_array() ? value.is_string() : value.is_number_unsigned();
    const size_t token = json.is_object() && is_usable ? value.get<size_t>() : count++;
    if (!is_usable || token >= pieces.size() || is_given[token]) {
      throw Error(
          "the entry \"{}\" is not a piece with a token of its own\n"
          "  help: write an array of strings, or an object that numbers the pieces from 0",
          printable(key));
    }
    is_given[token] = true;
    pieces[token].text = json.is_array() ? value.get<std::string>() : key;
  }
  return pieces;
}

// Empty lines at the end are no pieces, and nor are blank ones beyond the last that is wanted.
std::vector<Piece> line_pieces(const std::string& contents, size_t wanted) {
  std::vector<std::string> lines;
  std::istringstream stream(contents);
  for (std::string line; std::getline(stream, line);) {
    if (lines.size() > 4 * text::most_tokens) throw Error("it has more than {} pieces", text::most_tokens);
    lines.push_back(line);
  }
  while (!lines.empty() && (lines.size() > wanted ? trimmed(lines.back()) : lines.back()).empty())
    lines.pop_back();
  const auto is_quoted = [](const std::string& line) {
    return trimmed(line).size() > 1 && trimmed(line).starts_with('"') && trimmed(line).ends_with('"');
  };
  const bool are_quoted = 2 * std::ranges::count_if(lines, is_quoted) > std::ssize(lines);
  if (are_quoted) std::erase_if(lines, [](const std::string& line) { return trimmed(line).empty(); });
  const auto is_padded = [](const std::string& line) {
    return line.size() > 1 && (line.ends_with(' ') || line.ends_with('\t'));
  };
  if (!are_quoted && 2 * std::ranges::count_if(lines, is_padded) > std::ssize(lines))
    throw Error(
        "most of its lines end in spaces\n  help: remove those or, if they belong to the pieces, put each "
        "piece in quotes");
  std::vector<Piece> pieces;
  for (const std::string& line : lines) {
    if (line.empty()) {
      throw Error("line {} is empty\n  help: write a space as \" \" and a line break as \"\\n\"",
                  pieces.size() + 1);
    }
    const nlohmann::json json = is_quoted(line) ? nlohmann::json::parse(line, nullptr, false) : nullptr;
    if (are_quoted && !json.is_string()) {
      throw Error(
          "{} is no string in quotes, as the other pieces are\n  help: write it as JSON would, in UTF-8",
          printable(line));
    }
    pieces.push_back({json.is_string() ? json.get<std::string>() : line == "\\n" ? "\n" : line});
  }
  return pieces;
}

std::vector<Piece> listed_pieces(ByteView file, size_t wanted) {
  constexpr size_t start_bytes = 200;
  static const std::regex json_start(R"(^\s*((```|//).*\s+)*[\[{]\s*(//.*\s+)*".+[,:])");
  const std::string contents = plain_text(file);
  try {
    if (const nlohmann::json json = nlohmann::json::parse(contents); json.is_structured())
      return json_pieces(json);
  } catch (const nlohmann::json::exception& error) {
    // A bracket alone proves nothing, since a list may start with a piece such as [PAD].
    if (std::regex_search(contents.substr(0, start_bytes), json_start)) {
      const std::string_view reason = error.what();  // after the name of its class
      throw Error("its JSON is damaged: {}\n  help: write plain JSON, without remarks or a comma at the end",
                  printable(reason.substr(reason.find(' ') + 1), 200));
    }
  }
  return line_pieces(contents, wanted);
}

// SentencePiece's spellings of a space, of a byte, and of the tokens that are no text.
void interpret(text::Vocabulary& vocabulary, int token) {
  constexpr std::string_view space = "\u2581";
  Piece& piece = vocabulary.pieces[token];
  std::string& spelling = piece.text;
  if (spelling.size() > text::longest_piece_bytes) {
    throw Error("piece {} has {} bytes, and may have {}", token, spelling.size(), text::longest_piece_bytes);
  }
  for (size_t at = 0; (at = spelling.find(space)) != std::string::npos;)
    spelling.replace(at, space.size(), " ");
  uint8_t byte = 0;
  if (spelling.size() == 6 && spelling.starts_with("<0x") && spelling.ends_with('>') &&
      std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr == &spelling[5]) {
    spelling.assign(1, static_cast<char>(byte));
    piece.is_byte = true;
  } else if (spelling == "<s>" || spelling == "\n<s>\n") {
    vocabulary.start = token;
    spelling.clear();
  } else if (spelling == "</s>" || spelling == "\n</s>\n") {
    vocabulary.end = token;
    spelling.clear();
  } else if (spelling == "<unk>" || spelling == "<pad>") {
    spelling.clear();
  }
}

}  // namespace

text::Vocabulary read_vocabulary(ByteView file, int logits) {
  text::Vocabulary vocabulary{.joins_pairs = is_tokenizer_file(file)};
  vocabulary.pieces = vocabulary.joins_pairs ? scored_pieces(file) : listed_pieces(file, logits);
  if (std::ssize(vocabulary.pieces) != logits) {
    throw Error(
        "the vocabulary has {} pieces, but the model gives {} logits\n"
        "  help: give the vocabulary that the model was trained with{}",
        vocabulary.pieces.size(), logits, vocabulary.joins_pairs ? "" : ", one piece a line");
  }
  for (int token = 0; token < logits; ++token) interpret(vocabulary, token);
  vocabulary.adds_space = vocabulary.start && std::ranges::any_of(vocabulary.pieces, [](const Piece& piece) {
                            return piece.text.size() > 1 && piece.text.starts_with(' ');
                          });
  return vocabulary;
}

}  // namespace nnc64::samples
