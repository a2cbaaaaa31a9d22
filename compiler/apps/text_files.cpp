#include "compiler/apps/text_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/support/text.h"
#include "compiler/text/sampler.h"

namespace nnc64::apps {
namespace {

constexpr size_t typed_prompt_bytes = 100;

// Lines stay short for cc65.
template <typename Numbers>
void write_array(Text& source, std::string_view declaration, const Numbers& numbers) {
  source("{} = {{\n{}U}};", declaration, fmt::join(numbers, "U,\n"));
}

void write_roles(Text& header, const text::Roles& roles) {
  const graph::Edge& token = roles.inputs[roles.token];
  header("#define TOKENS {}U", roles.tokens());
  header("#define TOKEN_INPUT nnc64_input{}", roles.token);
  if (roles.position) header("#define POSITION_INPUT nnc64_input{}", *roles.position);
  header("#define IS_ONE_HOT {:d}", roles.is_one_hot());
  if (roles.is_one_hot())
    header("#define COLD ({}L)\n#define HOT ({}L)", token.quantize(0), token.quantize(1));
  header("#define LOGIT_BYTES {}", size_of(roles.logits.type));
  header("#define LEVEL_SHIFT {}", text::level_shift(roles.logits));
}

void write_ranks(Text& source, const std::vector<text::Piece>& pieces) {
  std::vector<float> scores;
  scores.reserve(pieces.size());
  for (const text::Piece& piece : pieces) scores.push_back(-piece.score);
  std::ranges::sort(scores);
  std::vector<ptrdiff_t> ranks;
  ranks.reserve(pieces.size());
  for (const text::Piece& piece : pieces)
    ranks.push_back(std::ranges::lower_bound(scores, -piece.score) - scores.begin());
  write_array(source, "const uint16_t piece_ranks[]", ranks);
}

void write_vocabulary(Text& header, Text& source, Text& assembly, const text::Vocabulary& vocabulary) {
  constexpr int no_token = 0xffff, byte_piece = 0x80;
  Bytes table;
  size_t longest = 1;
  for (const text::Piece& piece : vocabulary.pieces) {
    table.push_back(piece.text.size() | (piece.is_byte ? byte_piece : 0));
    table.insert(table.end(), piece.text.begin(), piece.text.end());
    longest = std::max(longest, piece.text.size());
  }
  assembly("text_tokens = {}", vocabulary.pieces.size());
  assembly(".segment \"RODATA\"\n{}", byte_table("piece_table", table));
  assembly(".segment \"BSS\"\npiece_buffer: .res {}", 1 + longest);
  header("#define LONGEST_PIECE {}", longest);
  header("#define JOINS_PAIRS {:d}", vocabulary.joins_pairs);
  header("#define ADDS_SPACE {:d}", vocabulary.adds_space);
  header("#define START_TOKEN {}U", vocabulary.start.value_or(no_token));
  header("#define END_TOKEN {}U", vocabulary.end.value_or(no_token));
  header("#define OPENING_TOKEN {}U", vocabulary.opening());
  if (vocabulary.joins_pairs) write_ranks(source, vocabulary.pieces);
}

void write_prompt(Text& header, Text& source, const std::string& prompt) {
  header("#define PROMPT_BYTES {}", std::max(prompt.size(), typed_prompt_bytes));
  header("#define GIVEN_PROMPT_BYTES {}", prompt.size());
  Bytes bytes{' '};
  bytes.insert(bytes.end(), prompt.begin(), prompt.end());
  write_array(source, "uint8_t prompt_text[1 + PROMPT_BYTES]", bytes);
}

// The cursor keys step through the tenths up to 2, and the temperature that was asked for.
void write_temperatures(Text& header, Text& source, const graph::Edge& logits, double first) {
  std::set<double> temperatures{first};
  for (int tenths = 0; tenths <= 20; ++tenths) temperatures.insert(tenths / 10.0);
  std::vector<long> hundredths;
  std::vector<uint16_t> falloffs;
  for (const double temperature : temperatures) {
    hundredths.push_back(std::lround(100 * temperature));
    falloffs.push_back(text::falloff(logits, temperature));
  }
  header("#define TEMPERATURES {}", temperatures.size());
  header("#define FIRST_TEMPERATURE {}", std::distance(temperatures.begin(), temperatures.find(first)));
  write_array(source, "const uint16_t temperatures[]", hundredths);
  write_array(source, "const uint16_t falloffs[]", falloffs);
}

}  // namespace

void add_text_settings(Application& application, const graph::Graph& graph, const TextRequest& request) {
  const text::Roles roles(graph);
  const text::Settings& settings = request.settings;
  Text header, source, assembly;
  source("#include \"writer.h\"\n");
  write_roles(header, roles);
  write_vocabulary(header, source, assembly, request.vocabulary);
  write_prompt(header, source, settings.prompt);
  header("#define SEED {}UL", settings.seed);
  if (request.is_unattended) {
    header("#define FALLOFF {}U", text::falloff(roles.logits, settings.temperature));
  } else {
    header("#define MOST_TOKENS {}U", settings.tokens);
    write_temperatures(header, source, roles.logits, settings.temperature);
  }
  assembly("level_sign_bit = {}", roles.logits.type == graph::Type::int8 ? 0x80 : 0);
  application.c_files.push_back({"text_settings.h", header.str()});
  application.c_files.push_back({"text_settings.c", source.str()});
  application.assembly.push_back({"text_tables.s", assembly.str()});
  application.exports.push_back({"piece_buffer", "piece_buffer"});
}

}  // namespace nnc64::apps
