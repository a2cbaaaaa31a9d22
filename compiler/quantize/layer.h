#pragma once

// FULLY_CONNECTED, CONV_2D and DEPTHWISE_CONV_2D as one thing: a row of weights for each output channel.

#include "compiler/quantize/editing.h"

namespace nnc64::quantize {

bool is_layer(const Operator& op);

// Its input has `groups * depth` columns along the last axis. A row meets those of one group, once a tap.
struct Layer {
  // Needs: a bias of its own, as normalize() leaves it.
  Layer(const Graph& graph, const Operator& op);

  [[nodiscard]] int columns() const { return groups * depth; }
  [[nodiscard]] int row_length() const { return taps * depth; }
  [[nodiscard]] int channels_per_group() const { return channels / groups; }
  [[nodiscard]] int column(int channel, int term) const {
    return channel / channels_per_group() * depth + term % depth;
  }
  // Where a weight lies in its tensor.
  [[nodiscard]] size_t index(size_t channel, size_t term) const {
    return is_depthwise ? term * channels + channel : channel * row_length() + term;
  }

  int weights;  // tensors
  int bias;
  int channels;
  int taps;
  int depth;
  int groups;
  bool is_depthwise;
};

bool owns_weights(const Graph& graph, const Operator& op);

// Multiplies each channel's sum by its gain. Weights that are int8 already stay so, and need gains above 0.
void scale_outputs(Graph& graph, const Operator& op, const Values& gains);

}  // namespace nnc64::quantize
