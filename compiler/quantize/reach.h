#pragma once

// Follows a tensor's channels to the layers that read them. If nothing else looks at them, each channel can
// be stretched, and the layers' weights shrunk to match, at no cost in cycles.

#include <optional>
#include <vector>

#include "compiler/quantize/layer.h"

namespace nnc64::quantize {

// A channel's number for each element of a tensor, or for each column of a layer.
using Channels = std::vector<int>;

// Channels along one axis.
Channels channels_along(const graph::Shape& shape, int axis);

struct Reach {
  struct End {
    int position;  // of the layer
    Channels columns;
  };
  std::vector<End> ends;
  bool is_padded = false;    // with zeros, which an offset would miss
  bool is_compared = false;  // by a maximum, which a negative gain would turn
};

// Nothing if a path from `tensor` mixes channels, or ends at anything but a layer's input.
std::optional<Reach> reach_of(const Graph& graph, int tensor, const Channels& channels);

// Makes the layers treat x as they treated x * gain + offset. Both have a value for each channel.
void absorb(Graph& graph, const Reach& reach, const Values& gains, const Values& offsets);

}  // namespace nnc64::quantize
