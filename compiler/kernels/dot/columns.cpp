#include "compiler/kernels/dot/columns.h"

#include <bit>
#include <utility>

namespace nnc64::kernels::dot {

Columns::Columns(const DotGroup& group) : first(group.label + "_weights"), stride(group.channels.count()) {
  if (!group.dot.variable_weights) return;
  first = fmt::format("{}+{}", address_of(*group.dot.variable_weights), group.first_channel);
  stride = group.dot.channels;
}

std::string Columns::of(int tap) const { return fmt::format("{}+{}", first, tap * stride); }

void Columns::emit_high_addresses(Writer& code, std::string_view label, int count) const {
  code("{0}_lacks_columns: lda #1 / beq {0}_has_columns / ldy #>({1}) / ldx #0 / clc", label, first);
  code("{0}_next_column: .passes {1} / lda {0}_columns_low,x / adc #{2}", label, count, stride & 0xff);
  code("tya / sta {0}_columns_high,x / adc #{1} / tay / inx", label, stride >> 8 & 0xff);
  code("{1} / bne {0}_next_column", label, count < 256 ? fmt::format("cpx #{}", count) : "clc");
  code("lda #0 / sta {0}_lacks_columns+1 / {0}_has_columns:", label);
}

void Columns::emit_addresses(Writer& code, std::string_view label, int count) const {
  code.start_table(Alignment::in_page);
  code("{}_columns_low:", label);
  for (int tap = 0; tap < count; ++tap) code(".byte <({})", of(tap));
  code.start_code(Alignment::in_page);
  code("{}_columns_high: .res {}", label, count);
}

void emit_columns(Writer& code, const DotGroup& group, const std::vector<int>& order) {
  if (group.dot.variable_weights) return;
  const Channels& channels = group.channels;
  Bytes weights;
  for (int column = 0; column < channels.taps; ++column) {
    for (const Channel& channel : channels.all)
      weights.push_back(channel.weights[order.empty() ? column : order[column]] + 128);
  }
  // Then no column crosses a page.
  const bool aligns = std::has_single_bit(channels.all.size()) && channels.count() >= 16 && !group.is_lean;
  code.weights(group.label + "_weights", weights, aligns ? Alignment::on_page : Alignment::anywhere);
}

}  // namespace nnc64::kernels::dot
