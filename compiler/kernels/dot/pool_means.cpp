#include "compiler/kernels/dot/pool_means.h"

#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

// The totals are of unsigned bytes.
void emit_add_to_mean(Writer& code, const DotGroup& group, std::string_view channel) {
  code("eor #$80 / clc / adc {0}_total_low{1} / sta {0}_total_low{1} / bcc :+ / inc {0}_total_high{1} / :",
       group.label, channel);
}

void emit_means(Writer& code, const DotGroup& group) {
  const std::string& label = group.label;
  const int half = iterations(pool_loops(group.dot)) / 2;
  const int count = group.channels.count();
  code("{0}_start_means: lda #0 / ldx #{1} / : / .passes {2} / dex", label, byte_of(count, 0), count);
  code("sta {0}_total_low,x / sta {0}_total_high,x / bne :- / rts", label);
  // The carry is set unless the signed total is negative, and then a half rounds down.
  code("{0}_mean: lda {0}_total_high,x / cmp #{1} / lda {0}_total_low,x / adc #{2} / sta partial", label,
       half, half - 1);
  code("lda {}_total_high,x / adc #0", label);
  for (int rest = half; rest > 0; rest /= 2) code("lsr a / ror partial");
  code("sta {0}_total_low,x / sta {0}_total_high,x / lda partial / eor #$80 / rts", label);
  code("{0}_total_low: / .res {1} / {0}_total_high: / .res {1}", label, count);
}

}  // namespace nnc64::kernels::dot
