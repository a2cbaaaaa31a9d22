#pragma once

// Writing text with a model, as runtime6502/text/writer.c does on the C64. See docs/text.md.

#include "compiler/graph/edges.h"
#include "compiler/text/vocabulary.h"

namespace nnc64::text {

// The edges of a model from a token to logits.
struct Roles {
  // Throws if the model is of another kind.
  explicit Roles(const graph::Graph& graph);

  [[nodiscard]] int tokens() const { return logits.elements(); }
  [[nodiscard]] bool is_one_hot() const { return inputs[token].elements() > 1; }

  std::vector<graph::Edge> inputs;
  size_t token = 0;
  std::optional<size_t> position;
  graph::Edge logits;
};

inline constexpr int most_written_tokens = 65'535;
inline constexpr double highest_temperature = 9;

struct Settings {
  std::string prompt;
  int tokens = 256;  // the most to write after the prompt
  double temperature = 0.8;
  uint32_t seed = 1;  // below 2^31
};

struct Story {
  std::vector<int> prompt;
  std::vector<int> drawn;  // the last may be one that ends the text
};

// The vocabulary must have a piece for each logit.
Story write(const graph::Graph& graph, const Vocabulary& vocabulary, const Settings& settings);

}  // namespace nnc64::text
