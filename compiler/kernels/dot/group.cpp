#include "compiler/kernels/dot/group.h"

#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

std::string DotGroup::output_address() const {
  return fmt::format("{}+{}", address_of(dot.output), first_channel * (channels.clamp ? 1 : 4));
}

void DotGroup::emit_store(Code& code) const {
  if (channels.clamp) return code("{}_store: sta a:0,x", label);
  code("lda #0 / sta partial+1 / txa / asl a / rol partial+1 / asl a / rol partial+1");
  code("adc {0} / sta partial / lda partial+1 / adc {0}+1 / sta partial+1 / ldy #0", output_pointer());
  for (int byte = 0; byte < 4; ++byte)
    code("lda math_a+{} / sta (partial),y{}", byte, byte < 3 ? " / iny" : "");
  code("jmp :+ / {}_output: / .word 0 / :", label);
}

}  // namespace nnc64::kernels::dot
