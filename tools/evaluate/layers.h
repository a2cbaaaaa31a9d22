#pragma once

// Pairs the layers of two models, and measures how far apart each pair's outputs are.

#include <optional>
#include <string>
#include <vector>

#include "tools/evaluate/subject.h"

namespace nnc64::evaluate {

struct LayerDifference {
  std::optional<int> operator_index;  // in the first model's file; none for an input
  std::string label;
  // The root mean square of the differences, as a share of the other model's spread.
  double difference = 0;
  bool parts = false;  // whether that is more than rounding explains
};

class LayerComparison {
 public:
  // Both must outlive it.
  LayerComparison(const Subject& model, const Subject& other);

  // Takes in the sample that both have just run.
  void add();
  [[nodiscard]] std::vector<LayerDifference> differences() const;

 private:
  // Running means, and sums of squares and products about them, of one channel in both models.
  struct Moments {
    double count = 0;
    double our_mean = 0;
    double their_mean = 0;
    double our_squares = 0;
    double their_squares = 0;
    double products = 0;
    double squared_errors = 0;

    void add(double ours, double theirs);
    // What is left of their squares after the best rising line through our values.
    [[nodiscard]] double unexplained() const;
  };

  struct Pair {
    LayerDifference layer;
    int ours = 0;
    int theirs = 0;
    bool has_same_steps = false;
    std::vector<Moments> channels;
    std::optional<graph::Opcode> opcode;
    bool may_clip = false;
  };

  void add_pair(LayerDifference layer, int ours, int theirs);

  const Subject& model_;
  const Subject& other_;
  std::vector<Pair> pairs_;
};

}  // namespace nnc64::evaluate
