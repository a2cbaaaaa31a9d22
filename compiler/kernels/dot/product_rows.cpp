// For each tap and each value of its input, the REU holds a row: the low parts of the products for all
// channels, and then their high parts (split_products.h). At a position, each input that is not at the zero
// point fetches its row into the next free slot. Every channel then runs two chains of adds, entered by the
// count of slots.
//
// The rows of one tap lie a page apart, and as many taps as fit share those pages. After a ReLU most inputs
// are small, so a tap may have rows only up to some `unit` and for its multiples. A larger input then fetches
// two.
//
// A window may have more taps than there are slots. When those run short, every channel adds up what they
// hold, and its next sum starts from there.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/split_products.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer, setting up a transfer takes longer than other kernels' adds.
constexpr int least_row_channels = 3;
// A byte counts the borrows.
constexpr int most_slots = 255;
constexpr int most_slot_bytes = 1 << 15;
// So many adds are within a branch of the code that counts their overflows.
constexpr int adds_in_reach = 15;

// A long window is read by loops over at most so many taps, and before each the slots must have room for all.
constexpr int longest_run = 64;

constexpr const char* window_place = "dot_work";

struct RowLayout {
  std::vector<int> taps;  // those with any weight
  int width = 0;
  int values = 0;  // of the input's byte XOR the zero point's
  int unit = 0;
  int short_taps = 0;  // the first ones, as far as there are slots for their second rows
  bool is_long = false;

  RowLayout(const Channels& channels, int largest_single)
      : width(2 * channels.count()), unit(largest_single) {
    for (int tap = 0; tap < channels.taps; ++tap) {
      if (std::ranges::any_of(channels.all,
                              [&](const Channel& channel) { return channel.weights[tap] != 0; }))
        taps.push_back(tap);
    }
    for (int input = channels.input_bounds.low; input <= channels.input_bounds.high; ++input)
      values = std::max(values, byte_of(input ^ channels.input_zero_point, 0) + 1);
    is_long = tap_count() > room_for_slots();
    if (is_long) {
      taps.resize(channels.taps);
      std::iota(taps.begin(), taps.end(), 0);
    }
    if (!channels.follows_relu() || values < 2 * unit) return;
    const int spare = std::max(room_for_slots() - tap_count(), 0);
    short_taps = spare >= tap_count() ? tap_count() : spare / taps_in_a_page() * taps_in_a_page();
  }

  [[nodiscard]] int tap_count() const { return static_cast<int>(taps.size()); }
  [[nodiscard]] int room_for_slots() const { return std::min(most_slots, most_slot_bytes / width); }
  [[nodiscard]] int slots() const { return is_long ? room_for_slots() : tap_count() + short_taps; }
  [[nodiscard]] int taps_in_a_page() const { return 256 / width; }
  [[nodiscard]] int rows(int index) const { return index < short_taps ? unit + (values - 2) / unit : values; }
  // The input's byte that a row stands for.
  [[nodiscard]] int value(int index, int row) const {
    return index < short_taps && row > unit ? (row - unit + 1) * unit : row;
  }
  [[nodiscard]] int first_page(int index) const {
    const int short_groups = std::min(index, short_taps) / taps_in_a_page();
    return short_groups * rows(0) + (index / taps_in_a_page() - short_groups) * values;
  }
  [[nodiscard]] int column(int index) const { return index % taps_in_a_page() * width; }
  [[nodiscard]] int64_t bytes() const {
    return int64_t{256} * (first_page(tap_count() - 1) + rows(tap_count() - 1));
  }
};

Bytes rows_of(const Channels& channels, const RowLayout& layout) {
  Bytes bytes(layout.bytes());
  for (int index = 0; index < layout.tap_count(); ++index) {
    std::vector<int> weights;
    for (const Channel& channel : channels.all) weights.push_back(channel.weights[layout.taps[index]]);
    for (int row = 0; row < layout.rows(index); ++row) {
      const int input = static_cast<int8_t>(layout.value(index, row) ^ channels.input_zero_point) -
                        channels.input_zero_point;
      auto low = bytes.begin() + int64_t{256} * (layout.first_page(index) + row) + layout.column(index);
      auto high = low + channels.count();
      for (const int weight : weights) {
        const SplitProduct product = split_product(input * weight);
        *low++ = product.low;
        *high++ = product.high;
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
    if (outputs_.requantizer().reach() > largest_split_sum) return std::nullopt;
    code_.reu_table({label_ + "_rows", static_cast<int>(layout_.bytes()),
                     [channels = channels_, layout = layout_] { return rows_of(channels, layout); }});
    code_("{}:", label_);
    walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] { emit_window(); });
    code_("rts");
    walk_.emit_counters();
    if (layout_.short_taps > 0) emit_multiple_fetch();
    emit_channels();
    if (layout_.is_long) emit_flush();
    outputs_.emit_rest();
    emit_entry_tables();
    emit_row_tables(layout_.is_long ? layout_.tap_count() : layout_.short_taps);
    return code_.finish(layout_.slots() * layout_.width + (layout_.is_long ? 3 * channels_.count() : 0));
  }

 private:
  void emit_window() {
    layout_.is_long ? emit_fetching_loops() : emit_fetches();
    outputs_.requantizer().emit_start(code_);
    const bool has_blanks = channels_.clamp && channels_.follows_relu() && !layout_.is_long;
    if (has_blanks) {
      code_("txa / bne {}_not_blank", label_);
      outputs_.emit_blank();
      code_("jmp {0}_window_done / {0}_not_blank:", label_);
    }
    code_("jsr {0}_channels / {0}_window_done:", label_);
  }

  // X counts the slots. The REU moves its address in RAM on by itself.
  void emit_empty_slots() {
    set_word(code_, "reu_c64_address", "workspace");
    code_("ldx #0 / stx reu_length+1");
  }

  void emit_fetching_loops() {
    for (int byte = 0; byte < 3; ++byte)
      set_word(code_, fmt::format("{}_start{}+1", label_, byte),
               outputs_.tables().table("starts", starts(), byte));
    emit_empty_slots();
    code_("stx {}_is_flushing", label_);
    const std::vector<int> places = offsets(window_loops(group_.dot));
    for (int first = 0, count = 0, reached = 0; first < layout_.tap_count(); first += count) {
      for (count = 1; count < longest_run && first + count < layout_.tap_count(); ++count) {
        if (places[first + count] != places[first] + count) break;
      }
      if (first + count > layout_.slots())
        code_("cpx #{} / bcc :+ / jsr {}_flush / :", layout_.slots() - count + 1, label_);
      walk_.move(Outputs::input, places[first] - std::exchange(reached, places[first]));
      const std::string loop = fmt::format("{}_from_tap{}", label_, first);
      code_("ldy #{1} / {0}: / .passes {2} / lda ({3}),y", loop, count - 1, count, window_place);
      code_("eor #{1} / bne :+ / dey / bpl {0} / bmi :++", loop, byte_of(channels_.input_zero_point, 0));
      code_(": clc");
      emit_transfer_by_tables(first);
      code_("dey / bpl {} / :", loop);
    }
  }

  void emit_fetches() {
    emit_empty_slots();
    const std::vector<int> places = offsets(window_loops(group_.dot));
    for (int index = 0; index < layout_.tap_count(); ++index) {
      const int place = places[layout_.taps[index]];
      walk_.reach(Outputs::input, place);
      // Only a pointer that has moved back leaves the carry set.
      if (index == 0 || place < places[layout_.taps[index - 1]]) code_("clc");
      code_("lda ({}),y", window_place);
      if (channels_.input_zero_point != 0) code_("eor #{}", byte_of(channels_.input_zero_point, 0));
      code_("beq {}_fetched{}", label_, index);
      if (index < layout_.short_taps)
        code_("cmp #{} / bcc :+ / ldy #{} / jsr {}_fetch_multiple / :", layout_.unit + 1, index, label_);
      code_("adc #<{0} / sta reu_address+1 / lda #>{0} / adc #0 / sta reu_address+2 / lda #{1}",
            first_page(index), layout_.column(index));
      emit_transfer();
      code_("{}_fetched{}:", label_, index);
    }
  }

  [[nodiscard]] std::string first_page(int index) const {
    return fmt::format("(({}_rows >> 8) + {})", label_, layout_.first_page(index));
  }

  // A is the row's column.
  void emit_transfer() {
    code_("sta reu_address / lda #{} / sta reu_length", byte_of(layout_.width, 0));
    if (layout_.width == 256) code_("lda #1 / sta reu_length+1");
    code_("lda #reu_fetch_at_once / .cycles {} / sta reu_command / inx", layout_.width);
  }

  // For tap Y, fetches the largest multiple of the unit that is below A, and leaves the rest in A.
  void emit_multiple_fetch() {
    code_("{}_fetch_multiple: sbc #1 / sta partial", label_);
    for (int bit = 0; bit < std::countr_zero(static_cast<unsigned>(layout_.unit)); ++bit) code_("lsr a");
    code_("clc / adc #{}", layout_.unit - 1);
    emit_transfer_by_tables(0);
    code_("lda partial / and #{} / adc #1 / rts", layout_.unit - 1);
  }

  // Fetches row A of the tap `first` + Y. The carry is clear.
  void emit_transfer_by_tables(int first) {
    code_("adc {0}_pages0+{1},y / sta reu_address+1", label_, first);
    code_("lda {0}_pages1+{1},y / adc #0 / sta reu_address+2 / lda {0}_row_columns+{1},y", label_, first);
    emit_transfer();
  }

  void emit_row_tables(int taps) {
    if (taps == 0) return;
    Bytes columns;
    for (int index = 0; index < taps; ++index) columns.push_back(layout_.column(index));
    code_.table(label_ + "_row_columns", columns);
    code_.start_table();
    for (const int byte : {0, 1}) {
      code_("{}_pages{}:", label_, byte);
      for (int index = 0; index < taps; ++index) code_(".byte {}{}", "<>"[byte], first_page(index));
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

  [[nodiscard]] std::vector<int64_t> starts() const {
    return channels_.for_each([&](int index) { return split_constant(outputs_.requantizer().bias(index)); });
  }

  void emit_start_load(std::string_view mnemonic, int byte) {
    code_("{}_start{}: {} {}", label_, byte, mnemonic,
          layout_.is_long ? "a:0,x" : outputs_.tables().operand("starts", starts(), byte));
  }

  // For X slots, from the last channel down.
  void emit_channels() {
    code_.start_code();
    code_("{}_channels:", label_);
    for (const char* chain : {"high", "low"}) {
      for (const int byte : {0, 1})
        code_("lda {0}_{1}_entries{2},x / sta {0}_enter_{1}+{3}", label_, chain, byte, byte + 1);
    }
    code_("ldx #{1} / {0}_channel: / .passes {2}", label_, channels_.count() - 1, channels_.count());
    emit_start_load("ldy", 2);
    emit_start_load("lda", 1);
    code_("clc");
    emit_entry("high");
    emit_high_chain();
    emit_between_chains();
    emit_low_chain();
    if (layout_.is_long) code_("ldy {0}_is_flushing / bne {0}_keep / tay", label_);
    outputs_.emit_take(SumForm::radix_255);
    code_("dex / bpl {}_channel / rts", label_);
  }

  // A sum's upper part is 256 * top + middle, and that of a start is to be 1 more, as 255 * Y + A. A negative
  // top read in ones' complement brings that 1 along.
  void emit_flush() {
    const auto kept = [&](int byte) {
      return fmt::format("workspace+{}", layout_.slots() * layout_.width + byte * channels_.count());
    };
    code_("{}_keep: sta sum_high / tay / eor #$80 / cmp #$80 / lda sum_middle / bpl :+ / iny / :", label_);
    for (const char* term : {"sum_high", "#0"}) code_("adc {} / bvc :+ / jsr count_overflow_in_y / :", term);
    code_("sta {},x / tya / sta {},x / lda sum_low / sta {},x", kept(1), kept(2), kept(0));
    code_("dex / bpl {}_channel / rts", label_);

    code_("{0}_flush: dec {0}_is_flushing / jsr {0}_channels / inc {0}_is_flushing", label_);
    for (int byte = 0; byte < 3; ++byte)
      set_word(code_, fmt::format("{}_start{}+1", label_, byte), kept(byte));
    emit_empty_slots();
    code_("rts / {}_is_flushing: / .byte 0", label_);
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
      for (int slot = count; slot >= last; --slot) {
        code_("{}_overflow{}:", label_, slot);
        // After the last add the flags must be those of A.
        slot == 1 ? code_("jsr count_overflow_in_y / jmp {}_added1", label_)
                  : code_("iny / bcc {0}_added{1} / dey / dey / jmp {0}_added{1}", label_, slot);
      }
      for (; count >= last; --count) {
        code_("{0}_high{1}: adc workspace+{2},x / bvs {0}_overflow{1} / {0}_added{1}:", label_, count,
              (count - 1) * layout_.width + channels_.count());
      }
      if (count > 0) code_("jmp {}_high{}", label_, count);
    }
    code_("{}_high0: bmi :+ / iny / : dey", label_);
  }

  // Turns A + C + 255 * Y into two bytes, in partial and sum_high.
  void emit_between_chains() {
    if (outputs_.requantizer().often_clamps_low()) {
      if (layout_.is_long) {
        code_("bpl :+ / bit {}_is_flushing / bpl {} / iny / dey / :", label_, outputs_.low_entry());
      } else {
        code_("bmi {}", outputs_.low_entry());
      }
    }
    code_("bne {0}_far / adc #0 / {0}_near: sty sum_high / sta partial", label_);
    if (const std::optional<SumPlace> largest = outputs_.largest(0))
      code_("cmp {},x / tya / sbc {},x / bcc {} / lda partial", largest->middle, largest->top,
            outputs_.low_entry());
    code_("tay / dey");
    emit_start_load("lda", 0);
    code_("sec");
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

std::optional<Kernel> product_rows_kernel(const DotGroup& whole, int largest_single) {
  const DotGroup group = whole.without_constant_channels();
  const Channels& channels = group.channels;
  if (group.options.reu_bytes == 0 || group.dot.variable_weights || channels.count() < least_row_channels ||
      2 * channels.count() > std::min(256, group.options.longest_transfer) ||
      std::ranges::count(group.dot.weights, INT8_MIN) > 0) {
    return std::nullopt;
  }
  RowLayout layout(channels, largest_single);
  const bool is_as_asked = largest_single == all_rows || layout.short_taps > layout.tap_count() / 2;
  // Only with the zero point among the inputs do the bounds of a sum hold for its parts.
  const bool may_flush = group.dot.pool.empty() && channels.input_bounds.low <= channels.input_zero_point &&
                         channels.input_zero_point <= channels.input_bounds.high;
  if (!is_as_asked || layout.taps.empty() || (layout.is_long && !may_flush) ||
      layout.bytes() > group.options.reu_bytes) {
    return std::nullopt;
  }
  return ProductRows(group, std::move(layout)).generate();
}

}  // namespace nnc64::kernels::dot
