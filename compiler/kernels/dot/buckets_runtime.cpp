#include "compiler/kernels/dot/buckets_runtime.h"

#include <algorithm>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

// These follow runtime6502/dot/buckets_sort.s.
constexpr int high_lists = 33;
constexpr int head_count = 66;

// Two adds of 6 bytes for each entry, 22 steps of 6, and two endings of 8.
int code_end(int entries) { return head_count + 12 * entries + 22 * 6 + 2 * 8; }

}  // namespace

int BucketsSetup::workspace_bytes() const { return code_end(entries) + 2 * entries; }

void BucketsSetup::emit_call(Code& code) const {
  code("lda #<{0}_settings / ldx #>{0}_settings / jsr buckets_start", label);
}

void BucketsSetup::emit_settings(Code& code) const {
  constexpr int adc_absolute = 0x6d;
  constexpr int adc_absolute_x = 0x7d;
  const int unsigned_zero = zero_point + 128;
  const int rounding = (7 - unsigned_zero) & 15;
  const int zero_list = (unsigned_zero + rounding) >> 4;
  code(".segment \"RODATA\" / {}_settings:", label);
  code(".word {}, workspace+{}, workspace+{}", source, code_end(entries), code_end(entries) + entries);
  code(".word {0}_columns_low, {0}_columns_high, {1}, {2}, {0}_finish", label, bias_low, bias_middle);
  code(".byte {}, {}, {}, {}, {}, >({})", byte_of(zero_point, 0), rounding, high_lists + zero_list,
       std::max(zero_list, 16 - zero_list), bias_is_table ? adc_absolute_x : adc_absolute, columns_base);
}

// Only the base's low byte is in them, so the linker need not touch them.
void BucketsSetup::emit_column_tables(Code& code, const std::vector<int>& offsets) const {
  code(".segment \"RODATA\" / {}_base = <({})", label, columns_base);
  for (const auto& [half, operation] : {std::pair("low", '<'), std::pair("high", '>')}) {
    code("{}_columns_{}:", label, half);
    for (const int offset : offsets) code(".byte {}({}_base+{})", operation, label, offset);
  }
}

}  // namespace nnc64::kernels::dot
