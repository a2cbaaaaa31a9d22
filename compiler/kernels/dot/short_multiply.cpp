// The code of the short multiply, which staircase.h describes and proves exact away from the steps.

#include <algorithm>
#include <cmath>

#include "compiler/kernels/dot/converter.h"

namespace nnc64::kernels::dot {
namespace {

// Sharing the lowest fraction limit saves a table, at this many more side paths in 256.
constexpr int affordable_limit_spread = 4;
// With shorter left shifts a nudge takes more cycles than it saves.
constexpr int least_shift_for_nudges = 4;
// Shifted by less than this, a multiplier would not fall far enough short with no shift at all.
constexpr int least_shift_to_drop = 2;
// With longer left shifts, taking a sum in radix 255 as it is loses more than converting it costs.
constexpr int most_shift_in_radix_255 = 2;

// How the side path decides an output near a step, from the cheapest way up.
enum class Settling { by_low_byte, by_two_bytes, by_routine };

// It need compare only as many bytes of v and of the step as they can differ in.
Settling settling_for(fixed::Multiplier multiplier, int64_t fraction_limit) {
  constexpr int most_error = 8;
  const double sums_per_output = 1 / std::ldexp(multiplier.mantissa, multiplier.shift - 31);
  const double distance = static_cast<double>(256 - fraction_limit + most_error) * sums_per_output / 256 + 3;
  if (fraction_limit <= 0 || distance > INT16_MAX) return Settling::by_routine;
  return distance > INT8_MAX ? Settling::by_two_bytes : Settling::by_low_byte;
}

// What the multiply needs to know about each channel.
struct Factors {
  std::vector<int64_t> fractions;
  std::vector<int64_t> shifts;
  std::vector<int64_t> limits;

  void add(int64_t fraction, int shift, int limit) {
    fractions.push_back(fraction);
    shifts.push_back(shift);
    limits.push_back(limit);
  }

  void share_limit() {
    const auto [lowest, highest] = std::ranges::minmax(limits);
    if (highest - lowest <= affordable_limit_spread) std::ranges::fill(limits, lowest);
  }

  [[nodiscard]] Settling settling(const Channels& channels) const {
    Settling way = Settling::by_low_byte;
    for (int index = 0; index < channels.count(); ++index)
      way = std::max(way, settling_for(channels.all[index].multiplier, limits[index]));
    return way;
  }
};

class MultiplyingConverter : public Converter {
 public:
  MultiplyingConverter(const Channels& channels, std::string label)
      : channels_(channels), clamp_(*channels.clamp), label_(std::move(label)) {}

  // Moves each channel's origin to the edge of its low clamp. Fails if a staircase is too long for 24 bits.
  bool prove() {
    const bool nudges = std::ranges::any_of(channels_.all, [](const Channel& channel) {
      return normalising_shift(channel.multiplier) >= least_shift_for_nudges;
    });
    if (!std::ranges::all_of(channels_.all, [&](const Channel& channel) { return add(channel, nudges); }))
      return false;
    binary_.share_limit();
    in_radix_255_.share_limit();
    settling_ = std::max(settling_, binary_.settling(channels_));
    takes_radix_255_ = settling_ != Settling::by_routine && in_radix_255_.settling(channels_) <= settling_ &&
                       std::ranges::max(binary_.shifts) <= most_shift_in_radix_255;
    return true;
  }

  [[nodiscard]] bool takes_radix_255() const override { return takes_radix_255_; }
  [[nodiscard]] bool can_inline() const override { return true; }

  // With the scaled sum v = (v1, v0) and the multiplier 1 + (m1, m0) / 65536, the result is
  // v + v1 * m1 + high(v1 * m0) + high(v0 * m1) + 1. Each product is a difference of two quarter squares.
  void emit(const Site& site, bool /*is_wide*/) const override {
    Writer& code = site.code;
    const std::string& label = site.label;
    const std::vector<int64_t> fractions = site.served(factors(site).fractions);
    const std::vector<int64_t>& limits = factors(site).limits;
    const bool varies = !all_equal(fractions);
    const auto product = [&](int number, std::string_view half, int fraction_byte) {
      const int factor = byte_of(fractions.front(), fraction_byte);
      if (varies) code("{}_sum{}:", label, number);
      code("lda square_sum_{}+{},y", half, factor);
      if (varies) code("{}_difference{}:", label, number);
      code("sbc square_difference_{}+{},y", half, 255 - factor);
    };
    if (settling_ == Settling::by_routine) code("sta math_a+2");
    if (settling_ == Settling::by_two_bytes && site.radix == 255) code("sta sum_high");
    emit_scaling(site);
    code("sta scaled_low / tay");
    if (varies) emit_multiplier_choice(site);
    code("sec");
    product(0, "high", 3);
    code("sta partial / ldy scaled_high");
    product(1, "high", 2);
    code("sta partial+1");
    product(2, "low", 3);
    code("sta partial+2");
    product(3, "high", 3);
    code("tay / lda partial / adc partial+1 / bcc :+ / iny / clc / : adc partial+2 / bcc :+ / iny / clc");
    code(": adc scaled_low / sta partial / tya / adc scaled_high / bcc {}_below_256", label);
    code("{0}_high: lda #{1} / jmp {0}_requantized / {0}_near_step:", label, byte_of(clamp_.high, 0));
    if (site.radix == 255) {
      code("tay / sec / lda sum_low / sbc sum_middle / sta math_a");
      if (settling_ == Settling::by_two_bytes) code("lda sum_middle / sbc sum_high / sta math_a+1");
      code("tya");
    }
    if (site.channel) code("ldx #{}", *site.channel);
    code("jsr {1}_settle / jmp {0}_requantized / {0}_below_256:", label, label_);
    if (clamp_.high - clamp_.low < 255) code("cmp #{} / bcs {}_high", clamp_.high - clamp_.low, label);
    if (site.selection != nullptr || all_equal(site.served(limits))) {
      code("ldy partial");
      site.read("cpy", "limits", limits);
    } else {
      code("tay / lda partial / cmp {} / tya", site.tables.operand("limits", limits));
    }
    code("bcs {}_near_step / adc #{}", label, byte_of(clamp_.low, 0));
  }

  // A is the output above the low clamp, or 1 less.
  void emit_side_path(const Site& site) const override {
    Writer& code = site.code;
    code("{}_settle:", label_);
    if (settling_ == Settling::by_routine) {
      emit_routine_call(site, channels_, origins_, 3);
      return code("rts");
    }
    const bool is_far = settling_ == Settling::by_two_bytes;
    const auto load = [&](std::string_view name, const std::vector<int64_t>& values, std::string_view place) {
      for (int byte = 0; byte < (is_far ? 4 : 3); ++byte) {
        site.read("lda", name, values, byte);
        code("sta {}+{}", place, byte);
      }
    };
    const int split = negative_steps(clamp_);
    const bool has_both = split > 0 && split < clamp_.high - clamp_.low;
    code("tay");
    load("slopes", slopes_, "step_slope");
    if (has_both) code("cpy #{} / bcs {}_above_zero", split, label_);
    if (split > 0) load("negative_starts", negative_starts_, "step_start");
    if (has_both) code("bcc {0}_compare / {0}_above_zero:", label_);
    if (has_both || split == 0) load("starts", starts_, "step_start");
    code("{}_compare: jsr compare_with_{}step / adc #{} / rts", label_, is_far ? "far_" : "",
         byte_of(clamp_.low, 0));
  }

 private:
  [[nodiscard]] const Factors& factors(const Site& site) const {
    return site.radix == 256 ? binary_ : in_radix_255_;
  }

  bool add(const Channel& channel, bool nudges) {
    const std::vector<int64_t> steps = find_steps(channel.multiplier, clamp_);
    if (steps.empty()) return false;
    int shift = normalising_shift(channel.multiplier);
    const std::optional<ShortMultiply> proof = prove_short_multiply(channel.multiplier, steps, nudges);
    // A result that falls short can still find the high clamp, and the side path finds the rest. A shorter
    // shift or a later origin only makes it fall short.
    if (!proof && shift < least_shift_to_drop) return false;
    if (!proof) shift = 0;
    ShortMultiply chosen = proof.value_or(ShortMultiply{.origin = steps.front() - 1});
    const int64_t least = channel.least + channel.bias;
    const int64_t most = channel.most + channel.bias;
    const auto is_too_long = [&] { return std::min(most, steps.back()) - chosen.origin > largest_narrow; };
    if (most < steps.front()) {
      chosen.origin = most + 256;  // v is negative in either form
    } else if (is_too_long() || most - chosen.origin > INT32_MAX / 2) {
      chosen.origin = std::max(chosen.origin, least - 1);
      chosen.fraction_limit = 0;
      if (is_too_long() || chosen.nudge > 0) return false;
    }
    if (std::max(most - chosen.origin, chosen.origin - least) > INT32_MAX / 2) return false;

    if (const std::optional<StepLine> line = fit_line(channel.multiplier, steps, clamp_)) {
      slopes_.push_back(line->slope);
      negative_starts_.push_back(line->negative_start - chosen.origin * 65536);
      starts_.push_back(line->start - chosen.origin * 65536);
    } else {
      settling_ = Settling::by_routine;
    }
    biases.push_back(channel.bias - chosen.origin);
    origins_.push_back(chosen.origin);
    nudges_.push_back(chosen.nudge);
    binary_.add(fraction_of(channel.multiplier), shift, chosen.fraction_limit);
    const InRadix255 other = in_radix_255(channel.multiplier);
    in_radix_255_.add(fraction_of(other.multiplier), normalising_shift(other.multiplier),
                      chosen.fraction_limit - other.further_loss);
    return true;
  }

  // Each table read of the multiply has a byte of the multiplier as the low byte of its address.
  void emit_multiplier_choice(const Site& site) const {
    site.on_new_channel(
        fmt::format("lda {1} / sta {0}_sum0+1 / sta {0}_sum2+1 / sta {0}_sum3+1 / eor #$ff / "
                    "sta {0}_difference0+1 / sta {0}_difference2+1 / sta {0}_difference3+1 / "
                    "lda {2} / sta {0}_sum1+1 / eor #$ff / sta {0}_difference1+1",
                    site.label, site.tables.operand("fractions", factors(site).fractions, 3),
                    site.tables.operand("fractions", factors(site).fractions, 2)));
  }

  // From v to its 16-bit form in A and scaled_high.
  void emit_scaling(const Site& site) const {
    Writer& code = site.code;
    const std::string& label = site.label;
    const auto [lowest, highest] = std::ranges::minmax(site.served(factors(site).shifts));
    if (lowest == -1 && highest == -1)
      return code("lsr a / bne {}_high / lda {} / ror a / sta scaled_high / lda {} / ror a", label,
                  site.middle_byte(), site.low_byte());

    const std::string shift_left = fmt::format("asl a / rol scaled_high / bcs {}_high", label);
    constexpr std::string_view shift_right = "lsr scaled_top / ror scaled_high / ror a";
    code("{}", lowest >= 0 ? fmt::format("bne {}_high", label) : "sta scaled_top");
    code("lda {} / sta scaled_high / lda {}", site.middle_byte(), site.low_byte());
    // What all channels have in common needs no loop.
    const int64_t common = std::clamp<int64_t>(0, lowest, highest);
    for (int64_t bit = 0; bit < std::abs(common); ++bit) code("{}", common > 0 ? shift_left : shift_right);
    if (lowest < highest) {
      std::vector<int64_t> rest = factors(site).shifts;
      for (int64_t& shift : rest) shift -= common;
      site.read("ldy", "further_shifts", rest);
      code("beq {}_shifted", label);
      if (lowest < common && highest > common) code("bmi {}_right", label);
      if (highest > common) code(": / .passes {} / {} / dey / bne :-", highest - common, shift_left);
      if (lowest < common && highest > common) code("beq {}_shifted", label);
      if (lowest < common)
        code("{0}_right: / .passes {1} / {2} / iny / bne {0}_right", label, common - lowest, shift_right);
      code("{}_shifted:", label);
    }
    if (lowest < 0) code("ldy scaled_top / bne {}_high", label);
    if (std::ranges::max(site.served(nudges_)) == 0) return;
    code("sec");
    site.read("sbc", "nudges", nudges_);
    code("bcs :+ / ldy scaled_high / beq {}_low / dec scaled_high / :", label);
  }

  const Channels& channels_;
  Clamp clamp_;
  std::string label_;
  Settling settling_ = Settling::by_low_byte;
  bool takes_radix_255_ = false;
  Factors binary_;
  Factors in_radix_255_;
  // For each channel:
  std::vector<int64_t> origins_;
  std::vector<int64_t> nudges_;
  std::vector<int64_t> slopes_;
  std::vector<int64_t> negative_starts_;
  std::vector<int64_t> starts_;
};

}  // namespace

std::unique_ptr<Converter> multiplying_converter(const Channels& channels, std::string label) {
  auto converter = std::make_unique<MultiplyingConverter>(channels, std::move(label));
  return converter->prove() ? std::move(converter) : nullptr;
}

}  // namespace nnc64::kernels::dot
