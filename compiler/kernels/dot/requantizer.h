#pragma once

// The code that turns a channel's finished sum into its output.

#include <string>
#include <vector>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/channels.h"

namespace nnc64::kernels::dot {

// A number as low + 255 * high, which is how a chain of adds that counts its carries leaves it.
struct Radix255 {
  int64_t low = 0;  // 0 to 254
  int64_t high = 0;
};
Radix255 to_radix_255(int64_t value);

// How a kernel hands over v = sum + Requantizer::bias(channel). The flags are those of A.
enum class SumForm {
  binary,          // math_a, math_a+1, A
  radix_255,       // sum_low + 255 * (sum_middle, A)
  wide_radix_255,  // sum_low + 255 * (sum_middle, sum_high, A)
};

// Its code changes A, Y and the first 24 bytes of zero page, and keeps X.
class Requantizer {
 public:
  enum class Method {
    short_multiply,  // the low clamp by the sign, then a short multiply, and a full one only near a step
    sign_test,       // the low clamp by the sign, then a full multiply
    full_multiply,   // for sums that overflow in TFLM
    none,            // the int32 sum is the output
  };

  Requantizer(const Channels& channels, std::string label, bool compact);

  // What the kernel adds to the sum, in place of the model's bias.
  [[nodiscard]] int64_t bias(int channel) const;
  // Whether v needs more than 24 bits.
  [[nodiscard]] bool is_wide() const { return is_wide_; }
  // For one output of typical data.
  [[nodiscard]] int cycles() const;

  // X is the channel. Leaves the output in A, or an int32 in math_a, and falls through. With `also_binary`,
  // a jump to the label `binary_entry()` may hand over a binary sum instead.
  void emit(Text& code, ChannelTables& tables, SumForm form, bool also_binary = false) const;
  [[nodiscard]] std::string binary_entry() const { return label_ + "_binary_" + action(); }

  // For kernels that stay on one channel: `emit_selection` sets the code of `emit_selected` up for channel
  // X, and that code then takes a binary sum with any X.
  void emit_selection(Text& code, ChannelTables& tables) const;
  void emit_selected(Text& code, ChannelTables& tables) const;

  // The rarely taken paths of either. Nothing falls into them.
  void emit_side_paths(Text& code, ChannelTables& tables, bool selected) const;

 private:
  // Profiles time the code from a label that ends in "_requantize" to one that ends in "_requantized".
  [[nodiscard]] const char* action() const { return method_ == Method::none ? "complete" : "requantize"; }
  void choose_origins(bool compact);
  void emit_radix_255_to_binary(Text& code, SumForm form) const;
  void emit_from_binary(Text& code, ChannelTables& tables, bool selected) const;
  void emit_multiplier_choice(Text& code, ChannelTables& tables) const;
  void emit_normalisation(Text& code, ChannelTables& tables, bool selected) const;
  void emit_short_multiply(Text& code, ChannelTables& tables, bool selected) const;
  void emit_full_multiply(Text& code, ChannelTables& tables, bool selected) const;
  [[nodiscard]] bool tests_sign() const {
    return method_ == Method::short_multiply || method_ == Method::sign_test;
  }

  const Channels& channels_;
  std::string label_;
  Method method_ = Method::none;
  bool is_wide_ = false;
  // For each channel. The origin is the model's biased sum at v = 0.
  std::vector<int64_t> origins_;
  std::vector<int64_t> fractions_;  // the mantissa after its leading one, as 32 bits
  std::vector<int64_t> shifts_;
  std::vector<int64_t> fraction_limits_;
};

}  // namespace nnc64::kernels::dot
