// Requantization by a routine that all layers share. It needs only TFLM's own multiplier of each channel.

#include <algorithm>

#include "compiler/kernels/dot/converter.h"

namespace nnc64::kernels::dot {
namespace {

// From a magnitude in A, of a result with this sign, to the output.
void emit_clamped(Writer& code, Clamp clamp, int sign) {
  const int least = sign * ((sign > 0 ? clamp.low : clamp.high) - clamp.zero_point);
  const int most = sign * ((sign > 0 ? clamp.high : clamp.low) - clamp.zero_point);
  if (most <= 0) return code("lda #{}", byte_of(sign > 0 ? clamp.high : clamp.low, 0));
  if (most < 255) code("cmp #{0} / bcc :+ / lda #{0} / :", most);
  if (least > 0) code("cmp #{0} / bcs :+ / lda #{0} / :", least);
  if (sign < 0) return code("eor #$ff / sec / adc #{}", byte_of(clamp.zero_point, 0));
  if (clamp.zero_point == INT8_MIN) return code("eor #$80");
  if (clamp.zero_point != 0) code("clc / adc #{}", byte_of(clamp.zero_point, 0));
}

// From the model's own sum in the first `bytes` of math_a to the output.
void emit_requantization(const Site& site, const Channels& channels, int bytes, bool may_be_negative) {
  Writer& code = site.code;
  const std::vector<int64_t> shifts =
      channels.for_each([&](int index) { return normalising_shift(channels.all[index].multiplier); });
  const auto [lowest, highest] = std::ranges::minmax(shifts);
  // Shifts that lie close together ride in the two bits that the fractions have to spare.
  const bool packs = lowest < highest && highest - lowest < 4;
  const std::vector<int64_t> fractions = channels.for_each([&, lowest = lowest](int index) {
    return fraction_of(channels.all[index].multiplier) + (packs ? shifts[index] - lowest : 0);
  });
  const auto load_fraction = [&](int byte) { site.read("lda", "fractions", fractions, byte); };
  const auto store_fractions = [&](std::initializer_list<int> chosen) {
    for (const int byte : chosen) {
      load_fraction(byte);
      code("sta math_b+{}", byte);
    }
  };

  if (packs) {
    const std::string unpack = fmt::format("lda {} / and #3 / clc / adc #{}",
                                           site.tables.operand("fractions", fractions), byte_of(lowest, 0));
    site.on_new_channel(unpack +
                        (site.selection == nullptr ? " / tay" : " / sta " + site.label + "_shift+1"));
    if (site.selection != nullptr) code("{}_shift: ldy #0", site.label);
  } else {
    site.read("ldy", "shifts", shifts);
  }
  std::string finish = "requantize_exactly";
  if (std::ranges::all_of(channels.all, rises)) {
    load_fraction(3);
    code(".given requantize_left = {} / .given requantize_right = {}", std::max<int64_t>(highest, 0),
         std::max<int64_t>(-lowest, 0));
    code("jsr requantize_{}_bits / bcc {}_rounded", 8 * bytes, site.label);
    store_fractions({0, 2});
    load_fraction(1);
    finish = fmt::format("settle_{}_bits", 8 * bytes);
  } else {
    code("sty requantize_shift");
    store_fractions({0, 1, 2, 3});
  }
  code(".given most_left_shift = {}", std::max<int64_t>(highest - normalising_shift({}), 0));
  code("jsr {} / {}_rounded:", finish, site.label);

  if (may_be_negative) {
    code("bit math_a+2 / bpl {}_positive", site.label);
    emit_clamped(code, *channels.clamp, -1);
    code("jmp {0}_clamped / {0}_positive:", site.label);
  }
  emit_clamped(code, *channels.clamp, 1);
  if (may_be_negative) code("{}_clamped:", site.label);
}

class RoutineConverter : public Converter {
 public:
  // The kernel adds the model's own bias if 24 bits hold the result.
  explicit RoutineConverter(const Channels& channels)
      : channels_(channels), has_own_sums_(std::ranges::all_of(channels.all, [](const Channel& channel) {
          return reach_of(channel, channel.bias) <= largest_narrow;
        })) {
    biases = channels.for_each([&](int index) { return has_own_sums_ ? channels.all[index].bias : 0; });
  }

  [[nodiscard]] bool tests_sign() const override {
    return has_own_sums_ && all_rise() && is_relu(*channels_.clamp);
  }

  void emit(const Site& site, bool is_wide) const override {
    if (!is_wide) site.code("sta math_a+2");
    if (has_own_sums_ && all_rise()) return emit_requantization(site, channels_, 3, !tests_sign());
    site.code("{}sta math_a+3", is_wide ? "" : "ora #$7f / bmi :+ / lda #0 / : ");
    emit_routine_call(
        site, channels_,
        channels_.for_each([&](int index) { return channels_.all[index].bias - biases[index]; }), 4);
  }

 private:
  [[nodiscard]] bool all_rise() const { return channels_.clamp && std::ranges::all_of(channels_.all, rises); }

  const Channels& channels_;
  bool has_own_sums_;
};

}  // namespace

std::unique_ptr<Converter> routine_converter(const Channels& channels) {
  return std::make_unique<RoutineConverter>(channels);
}

void emit_routine_call(const Site& site, const Channels& channels, const std::vector<int64_t>& origins,
                       int bytes) {
  const bool has_origins = std::ranges::count(origins, 0) < channels.count();
  if (has_origins) site.code("clc");
  for (int byte = has_origins ? 0 : bytes; byte < 4; ++byte) {
    site.read("lda", "origins", origins, byte);
    if (has_origins) site.code("adc {}", byte < bytes ? fmt::format("math_a+{}", byte) : "#0");
    site.code("sta math_a+{}", byte);
  }
  if (channels.clamp) emit_requantization(site, channels, 4, true);
}

}  // namespace nnc64::kernels::dot
