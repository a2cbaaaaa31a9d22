#pragma once

#include "compiler/real/model.h"

namespace nnc64::coarsen {

// If the samples are pictures, appends copies that are moved by a pixel, until there are `most` in all. The
// original says what to answer to them, so they need no labels, and weights fitted to them generalize better.
void add_variations(std::vector<real::Sample>& samples, const std::vector<graph::Edge>& edges, size_t most);

}  // namespace nnc64::coarsen
