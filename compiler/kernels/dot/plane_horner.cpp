// A depthwise sum by Horner's rule, in code that runtime6502/dot/depthwise.s writes. A window with more taps
// than that can take is summed in parts.

#include <algorithm>

#include "compiler/kernels/dot/horner.h"
#include "compiler/kernels/dot/plane_sums.h"

namespace nnc64::kernels::dot {
namespace {

// depthwise_most_taps, which is the length of the runtime's four tables.
constexpr int longest_part = 60;
static_assert(longest_part <= most_horner_terms);

class HornerSum : public PlaneSum {
 public:
  explicit HornerSum(PlaneWindow window) : PlaneSum(std::move(window)) {
    const int taps = window_.tap_count();
    const int count = (taps + longest_part - 1) / longest_part;
    for (int index = 0; index < count; ++index) {
      Part part{.first = taps * index / count, .code = workspace_bytes_};
      part.taps = taps * (index + 1) / count - part.first;
      for (const std::vector<int8_t>& weights : window_.weights)
        part.digits = std::max(part.digits, horner_digit_count(part.of(weights)));
      // 8 bytes for a digit, up to 6 for a halving, and a jump.
      workspace_bytes_ += 8 * part.digits + 8 * 6 + 3;
      parts_.push_back(part);
    }
    offset_bits_ = horner_offset_bits(parts_.back().taps);
  }

  [[nodiscard]] int workspace_bytes() const override { return workspace_bytes_; }

  [[nodiscard]] int64_t start(int channel, int64_t constant) const override {
    for (const Part& part : parts_)
      constant -= horner_constant(part.of(window_.weights[channel]), offset_bits_);
    return constant;
  }

  void emit_layer_start(Writer& code) const override {
    window_.emit_first_weights(code);
    code("lda #{} / sta depthwise_offset_bits", offset_bits_);
    if (parts_.size() == 1) emit_choice(code, parts_.front());
  }

  void emit_channel_start(Writer& code, ChannelTables& /*tables*/) const override {
    for (const Part& part : parts_) {
      if (parts_.size() > 1) emit_choice(code, part);
      code("ldx #<{0}_summed{1} / lda #>{0}_summed{1}", window_.label, part.first);
      code(".given depthwise_taps = {} / jsr depthwise_compile", part.taps);
    }
  }

  SumForm emit_sum(Writer& code) const override {
    const std::string& label = window_.label;
    code("{}_start0: lda #0", label);
    for (const Part& part : parts_) {
      if (part.first > 0)
        code("sta partial+1 / lda math_a / sta partial / lda horner_high / sta partial+2 / lda #0");
      code("ldy #{} / sty horner_high / ldy #0 / sty math_a / clc", horner_first_high_byte);
      code(".cycles {2} / .goes {0}_summed{1} / jmp workspace+{3} / {0}_summed{1}:", label, part.first,
           14 * part.digits + 8 * 14 + 3, part.code);
      if (part.first == 0) continue;
      code("tay / lda math_a / adc partial / sta math_a / tya / adc partial+1 / tay");
      code("lda horner_high / adc partial+2 / sta horner_high / tya / clc");
    }
    code("{0}_start1: adc #0 / sta math_a+1 / lda horner_high / {0}_start2: adc #0", label);
    return SumForm::binary;
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    if (window_.crosses_pages) {
      code("{}_next_page:", window_.label);
      for (const Part& part : parts_) {
        if (parts_.size() > 1) set_word(code, "depthwise_code", fmt::format("workspace+{}", part.code));
        code(".given depthwise_pieces = {} / jsr depthwise_next_page", part.digits + 9);
      }
      code("rts");
    }
    for (const int byte : {0, 1}) {
      Bytes bytes;
      for (const int tap : window_.taps) bytes.push_back(byte_of(tap, byte));
      code.table(fmt::format("{}_taps{}", window_.label, byte), bytes);
    }
    window_.emit_weights(code);
  }

 private:
  struct Part {
    int first = 0;
    int taps = 0;
    int digits = 0;  // the most of any channel
    int code = 0;    // where it starts in the workspace

    [[nodiscard]] std::span<const int8_t> of(std::span<const int8_t> weights) const {
      return weights.subspan(first, taps);
    }
  };

  void emit_choice(Writer& code, const Part& part) const {
    code("ldx #{} / stx depthwise_last_tap / : / .passes {}", part.taps - 1, part.taps);
    code("lda {0}_taps0+{1},x / sta depthwise_tap_low,x / lda {0}_taps1+{1},x", window_.label, part.first);
    code("clc / adc #>{}_plane / sta depthwise_tap_high,x / dex / bpl :-", window_.label);
    set_word(code, "depthwise_code", fmt::format("workspace+{}", part.code));
  }

  std::vector<Part> parts_;
  int workspace_bytes_ = 4 * longest_part;
  int offset_bits_ = 0;
};

}  // namespace

std::unique_ptr<PlaneSum> horner_plane_sum(PlaneWindow window) {
  return std::make_unique<HornerSum>(std::move(window));
}

}  // namespace nnc64::kernels::dot
