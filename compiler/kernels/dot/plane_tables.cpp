// Depthwise sums that read each product from a table.

#include <algorithm>
#include <bit>
#include <map>

#include "compiler/kernels/dot/plane_sums.h"
#include "compiler/kernels/dot/split_products.h"

namespace nnc64::kernels::dot {
namespace {

// Each takes two pages of workspace.
constexpr int most_taps_with_tables = 25;

// A negative weight's table runs down to 0, so that no entry is negative.
class ByteTablesSum : public PlaneSum {
 public:
  explicit ByteTablesSum(PlaneWindow window) : PlaneSum(std::move(window)) {
    for (const std::vector<int8_t>& weights : window_.weights) {
      for (const int weight : weights) {
        if (places_.contains(weight)) continue;
        // No table crosses a page.
        if (products_.size() % 256 + window_.values > 256)
          products_.resize((products_.size() / 256 + 1) * 256);
        places_[weight] = std::ssize(products_);
        for (int input = 0; input < window_.values; ++input)
          products_.push_back(byte_of(weight * input + excess(weight), 0));
      }
    }
  }

  [[nodiscard]] int64_t start(int channel, int64_t constant) const override {
    for (const int weight : window_.weights[channel]) constant -= excess(weight);
    return constant;
  }

  void emit_layer_start(Writer& /*code*/) const override {}
  void emit_channel_skip(Writer& /*code*/) const override {}

  void emit_channel_start(Writer& code, ChannelTables& tables) const override {
    const std::string& label = window_.label;
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      std::vector<int64_t> places;
      places.reserve(window_.weights.size());
      for (const std::vector<int8_t>& weights : window_.weights) places.push_back(places_.at(weights[tap]));
      const std::string name = fmt::format("tap{}_places", tap);
      code("lda {} / sta {}_add{}+1", tables.operand(name, places, 0), label, tap);
      if (products_.size() > 256)
        code("lda {1} / clc / adc #>{0}_products / sta {0}_add{2}+2", label, tables.operand(name, places, 1),
             tap);
    }
    window_.emit_rewind(code, {"tap"});
  }

  SumForm emit_sum(Writer& code) const override {
    const std::string& label = window_.label;
    code("lda #0 / sta math_a+1 / clc / {}_start0: lda #0", label);
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      code("{0}_tap{1}: ldy {0}_plane+{2},x / {0}_add{1}: adc {0}_products,y", label, tap, window_.taps[tap]);
      code("bcc :+ / inc math_a+1 / clc / :");
    }
    code("sta math_a / lda math_a+1 / {0}_start1: adc #0 / sta math_a+1 / {0}_start2: lda #0 / adc #0",
         label);
    return SumForm::binary;
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    window_.emit_next_page(code, {"tap"});
    code.table(window_.label + "_products", products_, Alignment::on_page);
  }

 private:
  [[nodiscard]] int excess(int weight) const { return std::max(-weight, 0) * (window_.values - 1); }

  std::map<int, int64_t> places_;  // of each weight's table
  Bytes products_;
};

// Each tap has a table of low parts and one of high parts (split_products.h), `pitch` bytes apart.
class TapTablesSum : public PlaneSum {
 public:
  TapTablesSum(PlaneWindow window, int pitch) : PlaneSum(std::move(window)), pitch_(pitch) {}

  [[nodiscard]] int workspace_bytes() const override { return 2 * pitch_ * window_.tap_count(); }
  [[nodiscard]] bool needs_largest() const override { return window_.knows_largest; }
  [[nodiscard]] int64_t start(int /*channel*/, int64_t constant) const override {
    return split_constant(constant);
  }

  SumForm emit_sum(Writer& code) const override {
    const std::string& label = window_.label;
    const std::string stop = window_.may_stop_at_low_clamp ? fmt::format("bmi {}_low / ", label) : "";
    code("{0}_start2: lda #0 / sta sum_high / {0}_start1: lda #0 / clc", label);
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      code("{}_high_tap{}: ldy {}_plane+{},x", label, tap, label, window_.taps[tap]);
      code("adc workspace+{2},y / bvs {0}_overflow{1} / {0}_added{1}:", label, tap, (2 * tap + 1) * pitch_);
    }
    // The sum is now A + C + 255 * sum_high, less 255 if A is negative.
    code("bpl :+ / dec sum_high / {1}: ldy sum_high / {1}beq {0}_near", label, stop);
    code(
        "adc #0 / sec / sbc sum_high / bit sum_high / bmi :+ / bcs {0}_binary / dec sum_high / bcc "
        "{0}_binary",
        label);
    code(": bcc {0}_binary / inc sum_high / jmp {0}_binary", label);
    for (int tap = 0; tap < window_.tap_count(); ++tap)
      code("{0}_overflow{1}: jsr count_overflow_in_sum / jmp {0}_added{1}", label, tap);

    code("{0}_near: adc #0 / {0}_binary: sta partial / tay / dey / sty sum_middle / {0}_start0: lda #0 / sec",
         label);
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      code("{}_low_tap{}: ldy {}_plane+{},x", label, tap, label, window_.taps[tap]);
      code("sbc workspace+{},y / bcs :+ / dec sum_middle / :", 2 * tap * pitch_);
    }
    // The middle byte has wrapped if it is no longer below where it started.
    code("sbc #0 / sta sum_low / ldy sum_middle / cpy partial / lda sum_high / bcc :+ / sbc #1 / :");
    return SumForm::radix_255;
  }

  void emit_channel_start(Writer& code, ChannelTables& /*tables*/) const override {
    if (!window_.knows_largest) code("lda #{} / sta depthwise_largest", window_.values - 1);
    emit_tables(code);
    PlaneWindow::emit_next_weights(code, window_.tap_count());
    window_.emit_rewind(code, {"high_tap", "low_tap"});
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    window_.emit_next_page(code, {"high_tap", "low_tap"});
    window_.emit_weights(code);
  }

 protected:
  // Fills them in as far as depthwise_largest.
  virtual void emit_tables(Writer& code) const = 0;

  int pitch_;
};

class BuiltTapTablesSum : public TapTablesSum {
 public:
  using TapTablesSum::TapTablesSum;

 private:
  void emit_tables(Writer& code) const override {
    code("ldx #{} / lda #{}", window_.tap_count(), pitch_ - 1);
    code(".given tap_tables_taps = {} / .given tap_tables_values = {} / jsr build_tap_tables",
         window_.tap_count(), window_.values);
  }
};

// A page of low parts for each weight's byte, and 64 KB on a page of high parts.
Bytes all_tap_products() {
  Bytes bytes(tap_products_bytes);
  for (int index = 0; index < tap_products_bytes / 2; ++index) {
    const SplitProduct product = split_product(static_cast<int8_t>(index >> 8) * (index & 0xff));
    bytes[index] = product.low;
    bytes[index + tap_products_bytes / 2] = product.high;
  }
  return bytes;
}

class FetchedTapTablesSum : public TapTablesSum {
 public:
  using TapTablesSum::TapTablesSum;

 private:
  void emit_tables(Writer& code) const override {
    code.reu_table({.label = "tap_products",
                    .bytes = tap_products_bytes,
                    .contents = all_tap_products,
                    .is_shared = true});
    code(
        "clc / lda depthwise_largest / adc #1 / sta reu_length / lda #0 / sta reu_address / sta "
        "reu_c64_address");
    code("rol a / sta reu_length+1");
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      code("ldy #{} / lda (depthwise_weights),y / adc #<(tap_products >> 8) / sta reu_address+1", tap);
      code("lda #tap_products >> 16 / adc #0 / tax / ldy #reu_fetch_and_reload");
      for (const int half : {0, 1}) {
        if (half > 0) code("inx");
        code("stx reu_address+2 / lda #>workspace+{} / sta reu_c64_address+1", 2 * tap + half);
        code(".cycles {} / sty reu_command", window_.values);
      }
    }
  }
};

bool suits_tap_tables(const PlaneWindow& window) {
  return window.tap_count() <= most_taps_with_tables && !window.has_weight(INT8_MIN);
}

}  // namespace

std::unique_ptr<PlaneSum> byte_tables_plane_sum(PlaneWindow window) {
  for (const std::vector<int8_t>& weights : window.weights) {
    if (std::ranges::any_of(weights,
                            [&](int weight) { return std::abs(weight) * (window.values - 1) > 255; }))
      return nullptr;
  }
  return std::make_unique<ByteTablesSum>(std::move(window));
}

std::unique_ptr<PlaneSum> built_tap_tables_plane_sum(PlaneWindow window) {
  const auto pitch = static_cast<int>(std::bit_ceil(static_cast<unsigned>(window.values)));
  return suits_tap_tables(window) ? std::make_unique<BuiltTapTablesSum>(std::move(window), pitch) : nullptr;
}

std::unique_ptr<PlaneSum> fetched_tap_tables_plane_sum(PlaneWindow window) {
  return suits_tap_tables(window) ? std::make_unique<FetchedTapTablesSum>(std::move(window), 256) : nullptr;
}

}  // namespace nnc64::kernels::dot
