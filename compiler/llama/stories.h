#pragma once

// Lets a checkpoint write in floats, and records what its tensors hold meanwhile.

#include "compiler/llama/checkpoint.h"

namespace nnc64::llama {

struct LayerRecord {
  Matrix attention_in;  // before RoPE
  Matrix top_scores;    // of each head
  Matrix mixed;         // the values that attention picked
  Matrix attention_out;
  Matrix after_attention;  // the residual stream
  Matrix hidden_in;
  Matrix hidden;
  Matrix hidden_out;
  Matrix after_hidden;
};

struct Step {
  int token = 0;
  int position = 0;
  int first_choice = 0;  // for the next token
  float top_logit = 0;
};

// Each matrix has a row for each step.
struct Record {
  std::vector<Step> steps;
  std::vector<LayerRecord> layers;
  Matrix head_in;
  Values best_odds;  // the highest probability that each token had
};

// RMSNorm without its gains.
Values normalized(Row vector);

// The radians by which RoPE turns a head's pair of elements at each position.
double frequency(const Sizes& sizes, int pair);

// Samples `count` stories at temperature 1. Attention sees the last `window` positions.
Record write_stories(const Checkpoint& model, int window, int count, int length, uint32_t seed);

}  // namespace nnc64::llama
