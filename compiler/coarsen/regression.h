#pragma once

// Fits a layer's weights again: from the inputs that it really gets, after the coarse layers before it, to
// the sums that it had in the original.

#include "compiler/coarsen/rounding.h"
#include "compiler/coarsen/sites.h"
#include "compiler/quantize/layer.h"

namespace nnc64::coarsen {

// A draft, and its tensors on the samples that are fitted to.
struct Stage {
  Draft draft;
  Batch batch;
};

class Regression {
 public:
  // Needs: the layer's weights still in floats, and both batches up to date as far as its input.
  Regression(const Stage& original, const Stage& current, const Site& site);

  // Gives the layer new weights and biases. They stay in floats unless `coarseness` limits them.
  void apply(graph::Graph& graph, const Coarseness& coarseness) const;

 private:
  // Some of the terms of one group's channels. Long rows are cut into parts, to bound the time.
  struct Part {
    int first_term;
    Values means;         // of the inputs
    Matrix covariance;    // of the inputs
    Matrix correlations;  // of each channel's wanted sum with them
  };

  void add_part(Matrix inputs, Matrix sums, const Matrix& prior, int group, int first_term);
  [[nodiscard]] Values real_weights() const;
  [[nodiscard]] std::vector<RoundedRow> rounded_rows(int group, const Coarseness& coarseness) const;
  [[nodiscard]] graph::Tensor rounded_weights(const graph::Tensor& like, const Coarseness& coarseness) const;

  quantize::Layer layer_;
  std::vector<std::vector<Part>> groups_;
  // Of each channel's wanted sum.
  Values means_;
  Values variances_;
  Matrix importance_;
  float largest_input_ = 0;
};

// Gives a site its coarseness, in a stage that is up to date as far as the layer's input.
void make_coarse(Stage& stage, const Stage& original, const Site& site, const Coarseness& coarseness);

}  // namespace nnc64::coarsen
