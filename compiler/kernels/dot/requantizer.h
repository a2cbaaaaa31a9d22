#pragma once

// The code that turns a channel's finished sum into its output.

#include <memory>
#include <string>
#include <vector>

#include "compiler/kernels/dot/converter.h"
#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels::dot {

// A number as low + 255 * high, which is how a chain of adds that counts its carries leaves it.
struct Radix255 {
  int64_t low = 0;  // 0 to 254
  int64_t high = 0;
};
Radix255 to_radix_255(int64_t value);
// The low part as byte 0, and the high part in the bytes above it.
int64_t radix_255_bytes(int64_t value);

// How a kernel hands over v = sum + Requantizer::bias(channel). The flags are those of A.
enum class SumForm {
  binary,          // math_a, math_a+1, A
  radix_255,       // sum_low + 255 * (sum_middle, A)
  wide_radix_255,  // sum_low + 255 * (sum_middle, sum_high, A)
};

// Whether the group's way of requantizing can take its channels, and differs from the ways before it.
bool suits_requantizing(const Group& group);

// Its code leaves the output in A, or an int32 in math_a, and falls through. It changes Y and the first 24
// bytes of zero page. Profiles time it from a label that ends in "_requantize" to one in "_requantized".
class Requantizer {
 public:
  // With `may_divide`, the kernel must heed `unit`.
  explicit Requantizer(const Group& group, ChannelChoice choice = ChannelChoice::in_x,
                       bool may_divide = false);

  // What the kernel adds to the sum, in place of the model's bias.
  [[nodiscard]] int64_t bias(int channel) const { return converter_->biases[channel]; }
  // What it divides the weights by first.
  [[nodiscard]] int unit(int channel) const {
    return converter_->units.empty() ? 1 : converter_->units[channel];
  }
  // Whether v needs more than 24 bits.
  [[nodiscard]] bool is_wide() const { return reach_ > largest_narrow; }
  // How far from 0 it can lie.
  [[nodiscard]] int64_t reach() const { return reach_; }
  // Whether any v up to 0 gives the low clamp, and many outputs are likely to. A jump to LABEL_low gives it.
  [[nodiscard]] bool often_clamps_low() const {
    return converter_->tests_sign() && is_relu(*channels_.clamp);
  }

  // Whether v is the int32 output already.
  [[nodiscard]] bool changes_nothing() const;

  // Must run before the first output, and after any transfer of the kernel's own. Changes A.
  void emit_start(Writer& code) const { converter_->emit_start(code); }

  // Code for all channels, which keeps X.
  void emit(Writer& code, ChannelTables& tables, SumForm form);
  // For ChannelChoice::selected: sets that code up for channel X, and changes A.
  void emit_selection(Writer& code) const { code("jsr {}_select", label_); }

  // Faster code for one channel, which changes X.
  [[nodiscard]] bool can_inline() const { return converter_->can_inline(); }
  void emit_inline(Writer& code, ChannelTables& tables, SumForm form, int channel,
                   const std::string& label) const;

  // The subroutines of all that code, so it comes last. Nothing falls into them.
  void emit_side_path(Writer& code, ChannelTables& tables);

 private:
  Site site_in(Writer& code, ChannelTables& tables);
  void emit_at(Site site, SumForm form) const;
  void emit_radix_255_to_binary(Writer& code, SumForm form) const;

  const Channels& channels_;
  std::string label_;
  ChannelChoice choice_;
  std::unique_ptr<Converter> converter_;
  int64_t reach_ = 0;
  std::vector<std::string> selection_;
};

}  // namespace nnc64::kernels::dot
