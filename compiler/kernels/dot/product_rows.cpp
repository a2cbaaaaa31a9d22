// For each tap and each value of its input, the REU holds a row: the low parts of the products for all
// channels, and then their high parts (split_products.h). At a position, each input that is not at the zero
// point fetches its row into the next free slot. Every channel then runs two chains of adds, entered by the
// count of slots.
//
// The rows of one tap lie a page apart, and as many taps as fit share those pages.

#include <algorithm>

#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/split_products.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer, setting up a transfer takes longer than other kernels' adds.
constexpr int least_row_channels = 3;
// A byte counts the borrows.
constexpr int most_slots = 255;
constexpr int most_slot_bytes = 1 << 15;
// So many adds are within a branch of the calls that count their overflows.
constexpr int adds_in_reach = 20;

constexpr const char* window_place = "dot_work";

struct RowLayout {
  std::vector<int> taps;  // those with any weight
  int width = 0;
  int values = 0;  // of the input's byte XOR the zero point's

  explicit RowLayout(const Channels& channels) : width(2 * channels.count()) {
    for (int tap = 0; tap < channels.taps; ++tap) {
      if (std::ranges::any_of(channels.all,
                              [&](const Channel& channel) { return channel.weights[tap] != 0; }))
        taps.push_back(tap);
    }
    for (int input = channels.input_bounds.low; input <= channels.input_bounds.high; ++input)
      values = std::max(values, byte_of(input ^ channels.input_zero_point, 0) + 1);
  }

  [[nodiscard]] int slots() const { return static_cast<int>(taps.size()); }
  [[nodiscard]] int first_page(int index) const { return index / (256 / width) * values; }
  [[nodiscard]] int column(int index) const { return index % (256 / width) * width; }
  [[nodiscard]] int bytes() const { return 256 * (first_page(slots() - 1) + values); }
};

Bytes rows_of(const Channels& channels, const RowLayout& layout) {
  Bytes bytes(layout.bytes());
  for (int index = 0; index < layout.slots(); ++index) {
    for (int value = 0; value < layout.values; ++value) {
      const int input = static_cast<int8_t>(value ^ channels.input_zero_point) - channels.input_zero_point;
      uint8_t* row = &bytes[256 * (layout.first_page(index) + value) + layout.column(index)];
      for (const Channel& channel : channels.all) {
        const SplitProduct product = split_product(input * channel.weights[layout.taps[index]]);
        row[channels.count()] = product.high;
        *row++ = product.low;
      }
    }
  }
  return bytes;
}

class ProductRows {
 public:
  ProductRows(const DotGroup& group, RowLayout layout)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        layout_(std::move(layout)),
        outputs_(group, code_),
        walk_(code_, label_, {window_place, outputs_.pointer()}) {}

  std::optional<Kernel> generate() {
    for (int index = 0; index < channels_.count(); ++index) {
      const Channel& channel = channels_.all[index];
      const int64_t bias = outputs_.requantizer().bias(index);
      if (std::max(channel.most + bias, -channel.least - bias) > largest_split_sum) return std::nullopt;
    }
    code_.reu_table({label_ + "_rows", layout_.bytes(),
                     [channels = channels_, layout = layout_] { return rows_of(channels, layout); }});
    code_("{}:", label_);
    walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] { emit_window(); });
    code_("rts");
    walk_.emit_counters();
    emit_channels();
    outputs_.emit_rest();
    emit_entry_tables();
    return code_.finish(layout_.slots() * layout_.width);
  }

 private:
  void emit_window() {
    emit_fetches();
    outputs_.requantizer().emit_start(code_);
    const bool has_blanks = channels_.clamp && channels_.follows_relu();
    if (has_blanks) {
      code_("txa / bne {}_not_blank", label_);
      outputs_.emit_blank();
      code_("jmp {0}_window_done / {0}_not_blank:", label_);
    }
    for (const char* chain : {"high", "low"}) {
      for (const int byte : {0, 1})
        code_("lda {0}_{1}_entries{2},x / sta {0}_enter_{1}+{3}", label_, chain, byte, byte + 1);
    }
    code_("jsr {0}_channels / {0}_window_done:", label_);
  }

  // X counts the slots. The REU moves its address in RAM on by itself.
  void emit_fetches() {
    set_word(code_, "reu_c64_address", "workspace");
    code_("ldx #0 / stx reu_length+1");
    const std::vector<int> places = offsets(window_loops(group_.dot));
    for (int index = 0; index < layout_.slots(); ++index) {
      const int place = places[layout_.taps[index]];
      walk_.reach(Outputs::input, place);
      // Only a pointer that has moved back leaves the carry set.
      if (index == 0 || place < places[layout_.taps[index - 1]]) code_("clc");
      code_("lda ({}),y", window_place);
      if (channels_.input_zero_point != 0) code_("eor #{}", byte_of(channels_.input_zero_point, 0));
      code_("beq :+ / adc #<{0} / sta reu_address+1 / lda #>{0} / adc #0 / sta reu_address+2",
            fmt::format("(({}_rows >> 8) + {})", label_, layout_.first_page(index)));
      code_("lda #{} / sta reu_address / lda #{} / sta reu_length", layout_.column(index),
            byte_of(layout_.width, 0));
      if (layout_.width == 256) code_("lda #1 / sta reu_length+1");
      code_("lda #reu_fetch_at_once / .cycles {} / sta reu_command / inx / :", layout_.width);
    }
  }

  void emit_entry_tables() {
    for (const char* chain : {"high", "low"}) {
      for (const int byte : {0, 1}) {
        code_.start_table();
        code_("{}_{}_entries{}:", label_, chain, byte);
        for (int count = 0; count <= layout_.slots(); ++count)
          code_(".byte {}{}_{}{}", "<>"[byte], label_, chain, count);
      }
    }
  }

  // From the last channel down.
  void emit_channels() {
    const std::vector<int64_t> starts =
        channels_.for_each([&](int index) { return split_constant(outputs_.requantizer().bias(index)); });
    code_.start_code();
    code_("{0}_channels: ldx #{1} / {0}_channel: / .passes {2}", label_, channels_.count() - 1,
          channels_.count());
    code_("ldy {} / lda {} / clc", outputs_.tables().operand("starts", starts, 2),
          outputs_.tables().operand("starts", starts, 1));
    emit_entry("high");
    emit_high_chain();
    emit_between_chains(outputs_.tables().operand("starts", starts, 0));
    emit_low_chain();
    outputs_.emit_take(SumForm::radix_255);
    code_("dex / bpl {}_channel / rts", label_);
  }

  void emit_entry(std::string_view chain) {
    std::string entries = fmt::format("{}_{}0", label_, chain);
    for (int count = 1; count <= layout_.slots(); ++count)
      entries += fmt::format(", {}_{}{}", label_, chain, count);
    code_("{0}_enter_{1}: / .goes {2} / jmp {0}_{1}0", label_, chain, entries);
  }

  // The sum is A + C + 255 * Y, less 255 if A is negative.
  void emit_high_chain() {
    for (int count = layout_.slots(); count > 0;) {
      const int last = (count - 1) / adds_in_reach * adds_in_reach + 1;
      for (int slot = count; slot >= last; --slot)
        code_("{0}_overflow{1}: jsr count_overflow_in_y / jmp {0}_added{1}", label_, slot);
      for (; count >= last; --count) {
        code_("{0}_high{1}: adc workspace+{2},x / bvs {0}_overflow{1} / {0}_added{1}:", label_, count,
              (count - 1) * layout_.width + channels_.count());
      }
      if (count > 0) code_("jmp {}_high{}", label_, count);
    }
    code_("{}_high0: bmi :+ / iny / : dey", label_);
  }

  // Turns A + C + 255 * Y into two bytes, in partial and sum_high.
  void emit_between_chains(std::string_view low_start) {
    if (outputs_.requantizer().often_clamps_low()) code_("bmi {}", outputs_.low_entry());
    code_("bne {0}_far / adc #0 / {0}_near: sty sum_high / sta partial", label_);
    if (const std::optional<SumPlace> largest = outputs_.largest(0))
      code_("cmp {},x / tya / sbc {},x / bcc {} / lda partial", largest->middle, largest->top,
            outputs_.low_entry());
    code_("tay / dey / lda {} / sec", low_start);
    emit_entry("low");
    code_("{0}_far: adc #0 / sty partial / sec / sbc partial / bit partial / bmi :+", label_);
    code_("bcs {0}_near / dey / jmp {0}_near / : bcc {0}_near / iny / jmp {0}_near", label_);
  }

  // Y has wrapped if it is no longer below where it started.
  void emit_low_chain() {
    for (int count = layout_.slots(); count > 0; --count)
      code_("{}_low{}: sbc workspace+{},x / bcs :+ / dey / :", label_, count, (count - 1) * layout_.width);
    code_("{}_low0: sbc #0 / sta sum_low / sty sum_middle / cpy partial / lda sum_high / bcc :+ / sbc #1 / :",
          label_);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  RowLayout layout_;
  Writer code_;
  Outputs outputs_;
  Walk walk_;
};

}  // namespace

std::optional<Kernel> product_rows_kernel(const DotGroup& group) {
  const Channels& channels = group.channels;
  if (group.options.reu_bytes == 0 || group.dot.variable_weights || channels.count() < least_row_channels ||
      2 * channels.count() > std::min(256, group.options.longest_transfer) ||
      std::ranges::count(group.dot.weights, INT8_MIN) > 0) {
    return std::nullopt;
  }
  RowLayout layout(channels);
  if (layout.slots() == 0 || layout.slots() > most_slots || layout.slots() * layout.width > most_slot_bytes ||
      layout.bytes() > group.options.reu_bytes) {
    return std::nullopt;
  }
  return ProductRows(group, std::move(layout)).generate();
}

}  // namespace nnc64::kernels::dot
