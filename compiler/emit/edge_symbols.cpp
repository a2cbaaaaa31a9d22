#include "compiler/emit/edge_symbols.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

std::string words_of(const std::string& name) {
  std::string words;
  for (const char c : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      words += c;
    } else if (!words.empty() && words.back() != '_') {
      words += '_';
    }
  }
  if (words.ends_with('_')) words.pop_back();
  return words;
}

void add_scale(std::vector<ScaleSymbol>& symbols, const std::string& prefix, const graph::Edge& edge) {
  constexpr int mantissa_bits = 24;
  const float scale = edge.scale == 0 ? 1 : edge.scale;
  int exponent = 0;
  const auto mantissa = static_cast<int32_t>(std::ldexp(std::frexp(scale, &exponent), mantissa_bits));
  symbols.insert(symbols.end(), {{prefix + "ZERO_POINT", edge.zero_point},
                                 {prefix + "SCALE", scale},
                                 {prefix + "SCALE_MANTISSA", mantissa},
                                 {prefix + "SCALE_EXPONENT", exponent - mantissa_bits}});
}

}  // namespace

std::vector<std::string> edge_aliases(const std::string& model_name, const std::string& side,
                                      const std::vector<graph::Edge>& edges) {
  constexpr size_t longest_identifier = 64;
  const size_t room = longest_identifier - model_name.size() - sizeof("_output__99_SCALE_MANTISSA");
  std::vector<std::string> aliases;
  for (const graph::Edge& edge : edges) {
    const std::string words = words_of(words_of(edge.name).substr(0, room));
    std::string alias = fmt::format("{}_{}", side, words.empty() ? std::to_string(aliases.size()) : words);
    while (std::ranges::count(aliases, alias) > 0) alias += fmt::format("_{}", aliases.size());
    aliases.push_back(alias);
  }
  return aliases;
}

std::vector<ScaleSymbol> scale_symbols(const graph::Edge& edge) {
  std::vector<ScaleSymbol> symbols;
  if (edge.gains.empty()) add_scale(symbols, "", edge);
  for (int index = 0; index < std::ssize(edge.gains); ++index)
    add_scale(symbols, fmt::format("ELEMENT{}_", index), edge.element(index));
  return symbols;
}

}  // namespace nnc64::emit
