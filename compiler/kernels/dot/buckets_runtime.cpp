#include "compiler/kernels/dot/buckets_runtime.h"

#include <algorithm>
#include <utility>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

// These follow runtime6502/dot/buckets_sort.s.
constexpr int low_lists = 1;
constexpr int high_lists = 33;
constexpr int head_count = 66;

// Two adds of 6 bytes for each entry, 22 steps of 6, and two endings of 8.
int code_end(int entries) { return head_count + 12 * entries + 22 * 6 + 2 * 8; }

// A presorted record holds the heads up to the last high list, buckets_last_input, and both sets of links.
constexpr int used_heads = high_lists + 17;
constexpr int first_link = used_heads + 1;

}  // namespace

int presorted_bytes(int entries) { return first_link + 2 * entries; }

Bytes presorted(std::span<const int8_t> values) {
  const int entries = static_cast<int>(values.size());
  Bytes record(presorted_bytes(entries));
  for (int entry = entries - 1; entry >= 0; --entry) {
    const Digits digits = digits_of(values[entry]);
    record[first_link + entry] = std::exchange(record[high_lists + zero_list_for(0) + digits.high], entry);
    record[first_link + entries + entry] = std::exchange(record[low_lists + 7 + digits.low], entry);
  }
  record[used_heads] = values.front() + 128 + rounding_for(0);
  return record;
}

void emit_presorted_lists(Writer& code, int entries) {
  code("lda buckets_source / sta partial / lda buckets_source+1 / sta partial+1");
  code("ldy #{} / lda (partial),y / sta buckets_last_input", used_heads);
  code(": / .passes {} / dey / lda (partial),y / sta buckets_heads,y / tya / bne :-", used_heads);
  for (const auto& [links, offset] :
       {std::pair("high", first_link), std::pair("low", first_link + entries)}) {
    code("clc / lda partial / adc #{} / sta buckets_{}_links", byte_of(offset, 0), links);
    code("lda partial+1 / adc #{} / sta buckets_{}_links+1", byte_of(offset, 1), links);
  }
}

int BucketsSetup::workspace_bytes() const { return code_end(entries) + 2 * entries; }

void BucketsSetup::emit_call(Writer& code) const {
  code("lda #<{0}_settings / ldx #>{0}_settings / jsr buckets_start", label);
}

void BucketsSetup::emit_settings(Writer& code) const {
  constexpr int adc_absolute = 0x6d;
  constexpr int adc_absolute_x = 0x7d;
  const int zero_list = zero_list_for(zero_point);
  code.start_table();
  code("{}_settings:", label);
  code(".word {}, workspace+{}, workspace+{}", source, code_end(entries), code_end(entries) + entries);
  code(".word {0}_columns_low, {0}_columns_high, {1}, {2}, {0}_finish", label, bias_low, bias_middle);
  code(".byte {}, {}, {}, {}, {}, >({})", byte_of(zero_point, 0), rounding_for(zero_point),
       high_lists + zero_list, std::max(zero_list, 16 - zero_list),
       bias_is_table ? adc_absolute_x : adc_absolute, columns_base);
}

// Only the base's low byte is in them, so the linker need not touch them.
void BucketsSetup::emit_column_tables(Writer& code, const std::vector<int>& offsets) const {
  code.start_table();
  code("{}_base = <({})", label, columns_base);
  for (const auto& [half, operation] : {std::pair("low", '<'), std::pair("high", '>')}) {
    code("{}_columns_{}:", label, half);
    for (const int offset : offsets) code(".byte {}({}_base+{})", operation, label, offset);
  }
}

}  // namespace nnc64::kernels::dot
