#include "compiler/kernels/dot/packed_columns.h"

#include <algorithm>
#include <set>

namespace nnc64::kernels::dot {

std::optional<PackedColumns> PackedColumns::of(const Channels& channels) {
  std::set<int8_t> values;
  for (const Channel& channel : channels.all) {
    values.insert(channel.weights.begin(), channel.weights.end());
    if (values.empty() || values.size() > 16) return std::nullopt;
  }
  PackedColumns packed;
  packed.channels_ = &channels;
  packed.values_.assign(values.begin(), values.end());
  return packed;
}

// Field f of a column's byte b is the weight of channel f * column_bytes + b.
void PackedColumns::emit(Writer& code, std::string_view label) const {
  code.start_code();
  code("{0}_unpack: stx math_b / sty math_b+1 / lda {0}_columns_low,x / ldy {0}_columns_high,x / tax", label);
  code("tya / clc / adc buckets_columns_page / tay / txa");
  for (int field = 0; field < fields(); ++field) {
    if (field > 0) code("clc / adc #{} / bcc :+ / iny / :", column_bytes());
    code("sta {0}_field{1}+1 / sty {0}_field{1}+2", label, field);
  }
  code("ldy #{} / : / .passes {}", column_bytes() - 1, column_bytes());
  for (int field = 0; field < fields(); ++field) {
    code("lda {}", field == 0 ? "(math_a),y" : "math_b+2");
    for (int bit = 0; field > 0 && bit < bits(); ++bit) code("lsr a");
    if (field + 1 < fields()) code("sta math_b+2 / and #{}", (1 << bits()) - 1);
    code("tax / lda {0}_weight_values,x / {0}_field{1}: sta a:0,y", label, field);
  }
  code("dey / bpl :- / ldx math_b / ldy math_b+1 / rts");

  Bytes values;
  for (const int8_t value : values_) values.push_back(value + 128);
  code.table(fmt::format("{}_weight_values", label), values);
  Bytes bytes(static_cast<size_t>(channels_->taps) * column_bytes());
  for (int index = 0; index < channels_->count(); ++index) {
    for (int tap = 0; tap < channels_->taps; ++tap) {
      const auto number =
          std::ranges::lower_bound(values_, channels_->all[index].weights[tap]) - values_.begin();
      bytes[tap * column_bytes() + index % column_bytes()] |= number << (index / column_bytes() * bits());
    }
  }
  code.weights(fmt::format("{}_weights", label), bytes);
}

}  // namespace nnc64::kernels::dot
