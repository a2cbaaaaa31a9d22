#pragma once

// How a graph's first output names a class.

#include "compiler/real/model.h"

namespace nnc64::quantize {

class Scores {
 public:
  explicit Scores(const graph::Graph& graph);

  // Whether the graph ends as only a classifier does. One that ends in plain sums may be a classifier too.
  [[nodiscard]] bool surely_classifies() const { return surely_classifies_; }
  // Whether the output holds the logarithms of probabilities.
  [[nodiscard]] bool is_logarithmic() const { return is_logarithmic_; }
  // The tensor that holds the scores before any softmax, sigmoid or choice of the best.
  [[nodiscard]] int logits() const { return logits_; }

  // Of the first output's values.
  [[nodiscard]] size_t top_class(const real::Values& output) const;

 private:
  int logits_;
  bool surely_classifies_ = false;
  bool is_logarithmic_ = false;
  bool is_index_ = false;
  float threshold_ = 0;  // from which a lone score means the second class
};

}  // namespace nnc64::quantize
