// Short windows with many channels, by triangular numbers (see triangular.h). One loop serves all channels,
// with a slot of code for each term, and each input becomes the low byte of the address that its slot reads.
//
// If inputs at the zero point z are skipped, the others take the next free slot, and that slot also subtracts
// T(w + z). The weights may then be variable too.

#include <algorithm>

#include "compiler/kernels/dot/columns.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/triangular.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int most_product_slots = 40;
constexpr int least_slot_channels = 4;
// Past both, the input buckets are about as fast on the largest inputs, and much faster on small ones.
constexpr int most_slots_for_any_layer = 24;
constexpr int most_channels_for_more_slots = 16;
// From so many on, a call for each input takes under a hundredth of the time.
constexpr int channels_that_afford_calls = 48;

// A slot that skips zeros is `ldy column,x / adc table,y / bcc / inc count / sbc table,y / bcs / dec count`.
constexpr int skipping_slot_bytes = 17;

// Zero page. The requantizer may change all but the input pointer.
constexpr const char* slots_input = "dot_work";
constexpr const char* high_slot = "math_a";
constexpr const char* low_slot = "math_b";
constexpr const char* low_count = "sum_middle";
constexpr const char* high_count = "sum_high";
constexpr const char* high_rest = "math_a";

class ProductSlots {
 public:
  ProductSlots(const DotGroup& group, Zeros zeros)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        skips_(zeros == Zeros::skipped),
        columns_(group),
        outputs_(group, code_),
        walk_(code_, label_, {slots_input, outputs_.pointer()}) {}

  std::optional<Kernel> generate() {
    if (outputs_.requantizer().is_wide()) return std::nullopt;
    code_("{}:", label_);
    if (skips_) columns_.emit_high_addresses(code_, label_, channels_.taps);
    walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] {
      emit_inputs();
      emit_channel_loop();
    });
    code_("rts");
    walk_.emit_counters();
    if (skips_) emit_next_slot();
    if (!skips_ && affords_calls()) {
      code_("{}_add_triangle: tay", label_);
      emit_add_triangle();
      code_("rts");
    }
    outputs_.emit_rest();
    emit_columns(code_, group_);
    return code_.finish();
  }

 private:
  [[nodiscard]] bool affords_calls() const { return channels_.count() >= channels_that_afford_calls; }

  // The sum of T(x) builds up in three operands of the channel loop, with its count of carries negated.
  void emit_add_triangle() {
    code_("clc / lda triangle_low+128,y / adc {0}_shared_low+1 / sta {0}_shared_low+1", label_);
    code_("lda triangle_high+128,y / adc {0}_shared_high+1 / bcc :+ / adc #0 / dec {0}_shared_top+1", label_);
    code_(": sta {}_shared_high+1", label_);
  }

  void emit_inputs() {
    code_("lda #0 / sta {0}_shared_low+1 / sta {0}_shared_high+1 / sta {0}_shared_top+1", label_);
    if (skips_) {
      set_word(code_, high_slot, label_ + "_high_end");
      set_word(code_, low_slot, label_ + "_low_end");
    }
    int tap = 0;
    for (const int offset : offsets(window_loops(group_.dot))) {
      walk_.reach(Outputs::input, offset);
      code_("lda ({}),y", slots_input);
      if (skips_) {
        code_("ldx #{} / jsr {}_next_slot", tap++, label_);
        continue;
      }
      code_("eor #$80 / sta {0}_high{1}+1 / sta {0}_low{1}+1", label_, tap++);
      code_("{}", affords_calls() ? fmt::format("jsr {}_add_triangle", label_) : "tay");
      if (!affords_calls()) emit_add_triangle();
    }
    if (!skips_) return;
    for (const auto& [half, slot] : {std::pair("high", high_slot), std::pair("low", low_slot)})
      code_("lda {2} / sta {0}_{1}_jump+1 / lda {2}+1 / sta {0}_{1}_jump+2", label_, half, slot);
  }

  // Takes the input A of the tap X.
  void emit_next_slot() {
    code_("{}_next_slot: eor #$80 / tay", label_);
    emit_add_triangle();
    code_("cpy #{} / bne :+ / rts / :", channels_.input_zero_point + 128);
    for (const char* slot : {high_slot, low_slot})
      code_("sec / lda {0} / sbc #{1} / sta {0} / bcs :+ / dec {0}+1 / :", slot, skipping_slot_bytes);
    const auto store = [&](int byte) {
      code_("ldy #{} / sta ({}),y / sta ({}),y", byte, high_slot, low_slot);
    };
    code_("tya");
    store(4);
    code_("lda {}_columns_low,x", label_);
    store(1);
    code_("lda {}_columns_high,x", label_);
    store(2);
    code_("rts");
    columns_.emit_addresses(code_, label_, channels_.taps);
  }

  void emit_slots(std::string_view half, std::string_view count) {
    if (skips_) code_("{0}_{1}_jump: / .goes {0}_{1}_slots / jmp a:0 / {0}_{1}_slots:", label_, half);
    for (int tap = 0; tap < channels_.taps; ++tap) {
      code_("ldy a:{},x", columns_.of(tap));
      if (!skips_) code_("{}_{}{}:", label_, half, tap);
      code_("adc triangle_{}+255,y / bcc :+ / inc {} / :", half, count);
      if (skips_)
        code_("sbc triangle_{}+{},y / bcs :+ / dec {} / :", half, channels_.input_zero_point + 128, count);
    }
    code_("{}_{}_end: adc #0", label_, half);
  }

  // What the slots and the sum of T(x) leave out.
  [[nodiscard]] int64_t constant(int index) const {
    const int zero_point = channels_.input_zero_point;
    int64_t constant = outputs_.requantizer().bias(index);
    if (skips_) return constant + channels_.taps * triangle(zero_point);
    for (const int8_t weight : channels_.all[index].weights)
      constant -= triangle(weight) + zero_point * weight;
    return constant;
  }

  void emit_channel_loop() {
    // The low bytes' count starts so far below 0 that it stays there, so the high bytes bound the sum.
    const int head_start = channels_.taps + 4;
    const std::vector<int64_t> constants = channels_.for_each(
        [&](int index) { return high_first_bytes(constant(index) + int64_t{255} * head_start); });
    const auto byte = [&](int number) { return outputs_.tables().operand("constants", constants, number); };
    code_("ldx #{1} / {0}_each_sum: / .passes {2}", label_, channels_.count() - 1, channels_.count());
    code_("clc / lda {} / {}_shared_top: adc #0 / sta {} / lda {} / clc", byte(2), label_, high_count,
          byte(1));
    code_("{}_shared_high: sbc #0 / bcs :+ / dec {} / :", label_, high_count);
    emit_slots("high", high_count);
    if (outputs_.may_give_up()) code_("bit {} / bmi {}", high_count, outputs_.low_entry());
    code_("sta {} / ldy #{} / sty {}", high_rest, 256 - head_start, low_count);
    code_("adc {0} / bcc :+ / inc {1} / : / {2}_shared_low: sbc #0 / bcs :+ / dec {1} / :", byte(0),
          low_count, label_);
    emit_slots("low", low_count);
    code_("sta sum_low / lda {} / adc {} / sta sum_middle / lda {} / adc #$ff", high_rest, low_count,
          high_count);
    outputs_.emit_take(SumForm::radix_255);
    code_("dex / {} {}_each_sum", channels_.count() <= 128 ? "bpl" : "cpx #$ff / bne", label_);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  bool skips_;
  Columns columns_;
  Writer code_;
  Outputs outputs_;
  Walk walk_;
};

}  // namespace

std::optional<Kernel> product_slots_kernel(const DotGroup& group, Zeros zeros) {
  const Channels& channels = group.channels;
  const bool beats_sorting =
      channels.taps <= most_slots_for_any_layer || channels.count() <= most_channels_for_more_slots;
  const bool applies = channels.taps <= most_product_slots && channels.count() >= least_slot_channels &&
                       (zeros == Zeros::skipped ? group.dot.variable_weights || channels.follows_relu()
                                                : !group.dot.variable_weights && beats_sorting);
  return applies ? ProductSlots(group, zeros).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot
