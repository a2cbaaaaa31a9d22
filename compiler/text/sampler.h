#pragma once

// Draws a token from logits, in the integers that runtime6502/text uses.

#include "compiler/graph/edges.h"

namespace nnc64::text {

// Logits are drawn as levels: bytes of which 0 means "too unlikely to tell". An 8-bit logit is its own level.
// A 16-bit one is 255 less its distance from the top, shifted right by this much.
int level_shift(const graph::Edge& logits);

// The weight of a level, over that of the next higher one, in 65536ths. 0 picks the top level's first token.
uint16_t falloff(const graph::Edge& logits, double temperature);

class Sampler {
 public:
  Sampler(graph::Edge logits, double temperature, uint32_t seed);

  int draw(ByteView logits);

 private:
  [[nodiscard]] std::vector<int> levels_of(ByteView logits) const;

  graph::Edge logits_;
  std::vector<uint32_t> weights_;  // by the distance from the top level
  uint32_t random_;
};

}  // namespace nnc64::text
