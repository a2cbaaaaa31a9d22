#pragma once

// Estimates what a coarser model loses, from its scores on a few hundred samples.
//
// Counting changed answers would be far too noisy: a loss of one point is two samples in two hundred. So the
// scores become probabilities p and q, at the temperature that makes the original as sure as it is right, and
// every sample near a boundary has its say. Where the original's margins are spread evenly about the
// boundary, the mean of |p - q| / 2 is the share of answers that change, and the mean of (p - q)^2 / (p + q)
// / 2 is the accuracy lost. Both are 1 for a sure answer that turns.

#include <vector>

#include "compiler/real/model.h"

namespace nnc64::coarsen {

enum class Measure : uint8_t {
  accuracy,
  agreement,
  variance,  // of a regression: the squared difference, as a share of the variance of the original's outputs
};

struct Estimate {
  double mean = 0;
  double bound = 0;  // what the loss stays below, 19 times in 20
};

class Judge {
 public:
  // `logits` are the original's, on all samples, and `classes` their labels if the measure is accuracy.
  Judge(Measure measure, const std::vector<real::Values>& logits, std::span<const size_t> classes);

  // Both are the logits of the same samples.
  [[nodiscard]] Estimate loss(const std::vector<real::Values>& before,
                              const std::vector<real::Values>& after) const;
  // By the top classes alone. A regression has none, and loses nothing by this count.
  [[nodiscard]] double counted_loss(const std::vector<real::Values>& before,
                                    const std::vector<real::Values>& after,
                                    std::span<const size_t> classes) const;
  // A steadier figure for comparing changes, which adds up over the layers.
  [[nodiscard]] double damage(const std::vector<real::Values>& before,
                              const std::vector<real::Values>& after) const;

 private:
  Measure measure_;
  double unit_;  // the temperature, or the variance
};

}  // namespace nnc64::coarsen
