#include "compiler/kernels/dot/group.h"

#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int sums_in_a_page = 64;

// Leaves byte number `byte` of the sum in A. The bytes must come in order, with the carry undisturbed.
void emit_sum_byte(Writer& code, StoredSum form, int byte) {
  constexpr std::string_view from_radix_255[] = {
      "sec / lda sum_low / sbc sum_middle", "lda sum_middle / sbc sum_high",
      "lda sum_high / bpl :+ / sbc #$ff / jmp :++ / : sbc #0 / :", "lda #0 / sbc #0"};
  form == StoredSum::binary ? code("lda math_a+{}", byte) : code("{}", from_radix_255[byte]);
}

// Y reaches a page of sums, so each page has stores of its own. The last page is tested for first.
void emit_direct_sum_store(Writer& code, const DotGroup& group, StoredSum form) {
  code("txa / asl a / asl a / tay");
  for (int page = (group.channels.count() - 1) / sums_in_a_page; page >= 0; --page) {
    if (page > 0) code("cpx #{} / bcc {}_below_page{}", page * sums_in_a_page, group.label, page);
    for (int byte = 0; byte < 4; ++byte) {
      emit_sum_byte(code, form, byte);
      code("sta {}+{},y", group.output_address(), 256 * page + byte);
    }
    if (page > 0) code("jmp {0}_stored / {0}_below_page{1}:", group.label, page);
  }
  code("{}_stored:", group.label);
}

void emit_sum_store_through_pointer(Writer& code, const DotGroup& group, StoredSum form) {
  const std::string pointer = group.output_pointer();
  code("lda {0} / sta partial / lda {0}+1", pointer);
  for (int first = sums_in_a_page; first < group.channels.count(); first += sums_in_a_page)
    code("cpx #{} / adc #0", first);
  code("sta partial+1 / txa / asl a / asl a / tay");
  for (int byte = 0; byte < 4; ++byte) {
    emit_sum_byte(code, form, byte);
    code("sta (partial),y{}", byte < 3 ? " / iny" : "");
  }
  code("jmp :+ / {}: / .word 0 / :", pointer);
}

}  // namespace

DotGroup DotGroup::without_constant_channels() const {
  DotGroup live = *this;
  live.channels.all.clear();
  for (int index = 0; index < channels.count(); ++index) {
    const Channel& channel = channels.all[index];
    (channel.constant ? live.constant_places : live.places).push_back(index);
    channel.constant ? live.constants.push_back(*channel.constant) : live.channels.all.push_back(channel);
  }
  // A few are not worth the columns that would then cross pages.
  const bool pays = 8 * std::ssize(live.constants) >= channels.count() && !live.places.empty();
  return pays && dot.pool.empty() && !dot.variable_weights ? live : *this;
}

bool DotGroup::stores_through_pointer() const {
  return channels.clamp || is_lean || !position_loops(dot).empty();
}

std::string DotGroup::output_address() const {
  return fmt::format("{}+{}", address_of(dot.output), first_channel * (channels.clamp ? 1 : 4));
}

void DotGroup::emit_input_table(Writer& code, int lowest) const {
  Bytes bytes;
  for (const int8_t input : dot.input_table) bytes.push_back(input - lowest);
  code.table(label + "_inputs", bytes, is_lean ? Alignment::anywhere : Alignment::on_page);
}

void DotGroup::emit_sum_store(Writer& code, StoredSum form) const {
  if (form == StoredSum::radix_255) code("sta sum_high");
  (stores_through_pointer() ? emit_sum_store_through_pointer : emit_direct_sum_store)(code, *this, form);
}

}  // namespace nnc64::kernels::dot
