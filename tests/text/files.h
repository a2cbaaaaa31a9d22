#pragma once

// llama2.c's two kinds of file, made up.

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "compiler/llama/checkpoint.h"
#include "compiler/support/error.h"
#include "tests/support/cases.h"

namespace nnc64::testing {

inline Path stories_folder() { return shared_corpus() / "text/stories260k"; }
inline Bytes bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

inline auto refuses_with(const std::string& words) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words));
}

inline void append_word(Bytes& file, auto value) {
  for (const uint8_t byte : std::bit_cast<std::array<uint8_t, 4>>(value)) file.push_back(byte);
}

// Earlier pieces have better scores.
inline Bytes tokenizer_file(const std::vector<std::string>& pieces) {
  Bytes file;
  append_word(file, 8);
  float score = 0;
  for (const std::string& piece : pieces) {
    append_word(file, score--);
    append_word(file, static_cast<int>(piece.size()));
    file.insert(file.end(), piece.begin(), piece.end());
  }
  return file;
}

// Both versions hold the same random weights.
inline Bytes checkpoint_file(const llama::Sizes& sizes, int version = 0, bool has_own_head = false) {
  const auto& [width, hidden, layers, heads, key_heads, tokens, positions] = sizes;
  Bytes file;
  const auto add = [&](int seed, int count, double mean, double spread) {
    std::mt19937 random(seed);
    for (int i = 0; i < count; ++i)
      append_word(file,
                  static_cast<float>(mean + spread * (static_cast<double>(random() % 2001) / 1000 - 1)));
  };
  const auto add_gains = [&](int seed, int count) { add(seed, count * sizes.width, 1, 0.5); };
  const auto add_matrices = [&](int seed, int rows) {
    add(seed, sizes.layers * rows * sizes.width, 0, 0.35);
  };
  if (version != 0) {
    append_word(file, 0x616b3432);
    append_word(file, version);
  }
  for (const int size :
       {width, hidden, layers, heads, key_heads, version == 0 && has_own_head ? -tokens : tokens, positions})
    append_word(file, size);
  if (version != 0) {
    file.push_back(has_own_head ? 0 : 1);
    file.resize(256);
    add_gains(1, layers);
    add_gains(2, layers);
    add_gains(3, 1);
  }
  add(4, tokens * width, 0, 0.8);
  if (version == 0) add_gains(1, layers);
  add_matrices(5, width);
  add_matrices(6, sizes.key_width());
  add_matrices(7, sizes.key_width());
  add_matrices(8, width);
  if (version == 0) add_gains(2, layers);
  for (const int seed : {9, 10, 11}) add_matrices(seed, hidden);
  if (version == 0) {
    add_gains(3, 1);
    add(12, positions * sizes.head_width(), 0, 1);
  }
  if (has_own_head) add(13, tokens * width, 0, 0.8);
  return file;
}

}  // namespace nnc64::testing
