#pragma once

#include "compiler/coarsen/batch.h"
#include "compiler/coarsen/matrix.h"

namespace nnc64::coarsen {

// What errors e in a layer's sums cost the layers after it, as the G of e' G e. It follows from how often the
// activation lets two channels through together, and from the weights that read them. Errors that those
// weights cancel are free.
Matrix importance_of(const graph::Graph& graph, const Batch& batch, int layer);

}  // namespace nnc64::coarsen
