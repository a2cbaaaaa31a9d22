#include "compiler/kernels/dot/requantizer.h"

#include <algorithm>

namespace nnc64::kernels::dot {
namespace {

// A kernel holds v in 32 bits at most.
bool fits_kernels(const Channels& channels, const Staircases& stairs) {
  for (int index = 0; index < channels.count(); ++index) {
    if (reach_of(channels.all[index], stairs.biases[index]) > INT32_MAX / 2) return false;
  }
  return true;
}

// Nothing where the way does not suit the channels.
std::unique_ptr<Converter> converter_for(const Group& group, Requantizing way, bool may_divide) {
  const Channels& channels = group.channels;
  if (way == Requantizing::lean || !channels.clamp || !std::ranges::all_of(channels.all, rises))
    return nullptr;
  Staircases stairs = staircases_of(channels, may_divide && way != Requantizing::likely_tables);
  if (!fits_kernels(channels, stairs)) return nullptr;
  if (way == Requantizing::fetched) return fetching_converter(std::move(stairs), group.options);
  const bool has_one_staircase = stairs.distinct.size() == 1;
  std::unique_ptr<Converter> small = small_table_converter(stairs);
  if (way == Requantizing::likely_tables) {
    if (small || has_one_staircase) return nullptr;
    std::unique_ptr<Converter> rest = multiplying_converter(channels, group.label);
    return rest ? likely_table_converter(stairs, channels.clamp->zero_point, std::move(rest)) : nullptr;
  }
  if (way == Requantizing::tables)
    return small && has_one_staircase ? nullptr : large_table_converter(std::move(stairs));
  return small ? std::move(small) : multiplying_converter(channels, group.label);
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

bool suits_requantizing(const Group& group) {
  if (group.requantizing == Requantizing::lean || group.requantizing == Requantizing::fast) return true;
  if (group.requantizing == Requantizing::fetched && group.options.reu_bytes == 0) return false;
  return converter_for(group, group.requantizing, false) != nullptr;
}

Requantizer::Requantizer(const Group& group, ChannelChoice choice, bool may_divide)
    : channels_(group.channels),
      label_(group.label),
      choice_(choice),
      converter_(converter_for(group, group.requantizing, may_divide)) {
  if (!converter_) converter_ = routine_converter(channels_);
  for (int index = 0; index < channels_.count(); ++index)
    reach_ = std::max(reach_, reach_of(channels_.all[index], bias(index)));
}

bool Requantizer::changes_nothing() const {
  return !channels_.clamp &&
         converter_->biases == channels_.for_each([&](int index) { return channels_.all[index].bias; });
}

Site Requantizer::site_in(Writer& code, ChannelTables& tables) {
  return {code, tables, label_, choice_ == ChannelChoice::selected ? &selection_ : nullptr};
}

void Requantizer::emit(Writer& code, ChannelTables& tables, SumForm form) {
  emit_at(site_in(code, tables), form);
}

void Requantizer::emit_inline(Writer& code, ChannelTables& tables, SumForm form, int channel,
                              const std::string& label) const {
  emit_at({code, tables, label, nullptr, channel}, form);
}

// Settles the low clamp, and leaves any other sum to the converter, in a form that it takes.
void Requantizer::emit_at(Site site, SumForm form) const {
  Writer& code = site.code;
  const std::string& label = site.label;
  const bool tests_sign = converter_->tests_sign();
  code("{}_{}:", label, channels_.clamp ? "requantize" : "complete");
  if (tests_sign) {
    code("bpl {0}_above_low / {0}_low: lda #{1} / jmp {0}_requantized", label,
         byte_of(channels_.clamp->low, 0));
  }
  code("{}_above_low:", label);
  if (form == SumForm::wide_radix_255 && tests_sign)
    code("bne {0}_high ; past 24 bits, which is past the last step / lda sum_high / bmi {0}_high", label);
  if (form != SumForm::binary && converter_->takes_radix_255()) {
    site.radix = 255;
  } else if (form != SumForm::binary) {
    emit_radix_255_to_binary(code, form);
  }
  converter_->emit(site, form == SumForm::wide_radix_255 && !tests_sign);
  if (channels_.clamp) code("{}_requantized:", label);
}

// v = low + 256 * high - high. The top byte ends in A.
void Requantizer::emit_radix_255_to_binary(Writer& code, SumForm form) const {
  const bool is_wide = form == SumForm::wide_radix_255;
  if (!is_wide || !converter_->tests_sign()) code("sta {}", is_wide ? "math_a+3" : "sum_high");
  code(
      "sec / lda sum_low / sbc sum_middle / sta math_a / "
      "lda sum_middle / sbc sum_high / sta math_a+1 / lda sum_high");
  if (converter_->tests_sign()) return code("sbc #0");
  if (is_wide) code("sbc math_a+3 / sta math_a+2 / lda math_a+3");
  code("bpl :+ / sbc #$ff / jmp :++ / : sbc #0 / :");
}

void Requantizer::emit_side_path(Writer& code, ChannelTables& tables) {
  converter_->emit_side_path(site_in(code, tables));
  if (choice_ != ChannelChoice::selected) return;
  code("{}_select:", label_);
  for (const std::string& lines : selection_) code("{}", lines);
  code("rts");
}

}  // namespace nnc64::kernels::dot
