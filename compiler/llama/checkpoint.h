#pragma once

// Reads the float checkpoints of llama2.c: its legacy format, and version 1.

#include "compiler/llama/matrix.h"
#include "compiler/support/files.h"

namespace nnc64::llama {

struct Sizes {
  int width = 0;  // of the residual stream
  int hidden = 0;
  int layers = 0;
  int heads = 0;
  int key_heads = 0;  // each serves heads / key_heads of the heads
  int tokens = 0;
  int positions = 0;  // that it was trained on

  [[nodiscard]] int head_width() const { return width / heads; }
  [[nodiscard]] int key_width() const { return key_heads * head_width(); }
  // The weights of all matrices but the embedding.
  [[nodiscard]] int64_t macs() const;
};

struct Layer {
  Matrix attention_in;  // the rows of the queries, the keys and the values
  Matrix attention_out;
  Matrix hidden_in;  // the rows of the gates, and of what they let through
  Matrix hidden_out;
};

// Every matrix that follows a norm holds its gains, so that the norm only makes a vector's length 1. The
// queries hold attention's 1 / sqrt(head_width).
struct Checkpoint {
  Sizes sizes;
  Matrix embedding;
  std::vector<Layer> layers;
  Matrix head;
};

// Whether the file is meant as one. It may still be damaged.
bool is_checkpoint(const Path& path, ByteView file);

// Errors leave out the file's name.
Checkpoint read_checkpoint(ByteView file);

}  // namespace nnc64::llama
