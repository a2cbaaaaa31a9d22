#include "compiler/kernels/dot/group.h"

#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

std::string DotGroup::output_address() const {
  return fmt::format("{}+{}", address_of(dot.output), first_channel * (channels.clamp ? 1 : 4));
}

void DotGroup::emit_store(Text& code) const {
  if (channels.clamp) return code("{}_store:\nsta a:0,x", label);
  code("lda #0\nsta partial+1\ntxa\nasl a\nrol partial+1\nasl a\nrol partial+1");
  code("adc {0}\nsta partial\nlda partial+1\nadc {0}+1\nsta partial+1\nldy #0", output_pointer());
  for (int byte = 0; byte < 4; ++byte)
    code("lda math_a+{}\nsta (partial),y{}", byte, byte < 3 ? "\niny" : "");
  code("jmp :+\n{}_output:\n.word 0\n:", label);
}

}  // namespace nnc64::kernels::dot
