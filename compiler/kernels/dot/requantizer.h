#pragma once

// The code that turns a channel's finished sum into its output.

#include <string>
#include <vector>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/dot/short_multiply.h"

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

// Its code leaves the output in A, or an int32 in math_a, and falls through. It changes Y and the first 24
// bytes of zero page. Profiles time it from a label that ends in "_requantize" to one in "_requantized".
class Requantizer {
 public:
  Requantizer(const Channels& channels, std::string label, bool compact,
              ChannelChoice choice = ChannelChoice::in_x);

  // What the kernel adds to the sum, in place of the model's bias.
  [[nodiscard]] int64_t bias(int channel) const;
  // Whether v needs more than 24 bits.
  [[nodiscard]] bool is_wide() const { return is_wide_; }
  // Whether any v up to 0 gives the low clamp, and many outputs are likely to. A jump to LABEL_low gives it.
  [[nodiscard]] bool often_clamps_low() const { return tests_sign() && has_relu(); }
  // For one output of typical data.
  [[nodiscard]] int cycles() const;

  // Code for all channels, which keeps X. With `also_binary`, a jump to `binary_entry()` may hand over a
  // binary sum instead.
  void emit(Writer& code, ChannelTables& tables, SumForm form, bool also_binary = false) const;
  [[nodiscard]] std::string binary_entry() const { return label_ + "_binary_" + action(); }
  // For ChannelChoice::selected: sets that code up for channel X.
  void emit_selection(Writer& code, ChannelTables& tables) const;

  // Code for one channel, about 70 cycles faster, which changes X.
  [[nodiscard]] bool can_inline() const { return method_ == Method::short_multiply; }
  void emit_inline(Writer& code, ChannelTables& tables, SumForm form, int channel,
                   const std::string& label) const;

  // The subroutine that either calls near a step. Nothing falls into it.
  void emit_side_path(Writer& code, ChannelTables& tables) const;

 private:
  enum class Method {
    short_multiply,  // the low clamp by the sign, then a short multiply, and a full one only near a step
    sign_test,       // the low clamp by the sign, then a full multiply
    full_multiply,   // for sums that overflow in TFLM
    none,            // the int32 sum is the output
  };

  bool choose_zero_origins();
  void choose_origins();
  void emit_entry(Writer& code, const std::string& label, SumForm form, bool also_binary) const;
  void emit_radix_255_to_binary(Writer& code, SumForm form) const;
  void emit_full_multiply(Writer& code, ChannelTables& tables) const;
  void emit_multiplier(Writer& code, ChannelTables& tables) const;
  [[nodiscard]] bool tests_sign() const {
    return method_ == Method::short_multiply || method_ == Method::sign_test;
  }
  [[nodiscard]] bool has_relu() const { return channels_.clamp->low >= channels_.clamp->zero_point; }
  [[nodiscard]] bool shifts_right() const;
  [[nodiscard]] const char* action() const { return method_ == Method::none ? "complete" : "requantize"; }

  const Channels& channels_;
  std::string label_;
  ChannelChoice choice_;
  bool compact_;
  Method method_ = Method::none;
  bool is_wide_ = false;
  std::vector<int64_t> origins_;  // for each channel, the model's biased sum at v = 0
  Factors factors_;
};

}  // namespace nnc64::kernels::dot
