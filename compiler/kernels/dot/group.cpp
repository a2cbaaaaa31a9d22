#include "compiler/kernels/dot/group.h"

#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int sums_in_a_page = 64;

// Y reaches a page of sums, so each page has stores of its own. The last page is tested for first.
void emit_direct_sum_store(Writer& code, const DotGroup& group) {
  code("txa / asl a / asl a / tay");
  for (int page = (group.channels.count() - 1) / sums_in_a_page; page >= 0; --page) {
    if (page > 0) code("cpx #{} / bcc :+", page * sums_in_a_page);
    for (int byte = 0; byte < 4; ++byte)
      code("lda math_a+{} / sta {}+{},y", byte, group.output_address(), 256 * page + byte);
    if (page > 0) code("bcs {}_stored / :", group.label);
  }
  code("{}_stored:", group.label);
}

}  // namespace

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

void DotGroup::emit_store(Writer& code) const {
  if (channels.clamp) return code("{}_store: sta a:0,x", label);
  if (!stores_through_pointer()) return emit_direct_sum_store(code, *this);
  code("lda #0 / sta partial+1 / txa / asl a / rol partial+1 / asl a / rol partial+1");
  code("adc {0} / sta partial / lda partial+1 / adc {0}+1 / sta partial+1 / ldy #0", output_pointer());
  for (int byte = 0; byte < 4; ++byte)
    code("lda math_a+{} / sta (partial),y{}", byte, byte < 3 ? " / iny" : "");
  code("jmp :+ / {}_output: / .word 0 / :", label);
}

}  // namespace nnc64::kernels::dot
