#pragma once

// The ways a depthwise kernel sums a window. They read one channel's plane of unsigned bytes at LABEL_plane,
// X bytes in, and that channel's weights through the pointer depthwise_weights.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

// A window in a plane.
struct PlaneWindow {
  std::string label;
  std::vector<int> taps;  // their offsets
  double padding_share = 0;
};

struct PlaneCycles {
  double per_channel = 0;
  double per_output = 0;
  double per_page = 0;
};

class PlaneSum {
 public:
  virtual ~PlaneSum() = default;

  [[nodiscard]] virtual int workspace_bytes() const = 0;
  [[nodiscard]] virtual PlaneCycles cycles() const = 0;
  // What the result holds besides the dot product.
  [[nodiscard]] virtual int64_t excess(std::span<const int8_t> weights) const = 0;

  virtual void emit_layer_start(Writer& code) const = 0;
  // May change X.
  virtual void emit_channel_start(Writer& code) const = 0;
  // Adds A and the dot product into math_a, A and horner_high, low byte first, and leaves the carry clear.
  virtual void emit_sum(Writer& code) const = 0;
  // The subroutine that moves the reads 256 bytes on, for when X has wrapped.
  [[nodiscard]] virtual std::string next_page() const = 0;
  // Nothing falls into them.
  virtual void emit_subroutines_and_tables(Writer& code) const = 0;
};

// Has the 6502 write Horner's rule for each channel's weights: fast, once that has paid off.
std::unique_ptr<PlaneSum> horner_plane_sum(const Channels& channels, PlaneWindow window);

// Takes each product as a difference of quarter squares, and skips the inputs that are 0. No weight may be
// -128.
std::unique_ptr<PlaneSum> squares_plane_sum(const Channels& channels, PlaneWindow window, bool crosses_pages);

}  // namespace nnc64::kernels::dot
