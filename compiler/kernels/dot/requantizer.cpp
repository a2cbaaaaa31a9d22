#include "compiler/kernels/dot/requantizer.h"

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/staircase.h"

namespace nnc64::kernels::dot {
namespace {

// The largest v that both forms of a 24-bit sum hold.
constexpr int64_t largest_narrow = int64_t{255} * 32767;
// Sharing the lowest fraction limit saves a table, at this many more full multiplies in 256.
constexpr int affordable_limit_spread = 3;

bool is_narrow(const Channel& channel, int64_t bias) {
  return channel.least + bias >= -largest_narrow && channel.most + bias <= largest_narrow;
}

}  // namespace

Radix255 to_radix_255(int64_t value) {
  const int64_t low = (value % 255 + 255) % 255;
  return {low, (value - low) / 255};
}

int64_t radix_255_bytes(int64_t value) {
  const auto [low, high] = to_radix_255(value);
  return low + 256 * high;
}

Requantizer::Requantizer(const Channels& channels, std::string label, bool compact, ChannelChoice choice)
    : channels_(channels), label_(std::move(label)), choice_(choice), compact_(compact) {
  for (const Channel& channel : channels.all) {
    origins_.push_back(channel.bias);
    factors_.fractions.push_back(static_cast<uint32_t>(channel.multiplier.mantissa) << 2U);
    factors_.shifts.push_back(normalising_shift(channel.multiplier));
  }
  if (channels.clamp) {
    method_ = Method::full_multiply;
  } else {
    choose_zero_origins();
  }
  const bool all_rise = std::ranges::all_of(channels.all, rises);
  if (channels.clamp && channels.clamp->low < channels.clamp->high && all_rise) {
    if (!compact || !choose_zero_origins()) choose_origins();
  }
  for (int index = 0; index < channels.count(); ++index)
    is_wide_ |= !is_narrow(channels.all[index], bias(index));
}

// The model's own sums need no table of origins, and with a ReLU their sign still tells the low clamp.
bool Requantizer::choose_zero_origins() {
  const auto fits = [](const Channel& channel) { return is_narrow(channel, channel.bias); };
  if (!std::ranges::all_of(channels_.all, fits)) return false;
  std::ranges::fill(origins_, 0);
  if (channels_.clamp && has_relu()) method_ = Method::sign_test;
  return true;
}

// Moves each channel's origin to the edge of its low clamp, unless a staircase is too long for 24 bits.
void Requantizer::choose_origins() {
  std::vector<int64_t> origins;
  std::vector<int64_t> steps;
  bool all_proved = !compact_;
  for (int index = 0; index < channels_.count(); ++index) {
    const Channel& channel = channels_.all[index];
    if (index == 0 || channel.multiplier != channels_.all[index - 1].multiplier) {
      steps = find_steps(channel.multiplier, *channels_.clamp);
    }
    const auto proof = prove_short_multiply(channel.multiplier, steps);
    all_proved &= proof.has_value();
    ShortMultiply chosen = proof.value_or(ShortMultiply{.origin = steps.front() - 1});
    const int64_t least = channel.least + channel.bias;
    const int64_t most = channel.most + channel.bias;
    const auto is_too_long = [&] { return std::min(most, steps.back()) - chosen.origin > largest_narrow; };
    if (most < steps.front()) {
      chosen.origin = most + 256;  // v is negative in either form
    } else if (is_too_long() || most - chosen.origin > INT32_MAX / 2) {
      // A later origin only makes the short multiply fall short, so it may still find the high clamp.
      chosen = {.origin = std::max(chosen.origin, least - 1), .fraction_limit = 0};
      if (is_too_long()) return;
    }
    if (std::max(most - chosen.origin, chosen.origin - least) > INT32_MAX / 2) return;
    origins.push_back(chosen.origin);
    factors_.fraction_limits.push_back(chosen.fraction_limit);
  }
  origins_ = origins;
  method_ = all_proved ? Method::short_multiply : Method::sign_test;
  const auto [lowest, highest] = std::ranges::minmax(factors_.fraction_limits);
  if (highest - lowest <= affordable_limit_spread) std::ranges::fill(factors_.fraction_limits, lowest);
}

int64_t Requantizer::bias(int channel) const { return channels_.all[channel].bias - origins_[channel]; }

int Requantizer::cycles() const {
  constexpr int low_clamp = 12;
  constexpr int short_multiply = 145;
  const int full_multiply = compact_ ? 780 : 950;
  if (!tests_sign()) return method_ == Method::none ? 60 : full_multiply;
  int unclamped = full_multiply;
  if (method_ == Method::short_multiply) {
    const int64_t limit =
        std::reduce(factors_.fraction_limits.begin(), factors_.fraction_limits.end()) / channels_.count();
    const int choice = choice_ == ChannelChoice::in_x && !all_equal(factors_.fractions) ? 44 : 0;
    const int64_t shifting =
        std::transform_reduce(factors_.shifts.begin(), factors_.shifts.end(), int64_t{0}, std::plus(),
                              [](int64_t shift) { return shift < 0 ? -17 * shift : 14 * shift; });
    unclamped = short_multiply + choice + static_cast<int>(shifting / channels_.count()) +
                static_cast<int>(full_multiply * (256 - limit) / 256);
  }
  return has_relu() ? (low_clamp + unclamped) / 2 : unclamped;
}

bool Requantizer::shifts_right() const { return std::ranges::min(factors_.shifts) < 0; }

// Settles the low clamp, and leaves any other sum in binary.
void Requantizer::emit_entry(Writer& code, const std::string& label, SumForm form, bool also_binary) const {
  code("{}_{}:", label, action());
  if (tests_sign()) {
    code("bpl {0}_above_low / {0}_low: lda #{1} / jmp {0}_requantized", label,
         byte_of(channels_.clamp->low, 0));
  }
  if (also_binary) {
    if (!tests_sign()) code("jmp {}_above_low", label);
    code("{}:", binary_entry());
    if (tests_sign()) code("bmi {}_low", label);
    code("jmp {}_in_binary", label);
  }
  code("{}_above_low:", label);
  if (form != SumForm::binary) emit_radix_255_to_binary(code, form);
  if (also_binary) code("{}_in_binary:", label);
}

// v = low + 256 * high - high. The top byte ends in A.
void Requantizer::emit_radix_255_to_binary(Writer& code, SumForm form) const {
  const bool is_wide = form == SumForm::wide_radix_255;
  if (is_wide && tests_sign()) {
    code("bne {0}_high ; past 24 bits, which is past the last step / lda sum_high / bmi {0}_high", label_);
  } else {
    code("sta {}", is_wide ? "math_a+3" : "sum_high");
  }
  code(
      "sec / lda sum_low / sbc sum_middle / sta math_a / "
      "lda sum_middle / sbc sum_high / sta math_a+1 / lda sum_high");
  if (tests_sign()) return code("sbc #0");
  if (is_wide) code("sbc math_a+3 / sta math_a+2 / lda math_a+3");
  code("bpl :+ / sbc #$ff / jmp :++ / : sbc #0 / :");
}

void Requantizer::emit(Writer& code, ChannelTables& tables, SumForm form, bool also_binary) const {
  emit_entry(code, label_, form, also_binary);
  if (method_ == Method::short_multiply) {
    ShortMultiplyCode{label_, factors_, *channels_.clamp, choice_}.emit(
        code, tables, fmt::format("jsr {0}_full_multiply / jmp {0}_requantized", label_));
  } else {
    if (tests_sign() || !is_wide_) code("sta math_a+2");
    if (!tests_sign()) code("{}sta math_a+3", is_wide_ ? "" : "ora #$7f / bmi :+ / lda #0 / : ");
    emit_full_multiply(code, tables);
  }
  if (method_ != Method::none) code("{}_requantized:", label_);
}

void Requantizer::emit_selection(Writer& code, ChannelTables& tables) const {
  code("stx {}_channel+1", label_);
  if (method_ != Method::short_multiply) return;
  ShortMultiplyCode{label_, factors_, *channels_.clamp, choice_}.emit_selection(code, tables);
}

void Requantizer::emit_inline(Writer& code, ChannelTables& tables, SumForm form, int channel,
                              const std::string& label) const {
  const bool lacks_third_byte = shifts_right() && factors_.shifts[channel] >= 0;
  emit_entry(code, label, form, false);
  ShortMultiplyCode{label, factors_.only(channel), *channels_.clamp}.emit(
      code, tables,
      fmt::format("{}ldx #{} / jsr {}_full_multiply / jmp {}_requantized",
                  lacks_third_byte ? "lda #0 / sta math_a+2 / " : "", channel, label_, label));
  code("{}_requantized:", label);
}

// Rebuilds the model's own sum from v, and does what TFLM does.
void Requantizer::emit_full_multiply(Writer& code, ChannelTables& tables) const {
  const bool has_third_byte = method_ != Method::short_multiply || shifts_right();
  const int stored_bytes = !tests_sign() ? 4 : has_third_byte ? 3 : 2;
  if (method_ != Method::none) code("stx saved_x");
  if (choice_ == ChannelChoice::selected) code("{}_channel: ldx #0", label_);
  const bool has_origins = std::ranges::count(origins_, 0) < channels_.count();
  if (has_origins) code("clc");
  for (int byte = has_origins ? 0 : stored_bytes; byte < 4; ++byte) {
    code("lda {}", tables.operand("origins", origins_, byte));
    if (has_origins) code("adc {}", byte < stored_bytes ? fmt::format("math_a+{}", byte) : "#0");
    code("sta math_a+{}", byte);
  }
  if (method_ == Method::none) return;
  const Clamp clamp = *channels_.clamp;
  code("lda #{} / sta clamp_low / lda #{} / sta clamp_high", clamp.low + 128, clamp.high + 128);
  emit_multiplier(code, tables);
  code("ldy #{} / jsr requantize_to_byte", clamp.zero_point + 128);
}

// The fraction goes to math_b and the shift to A. Unless the short multiply has a table of shifts anyway,
// they ride in the two bits that the fractions have to spare, if they can.
void Requantizer::emit_multiplier(Writer& code, ChannelTables& tables) const {
  const auto [lowest, highest] = std::ranges::minmax(factors_.shifts);
  const bool packs = method_ != Method::short_multiply && lowest < highest && highest - lowest < 4;
  std::vector<int64_t> fractions = factors_.fractions;
  for (size_t index = 0; packs && index < fractions.size(); ++index)
    fractions[index] += factors_.shifts[index] - lowest;
  for (int byte = 3; byte >= 0; --byte)
    code("lda {} / sta math_b+{}", tables.operand("fractions", fractions, byte), byte);
  if (packs) return code("and #3 / clc / adc #{}", byte_of(lowest, 0));
  code("lda {}", tables.operand("shifts", factors_.shifts));
}

void Requantizer::emit_side_path(Writer& code, ChannelTables& tables) const {
  if (method_ == Method::short_multiply) {
    code("{}_full_multiply:", label_);
    emit_full_multiply(code, tables);
    code("rts");
  } else if (tests_sign() && is_wide_) {
    code("{0}_high: lda #{1} / jmp {0}_requantized", label_, byte_of(channels_.clamp->high, 0));
  }
}

}  // namespace nnc64::kernels::dot
