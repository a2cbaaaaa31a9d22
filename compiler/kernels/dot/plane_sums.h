#pragma once

// The ways a depthwise kernel sums a window. They read one channel's plane of unsigned bytes at LABEL_plane,
// X bytes in.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/dot/requantizer.h"

namespace nnc64::kernels::dot {

struct PlaneWindow {
  std::string label;
  std::vector<int> taps;                     // their offsets in the plane
  std::vector<std::vector<int8_t>> weights;  // for each channel
  int values = 256;                          // the plane's bytes are below this
  bool crosses_pages = false;                // X wraps on its way through the plane
  bool knows_largest = false;                // depthwise_largest can hold the plane's largest byte
  bool may_stop_at_low_clamp = false;        // by a jump to LABEL_low

  [[nodiscard]] int tap_count() const { return static_cast<int>(taps.size()); }
  [[nodiscard]] bool has_weight(int weight) const;

  // The table LABEL_weights holds each channel's in turn, with `flip` XORed in, and depthwise_weights points
  // at those that come next.
  void emit_weights(Writer& code, int flip = 0) const;
  void emit_first_weights(Writer& code) const;
  static void emit_next_weights(Writer& code, int count);

  // For the instructions that read the plane, which have the labels LABEL_`read`0 and so on. The subroutine
  // LABEL_next_page moves them 256 bytes on, and the rewind moves them back.
  void emit_next_page(Writer& code, std::initializer_list<std::string_view> reads) const;
  void emit_rewind(Writer& code, std::initializer_list<std::string_view> reads) const;
};

class PlaneSum {
 public:
  explicit PlaneSum(PlaneWindow window) : window_(std::move(window)) {}
  virtual ~PlaneSum() = default;

  [[nodiscard]] virtual int workspace_bytes() const { return 0; }
  [[nodiscard]] virtual bool needs_largest() const { return false; }
  // The three bytes that make the channel's sum come out with `constant` added.
  [[nodiscard]] virtual int64_t start(int channel, int64_t constant) const = 0;

  virtual void emit_layer_start(Writer& code) const { window_.emit_first_weights(code); }
  // Comes with the channel in X, which it may change.
  virtual void emit_channel_start(Writer& code, ChannelTables& tables) const = 0;
  // For a channel that needs no sums.
  virtual void emit_channel_skip(Writer& code) const {
    PlaneWindow::emit_next_weights(code, window_.tap_count());
  }
  // Keeps X. The bytes of `start` are the operands of its LABEL_start0 to LABEL_start2.
  virtual SumForm emit_sum(Writer& code) const = 0;
  // Nothing falls into them. If the window crosses pages, LABEL_next_page is among them, and keeps X.
  virtual void emit_subroutines_and_tables(Writer& code) const = 0;

 protected:
  PlaneWindow window_;
};

// These give nothing for a window that they do not suit.

// Has the 6502 write Horner's rule for each channel's weights: fast, once that has paid off. Takes any
// window.
std::unique_ptr<PlaneSum> horner_plane_sum(PlaneWindow window);

// Takes each product as a difference of quarter squares, and skips the inputs that are 0.
std::unique_ptr<PlaneSum> squares_plane_sum(PlaneWindow window);
// The same with the squares and the code in the workspace.
std::unique_ptr<PlaneSum> stamped_squares_plane_sum(PlaneWindow window);

// For small weights and inputs: a table for each weight, of products that take one byte.
std::unique_ptr<PlaneSum> byte_tables_plane_sum(PlaneWindow window);

// A table of products for each tap, which the 6502 builds for each channel, or fetches from the REU.
std::unique_ptr<PlaneSum> built_tap_tables_plane_sum(PlaneWindow window);
std::unique_ptr<PlaneSum> fetched_tap_tables_plane_sum(PlaneWindow window);
inline constexpr int tap_products_bytes = 2 << 16;

}  // namespace nnc64::kernels::dot
