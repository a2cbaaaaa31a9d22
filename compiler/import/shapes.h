#pragma once

// The output shapes of each operator: see Definition::shapes.

#include "compiler/import/definition.h"

namespace nnc64::import::shapes {

using Shapes = std::vector<Shape>;

Shapes same(const Site& site);
Shapes rows(const Site& site);
Shapes broadcast(const Site& site);
Shapes broadcast_to(const Site& site);
Shapes select(const Site& site);
Shapes prelu(const Site& site);
Shapes convolution(const Site& site);
Shapes transpose_convolution(const Site& site);
Shapes pool(const Site& site);
Shapes fully_connected(const Site& site);
Shapes batch_matmul(const Site& site);
Shapes svdf(const Site& site);
Shapes lstm(const Site& site);
Shapes reduction(const Site& site);
Shapes arg_extreme(const Site& site);
Shapes view(const Site& site);
Shapes reshape(const Site& site);
Shapes expand_dims(const Site& site);
Shapes shape(const Site& site);
Shapes fill(const Site& site);
Shapes concatenation(const Site& site);
Shapes pack(const Site& site);
Shapes unpack(const Site& site);
Shapes split(const Site& site);
Shapes slice(const Site& site);
Shapes reverse(const Site& site);
Shapes pad(const Site& site);
Shapes mirror_pad(const Site& site);
Shapes transpose(const Site& site);
Shapes tile(const Site& site);
Shapes gather(const Site& site);
Shapes embedding_lookup(const Site& site);
Shapes update_slice(const Site& site);
Shapes resize(const Site& site);
Shapes depth_to_space(const Site& site);
Shapes space_to_depth(const Site& site);

}  // namespace nnc64::import::shapes
