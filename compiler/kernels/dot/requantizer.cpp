#include "compiler/kernels/dot/requantizer.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/kernels/dot/staircase.h"

namespace nnc64::kernels::dot {
namespace {

// The largest v that both forms of a 24-bit sum hold.
constexpr int64_t largest_narrow = int64_t{255} * 32767;
// Sharing the lowest fraction limit saves a table, at this many more full multiplies in 256.
constexpr int affordable_limit_spread = 3;

bool all_equal(const std::vector<int64_t>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

}  // namespace

Radix255 to_radix_255(int64_t value) {
  const int64_t low = (value % 255 + 255) % 255;
  return {low, (value - low) / 255};
}

Requantizer::Requantizer(const Channels& channels, std::string label, bool compact)
    : channels_(channels), label_(std::move(label)) {
  for (const Channel& channel : channels.all) {
    origins_.push_back(channel.bias);
    fractions_.push_back(static_cast<uint32_t>(channel.multiplier.mantissa) << 2U);
    shifts_.push_back(normalising_shift(channel.multiplier));
  }
  if (channels.clamp) method_ = Method::full_multiply;
  if (channels.clamp && channels.clamp->low < channels.clamp->high &&
      std::ranges::all_of(channels.all, rises)) {
    choose_origins(compact);
  }
  for (int index = 0; index < channels.count(); ++index) {
    const Channel& channel = channels.all[index];
    is_wide_ |= channel.least + bias(index) < -largest_narrow || channel.most + bias(index) > largest_narrow;
  }
}

// Moves each channel's origin to the edge of its low clamp, unless a staircase is too long for 24 bits.
void Requantizer::choose_origins(bool compact) {
  std::vector<int64_t> origins;
  std::vector<int64_t> steps;
  bool all_proved = !compact;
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
    fraction_limits_.push_back(chosen.fraction_limit);
  }
  origins_ = origins;
  method_ = all_proved ? Method::short_multiply : Method::sign_test;
  const auto [lowest, highest] = std::ranges::minmax(fraction_limits_);
  if (highest - lowest <= affordable_limit_spread) std::ranges::fill(fraction_limits_, lowest);
}

int64_t Requantizer::bias(int channel) const { return channels_.all[channel].bias - origins_[channel]; }

int Requantizer::cycles() const {
  constexpr int low_clamp = 12;
  constexpr int short_multiply = 200;
  constexpr int full_multiply = 650;
  if (!tests_sign()) return method_ == Method::none ? 90 : full_multiply;
  int unclamped = full_multiply;
  if (method_ == Method::short_multiply) {
    const int64_t limit = std::reduce(fraction_limits_.begin(), fraction_limits_.end()) / channels_.count();
    unclamped = short_multiply + static_cast<int>(full_multiply * (256 - limit) / 256);
  }
  const bool is_relu = channels_.clamp->low >= channels_.clamp->zero_point;
  return is_relu ? (low_clamp + unclamped) / 2 : unclamped;
}

void Requantizer::emit(Text& code, ChannelTables& tables, SumForm form, bool also_binary) const {
  code("{}_{}:", label_, action());
  if (tests_sign())
    code("bpl {0}_above_low\n{0}_low:\nlda #{1}\njmp {0}_requantized", label_,
         byte_of(channels_.clamp->low, 0));
  if (also_binary) {
    if (!tests_sign()) code("jmp {}_above_low", label_);
    code("{}:", binary_entry());
    if (tests_sign()) code("bmi {}_low", label_);
    code("jmp {}_from_binary", label_);
  }
  code("{}_above_low:", label_);
  if (form != SumForm::binary) emit_radix_255_to_binary(code, form);
  code("{}_from_binary:", label_);
  emit_from_binary(code, tables, false);
}

void Requantizer::emit_selected(Text& code, ChannelTables& tables) const {
  code("{}_requantize:", label_);
  if (tests_sign()) {
    code("bpl {0}_above_low\nlda #{1}\njmp {0}_requantized\n{0}_above_low:", label_,
         byte_of(channels_.clamp->low, 0));
  }
  emit_from_binary(code, tables, true);
}

// v = low + 256 * high - high. The top byte ends in A.
void Requantizer::emit_radix_255_to_binary(Text& code, SumForm form) const {
  if (form == SumForm::wide_radix_255 && tests_sign()) {
    code("bne {0}_high ; past 24 bits, which is past the last step\nlda sum_high\nbmi {0}_high", label_);
  } else {
    code("sta {}", form == SumForm::wide_radix_255 ? "math_a+3" : "sum_high");
  }
  code(
      "sec\nlda sum_low\nsbc sum_middle\nsta math_a\nlda sum_middle\nsbc sum_high\nsta math_a+1\nlda "
      "sum_high");
  if (tests_sign()) {
    code("sbc #0");
  } else if (form == SumForm::wide_radix_255) {
    code("sbc math_a+3\nsta math_a+2\nlda math_a+3\nbpl :+\nsbc #$ff\njmp :++\n: sbc #0\n:");
  } else {
    code("bpl :+\nsbc #$ff\njmp :++\n: sbc #0\n:");
  }
}

void Requantizer::emit_from_binary(Text& code, ChannelTables& tables, bool selected) const {
  if (method_ == Method::short_multiply) {
    emit_short_multiply(code, tables, selected);
  } else if (tests_sign()) {
    code("sta math_a+2");
    emit_full_multiply(code, tables, selected);
  } else {
    if (!is_wide_) code("sta math_a+2\nora #$7f\nbmi :+\nlda #0\n:");
    code("sta math_a+3");
    emit_full_multiply(code, tables, selected);
  }
  code("{}_{}d:", label_, action());
}

void Requantizer::emit_selection(Text& code, ChannelTables& tables) const {
  code("stx {}_channel+1", label_);
  if (method_ != Method::short_multiply) return;
  if (!all_equal(fractions_)) emit_multiplier_choice(code, tables);
  if (!all_equal(shifts_)) code("lda {}\nsta {}_shift+1", tables.operand("shifts", shifts_), label_);
  if (!all_equal(fraction_limits_))
    code("lda {}\nsta {}_limit+1", tables.operand("limits", fraction_limits_), label_);
}

// Each table read of the multiply has a byte of the multiplier as the low byte of its address.
void Requantizer::emit_multiplier_choice(Text& code, ChannelTables& tables) const {
  code("lda {}", tables.operand("fractions", fractions_, 3));
  code("sta {0}_sum0+1\nsta {0}_sum2+1\nsta {0}_sum3+1\neor #$ff", label_);
  code("sta {0}_difference0+1\nsta {0}_difference2+1\nsta {0}_difference3+1", label_);
  code("lda {1}\nsta {0}_sum1+1\neor #$ff\nsta {0}_difference1+1", label_,
       tables.operand("fractions", fractions_, 2));
}

// From v in math_a, math_a+1 and A, to its 16-bit form in A and scaled_high.
void Requantizer::emit_normalisation(Text& code, ChannelTables& tables, bool selected) const {
  const auto [lowest, highest] = std::ranges::minmax(shifts_);
  constexpr std::string_view shift_right = "lsr scaled_top\nror scaled_high\nror a";
  if (lowest >= 0) {
    code("bne {}_high", label_);
  } else {
    code("sta math_a+2\nsta scaled_top");
  }
  code("lda math_a+1\nsta scaled_high\nlda math_a");
  if (lowest == highest) {
    for (int64_t bit = 0; bit < lowest; ++bit) code("asl a\nrol scaled_high\nbcs {}_high", label_);
    for (int64_t bit = 0; bit > lowest; --bit) code("{}", shift_right);
  } else {
    code("{}_shift:\nldy {}", label_, selected ? "#0" : tables.operand("shifts", shifts_));
    code("beq {}_scaled", label_);
    if (lowest < 0 && highest > 0) code("bmi {}_right", label_);
    if (highest > 0) code(": asl a\nrol scaled_high\nbcs {}_high\ndey\nbne :-", label_);
    if (lowest < 0 && highest > 0) code("beq {}_scaled", label_);
    if (lowest < 0) code("{0}_right:\n{1}\niny\nbne {0}_right", label_, shift_right);
    code("{}_scaled:", label_);
  }
  if (lowest < 0) code("ldy scaled_top\nbne {}_high", label_);
}

// With the scaled v = (v1, v0) and the multiplier 1 + (m1, m0) / 65536, the result is
// v + v1 * m1 + high(v1 * m0) + high(v0 * m1) + 1. Each product is a difference of two quarter squares.
void Requantizer::emit_short_multiply(Text& code, ChannelTables& tables, bool selected) const {
  const auto product = [&](int number, std::string_view half, int fraction_byte) {
    const int factor = byte_of(fractions_.front(), fraction_byte);
    code("{0}_sum{1}:\nlda square_sum_{2}+{3},y", label_, number, half, factor);
    code("{0}_difference{1}:\nsbc square_difference_{2}+{3},y", label_, number, half, 255 - factor);
  };
  emit_normalisation(code, tables, selected);
  code("sta scaled_low\ntay");
  if (!selected && !all_equal(fractions_)) emit_multiplier_choice(code, tables);
  code("sec");
  product(0, "high", 3);
  code("sta partial\nldy scaled_high");
  product(1, "high", 2);
  code("sta partial+1");
  product(2, "low", 3);
  code("sta partial+2");
  product(3, "high", 3);
  code("tay\nlda partial\nadc partial+1\nbcc :+\niny\nclc\n: adc partial+2\nbcc :+\niny\nclc");
  code(": adc scaled_low\nsta partial\ntya\nadc scaled_high\nbcc {}_below_256", label_);
  const Clamp clamp = *channels_.clamp;
  code("{0}_high:\nlda #{1}\njmp {0}_requantized", label_, byte_of(clamp.high, 0));
  code("{0}_near_step:\njmp {0}_full_multiply\n{0}_below_256:", label_);
  if (clamp.high - clamp.low < 255) code("cmp #{}\nbcs {}_high", clamp.high - clamp.low, label_);
  if (selected || all_equal(fraction_limits_)) {
    code("ldy partial\n{}_limit:\ncpy #{}", label_, fraction_limits_.front());
  } else {
    code("tay\nlda partial\ncmp {}\ntya", tables.operand("limits", fraction_limits_));
  }
  code("bcs {}_near_step\nadc #{}", label_, byte_of(clamp.low, 0));
}

// Rebuilds the model's own sum from v, and does what TFLM does.
void Requantizer::emit_full_multiply(Text& code, ChannelTables& tables, bool selected) const {
  const bool has_third_byte = method_ != Method::short_multiply || std::ranges::min(shifts_) < 0;
  const int stored_bytes = !tests_sign() ? 4 : has_third_byte ? 3 : 2;
  if (method_ != Method::none) code("stx saved_x");
  if (selected) code("{}_channel:\nldx #0", label_);
  code("clc");
  for (int byte = 0; byte < 4; ++byte) {
    code("lda {}", tables.operand("origins", origins_, byte));
    code("adc {}\nsta math_a+{}", byte < stored_bytes ? fmt::format("math_a+{}", byte) : "#0", byte);
  }
  if (method_ == Method::none) return;
  for (int byte = 0; byte < 4; ++byte)
    code("lda {}\nsta math_b+{}", tables.operand("fractions", fractions_, byte), byte);
  const Clamp clamp = *channels_.clamp;
  code("lda #{}\nsta clamp_low\nlda #{}\nsta clamp_high", clamp.low + 128, clamp.high + 128);
  code("lda {}\nldy #{}\njsr requantize_to_byte", tables.operand("shifts", shifts_), clamp.zero_point + 128);
}

void Requantizer::emit_side_paths(Text& code, ChannelTables& tables, bool selected) const {
  if (method_ == Method::short_multiply) {
    code("{}_full_multiply:", label_);
    emit_full_multiply(code, tables, selected);
    code("jmp {}_requantized", label_);
  } else if (tests_sign() && is_wide_) {
    code("{0}_high:\nlda #{1}\njmp {0}_requantized", label_, byte_of(channels_.clamp->high, 0));
  }
}

}  // namespace nnc64::kernels::dot
