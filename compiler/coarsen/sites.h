#pragma once

// The places where a draft can be made coarser: a layer's weights, and the levels of what it reads.

#include "compiler/coarsen/batch.h"

namespace nnc64::coarsen {

inline constexpr int all_levels = 255;
inline constexpr int largest_int8_weight = 127;

struct Coarseness {
  int levels = all_levels;  // the steps that the layer's input spans
  int largest_weight = largest_int8_weight;
  // Of each weight that is not zero: the error that it must save, as a share of the variance of a sum that
  // falls to one term.
  float price = 0;

  auto operator<=>(const Coarseness&) const = default;
};

// Both are positions of operators.
struct Site {
  int layer;
  // What rounds the layer's input: the layer before, if its output goes nowhere else, or else a QUANTIZE.
  int source;
};

// Adds those QUANTIZE operators, and gives every operator its position as its index.
std::vector<Site> add_sites(graph::Graph& graph);

// Rounds the site's input to `levels` steps, and brings `batch` up to date as far as that input. A layer's
// output is clipped, each channel where that loses least.
// Needs: the site's weights still in floats, and `batch` up to date as far as the source's output.
void coarsen_input(Draft& draft, const Site& site, int levels, Batch& batch);

}  // namespace nnc64::coarsen
