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
// If all channels shift further to the right, too many sums have a top byte.
constexpr int least_shift_without_top = -2;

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
  // v + v1 * m1 + high(v0 * m1) + high(v1 * m0). The last term is at most v1, so a first stage can do without
  // it, unless that much more would bring the fraction to its limit.
  void emit(const Site& site, bool /*is_wide*/) const override {
    Writer& code = site.code;
    const std::string& label = site.label;
    const int levels = clamp_.high - clamp_.low;
    if (settling_ == Settling::by_routine) code("sta math_a+2");
    if (settling_ == Settling::by_two_bytes && site.radix == 255) code("sta sum_high");
    emit_scaling(site, /*has_top=*/!splits_scaling(site));
    code("{}_scaled:", label);
    emit_nudge(site);
    emit_products(site);
    if (levels < 255) code("cpy #{} / bcs {}_high", levels + 1, label);
    if (has_second_stage(site)) code("adc scaled_high / bcs {}_second_stage", label);
    emit_limit_test(site);
    if (has_second_stage(site)) {
      code("{}_second_stage: sty partial+1", label);
      site.read("ldy", "fractions", factors(site).fractions, 2);
      code("jsr add_low_product");
      levels < 255 ? code("cpy #{} / bcs {}_high", levels + 1, label) : code("beq {}_high", label);
      emit_limit_test(site);
    }
    if (site.radix == 255) {
      code("lda sum_low / sbc sum_middle / sta math_a");
      if (settling_ == Settling::by_two_bytes) code("lda sum_middle / sbc sum_high / sta math_a+1");
    }
    if (site.channel) code("ldx #{}", *site.channel);
    code("jsr {1}_settle / jmp {0}_requantized", label, label_);
    if (splits_scaling(site)) {
      code("{}_has_top:", label);
      emit_scaling(site, /*has_top=*/true);
    }
    code("{0}_high: lda #{1} / jmp {0}_requantized", label, byte_of(clamp_.high, 0));
    code("{}_sure: tya / adc #{}", label, byte_of(clamp_.low - 1, 0));
  }

  // Y is the output above the low clamp, or 1 more.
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
    code("dey");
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

  // Only after a ReLU is v1 mostly small. Code for one channel has too little to gain.
  [[nodiscard]] bool has_second_stage(const Site& site) const { return is_relu(clamp_) && !site.channel; }

  void emit_limit_test(const Site& site) const {
    site.read("cmp", "limits", factors(site).limits);
    site.code("bcc {}_sure", site.label);
  }

  // From the scaled v to the result's fraction in A, and 1 more than its whole part in Y. Clears the carry.
  // Each product is a difference of two quarter squares, with a byte of the multiplier in their addresses.
  void emit_products(const Site& site) const {
    Writer& code = site.code;
    const std::string& label = site.label;
    const std::vector<int64_t> fractions = site.served(factors(site).fractions);
    const bool varies = !all_equal(fractions);
    const auto choose = [&](int fraction_byte, std::initializer_list<int> products) {
      std::string lines = "lda " + site.tables.operand("fractions", fractions, fraction_byte);
      for (const int number : products) lines += fmt::format(" / sta {}_sum{}+1", label, number);
      lines += " / eor #$ff";
      for (const int number : products) lines += fmt::format(" / sta {}_difference{}+1", label, number);
      site.on_new_channel(std::move(lines));
    };
    const auto product = [&](int number, std::string_view half, int fraction_byte) {
      const int factor = byte_of(fractions.front(), fraction_byte);
      if (varies) code("{}_sum{}:", label, number);
      code("lda square_sum_{}+{},y", half, factor);
      if (varies) code("{}_difference{}:", label, number);
      code("sbc square_difference_{}+{},y", half, 255 - factor);
    };
    const auto add = [&](std::string_view part) {
      code("adc {} / bcc :+ / iny / beq {}_high / clc / :", part, label);
    };
    const bool takes_all = !has_second_stage(site);
    code("sta scaled_low / tay");
    if (varies) choose(3, {0, 1, 2});
    if (varies && takes_all) choose(2, {3});
    code("sec");
    product(0, "high", 3);
    code("sta partial / ldy scaled_high");
    if (takes_all) {
      product(3, "high", 2);
      code("sta partial+2");
    }
    product(1, "low", 3);
    code("sta partial+1");
    product(2, "high", 3);
    code("adc scaled_high / bcs {}_high / tay / lda partial", label);
    add("partial+1");
    if (takes_all) add("partial+2");
    add("scaled_low");
  }

  // Whether the sums whose top byte is 0 have shifts of their own, which leave it out.
  [[nodiscard]] bool splits_scaling(const Site& site) const {
    const auto [lowest, highest] = std::ranges::minmax(site.served(factors(site).shifts));
    return lowest < 0 && lowest < highest && highest >= least_shift_without_top;
  }

  // From v to its 16-bit form in A and scaled_high. Of split code, the part with a top byte lies out of line.
  void emit_scaling(const Site& site, bool has_top) const {
    Writer& code = site.code;
    const std::string& label = site.label;
    const std::string own = label + (has_top ? "_long" : "_short");
    const bool is_split = splits_scaling(site);
    const auto [lowest, highest] = std::ranges::minmax(site.served(factors(site).shifts));
    const bool keeps_top = has_top && lowest < 0 && (lowest < -1 || highest > -1);
    const std::string shift_left = fmt::format("asl a / rol scaled_high / bcs {}_high", label);
    const std::string_view shift_right =
        keeps_top ? "lsr scaled_top / ror scaled_high / ror a" : "lsr scaled_high / ror a";

    // What all channels have in common needs no loop, and its first bit to the right goes with the copy.
    const int64_t common = std::clamp<int64_t>(0, lowest, highest);
    if (has_top && common < 0) code("lsr a");
    keeps_top ? code("sta scaled_top") : code("bne {}_{}", label, has_top ? "high" : "has_top");
    if (common < 0) {
      code("lda {} / {} a / sta scaled_high / lda {} / ror a", site.middle_byte(), has_top ? "ror" : "lsr",
           site.low_byte());
    } else {
      code("lda {} / sta scaled_high / lda {}", site.middle_byte(), site.low_byte());
    }
    for (int64_t bit = 0; bit < common; ++bit) code("{}", shift_left);
    for (int64_t bit = -1; bit > common; --bit) code("{}", shift_right);

    if (lowest < highest) {
      std::vector<int64_t> rest = factors(site).shifts;
      for (int64_t& shift : rest) shift -= common;
      site.read("ldy", "further_shifts", rest);
      // Without a shift to the right, a top byte is past the last step.
      const bool only_right = is_split && has_top && common == 0;
      const bool goes_left = highest > common && !only_right;
      only_right ? code("bpl {}_high", label) : code("beq {}_shifted", own);
      if (lowest < common) {
        if (goes_left) code("bpl {}_left", own);
        code(": / .passes {} / {} / iny / bne :-", common - lowest, shift_right);
        if (goes_left) code("beq {}_shifted", own);
      }
      if (goes_left)
        code("{0}_left: / .passes {1} / {2} / dey / bne {0}_left", own, highest - common, shift_left);
      code("{}_shifted:", own);
    }
    if (keeps_top)
      code("ldy scaled_top / {} {}_{}", is_split ? "beq" : "bne", label, is_split ? "scaled" : "high");
  }

  void emit_nudge(const Site& site) const {
    if (std::ranges::max(site.served(nudges_)) == 0) return;
    site.code("sec");
    site.read("sbc", "nudges", nudges_);
    site.code("bcs :+ / ldy scaled_high / beq {}_low / dec scaled_high / :", site.label);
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
