#pragma once

// The kernels for a Dot or a Depthwise. X tells channels apart, so each takes a group of at most 256.

#include <optional>
#include <string>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/kernel.h"

namespace nnc64::kernels::dot {

// How a Requantizer trades bytes for cycles.
enum class Requantizing {
  lean,           // a routine that all layers share, and 4 bytes a channel
  fast,           // a short multiply and about 10 bytes a channel, or tables where those are as small
  tables,         // about 600 bytes a channel
  likely_tables,  // about 250 bytes a channel for the likely outputs, and the short multiply for the rest
  fetched,        // tables in the REU
};

struct Group {
  static constexpr int most_channels = 256;

  int first_channel = 0;
  Channels channels;
  std::string label;
  Options options;
  bool is_lean = false;  // it does without large tables and buffers
  Requantizing requantizing = Requantizing::fast;
};

// How an int32 output comes to be stored.
enum class StoredSum {
  binary,     // in math_a
  radix_255,  // sum_low + 255 * (sum_middle, A)
};

struct DotGroup : Group {
  const fixed::Dot& dot;
  // Set by `without_constant_channels`: where each channel's output goes, and the places and outputs of the
  // rest.
  std::vector<int64_t> places;
  std::vector<int64_t> constant_places;
  std::vector<int64_t> constants;

  // For the kernels that run through the channels with X and leave their stores to an Outputs. Pruned and
  // overregularized networks have layers in which most channels are constant.
  [[nodiscard]] DotGroup without_constant_channels() const;
  [[nodiscard]] bool keeps_largest() const { return !dot.pool.empty() && !dot.pools_by_mean; }
  // Where the group's first output lies, as an assembly expression.
  [[nodiscard]] std::string output_address() const;
  // Otherwise `emit_sum_store` writes straight to `output_address`.
  [[nodiscard]] bool stores_through_pointer() const;
  // The address of the pointer that outputs are stored through.
  [[nodiscard]] std::string output_pointer() const {
    return label + (channels.clamp ? "_store+1" : "_output");
  }
  // LABEL_inputs: the Dot's table for its inputs, as bytes that count from `lowest`.
  void emit_input_table(Writer& code, int lowest) const;
  // Stores channel X's int32 output, and keeps X.
  void emit_sum_store(Writer& code, StoredSum form = StoredSum::binary) const;
};

// One byte a weight; sorts each window's inputs and writes the code that adds them. Takes any group.
Kernel input_buckets_kernel(const DotGroup& group);
// The same for as many inputs at a time as that much workspace holds, or with 0 pages for only 16.
std::optional<Kernel> small_input_buckets_kernel(const DotGroup& group, int workspace_pages);
// The same with 4 or 2 bits a weight, if the group has at most 16 or 4 different weights.
std::optional<Kernel> packed_input_buckets_kernel(const DotGroup& group);

enum class DigitSet {
  natural,   // 0 to 15: fewer adds, for inputs after a ReLU
  balanced,  // -7 to 8: fewer steps
};
// One byte a weight, and 8 KB that all layers share; input buckets whose code is ready.
std::optional<Kernel> input_templates_kernel(const DotGroup& group, DigitSet digits);

enum class Zeros { multiplied, skipped };
// One byte a weight and about 50 a tap; multiplies by a table, for short windows.
std::optional<Kernel> product_slots_kernel(const DotGroup& group, Zeros zeros);

// Two bytes a weight, or one if lean, and a copy of the input; writes the code for each channel and runs
// it at every position.
std::optional<Kernel> weight_buckets_kernel(const DotGroup& group);

// One byte for each digit of a weight that is not zero, and a copy of the window.
std::optional<Kernel> tap_lists_kernel(const DotGroup& group);

// About 11 bytes a weight: straight code for each channel, in which zero weights cost nothing.
std::optional<Kernel> unrolled_kernel(const DotGroup& group);
// The same, with about 100 bytes more for each channel's own requantization.
std::optional<Kernel> inlined_kernel(const DotGroup& group);
// The same for inputs of a few bits, in 2 or 3 bytes for each signed bit of a weight.
std::optional<Kernel> small_inputs_kernel(const DotGroup& group);

// 256 bytes a channel, for a window of one input.
std::optional<Kernel> lookup_kernel(const DotGroup& group);

// One byte of the REU for a weight, for a dense layer of small weights; sorts the inputs once, and fetches
// each channel's weights in turn.
std::optional<Kernel> fetched_weights_kernel(const DotGroup& group);

// 512 bytes of the REU for a weight; fetches each input's products for all channels. After a ReLU it takes
// far fewer if inputs above `largest_single`, a power of two, are fetched in two parts.
inline constexpr int all_rows = 256;
std::optional<Kernel> product_rows_kernel(const DotGroup& whole, int largest_single);

}  // namespace nnc64::kernels::dot
