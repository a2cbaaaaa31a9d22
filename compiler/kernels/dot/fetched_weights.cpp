// The layer's own part of the fetched-weights kernel; runtime6502/dot/fetched_weights.s explains the method.
//
// The REU holds a row for each channel, from the last down, and moves its address on by itself. The rows lie
// in pieces that are aligned to their size, so that none meets the wrap at 512 KB. The code that the 6502
// writes for the first group of channels serves all further groups.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "compiler/kernels/dot/buckets_runtime.h"
#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/split_products.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer, writing the code costs more than it saves.
constexpr int least_fetched_taps = 48;
constexpr int least_fetched_channels = 48;
// The code for more would not fit in RAM.
constexpr int most_fetched_taps = 1020;
constexpr int least_rows_in_a_piece = 16;

// These follow runtime6502/dot/fetched_weights.s.
constexpr int inputs_in_a_block = 255;
constexpr int slots_in_a_page = 21;
constexpr int slots_after_their_counting = 10;
constexpr int slot_bytes = 5;
constexpr int counting_bytes = 7;
constexpr int most_split_inputs = 3 * 8;  // in one chain
constexpr int most_notes = 15 + 7;

// Each slot is `adc a:0 / bvs count`, where count is `iny / bcc back / dey / dey / bcs back`.
Bytes page_of_slots() {
  constexpr int first_slot = slots_after_their_counting * counting_bytes;
  constexpr int slots_end = first_slot + slots_in_a_page * slot_bytes;
  Bytes page(256);
  const auto put = [&](int at, std::initializer_list<int> bytes) {
    for (const int byte : bytes) page[at++] = byte_of(byte, 0);
  };
  put(slots_end, {0x4c, first_slot, 0});
  for (int slot = 0; slot < slots_in_a_page; ++slot) {
    const int back = first_slot + (slot + 1) * slot_bytes;
    const int count =
        slot * counting_bytes + (slot < slots_after_their_counting ? 0 : slots_end + 3 - first_slot);
    put(back - slot_bytes, {0x6d, 0, 0, 0x70, count - back});
    put(count, {0xc8, 0x90, back - (count + 3), 0x88, 0x88, 0xb0, back - (count + counting_bytes)});
  }
  return page;
}

// How far the count of overflows can move either way, in any channel of the layer.
int count_reach(const fixed::Dot& dot) {
  const size_t taps = dot.weights.size() / dot.channels;
  int largest = 0;
  for (size_t first = 0; first < dot.weights.size(); first += taps) {
    int sum = 0;
    for (size_t tap = 0; tap < taps; ++tap) sum += std::abs(dot.weights[first + tap]);
    largest = std::max(largest, sum + std::min(sum, most_split_inputs * INT8_MAX));
  }
  // Adding up the notes can overflow for every other one, and the ending counts up to three more.
  return largest / 255 + 13;
}

struct FetchedRows {
  int taps = 0;

  [[nodiscard]] int blocks() const { return (taps - 1) / inputs_in_a_block + 1; }
  [[nodiscard]] int row_bytes() const { return taps + blocks(); }
  [[nodiscard]] int piece_bytes() const {
    return static_cast<int>(std::bit_ceil(static_cast<unsigned>(least_rows_in_a_piece * row_bytes())));
  }
  [[nodiscard]] int rows_in_a_piece() const { return piece_bytes() / row_bytes(); }
  [[nodiscard]] int start_of(int row) const {
    return row / rows_in_a_piece() * piece_bytes() + row % rows_in_a_piece() * row_bytes();
  }
  [[nodiscard]] int bytes(int rows) const { return start_of(rows - 1) + row_bytes(); }

  [[nodiscard]] Bytes of(const Channels& channels) const {
    Bytes table(bytes(channels.count()));
    for (int row = 0; row < channels.count(); ++row) {
      const std::vector<int8_t>& weights = channels.all[channels.count() - 1 - row].weights;
      for (int tap = 0; tap < taps; ++tap)
        table[start_of(row) + tap + tap / inputs_in_a_block + 1] = ones_complement(weights[tap]);
    }
    return table;
  }
};

class FetchedWeights {
 public:
  explicit FetchedWeights(const DotGroup& group)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        rows_{channels_.taps},
        outputs_(group, code_),
        walk_(code_, label_, {"", outputs_.pointer()}) {}

  std::optional<Kernel> generate() {
    const int reach = count_reach(group_.dot);
    if (outputs_.requantizer().is_wide() || reach > INT8_MAX) return std::nullopt;
    code_.reu_table({label_ + "_rows", rows_.bytes(channels_.count()),
                     [rows = rows_, channels = channels_] { return rows.of(channels); },
                     rows_.piece_bytes()});
    code_("{}:", label_);
    if (group_.first_channel == 0) {
      emit_sorting();
      emit_writing(reach);
    }
    emit_endings();
    outputs_.emit_windows(walk_, [&] { emit_pieces(); });
    code_("rts");
    emit_channel_loop();
    outputs_.emit_rest();
    return code_.finish(code_start() + 256 * code_pages());
  }

 private:
  [[nodiscard]] int weights_start() const { return 3 * 256 * rows_.blocks(); }
  [[nodiscard]] int code_start() const { return weights_start() + 256 * rows_.blocks(); }
  [[nodiscard]] int most_slots() const {
    return 2 * (channels_.taps + most_split_inputs + 2) + 3 * most_notes;
  }
  [[nodiscard]] int code_pages() const { return most_slots() / slots_in_a_page + 1; }
  [[nodiscard]] int bursts(int bytes) const { return (bytes - 1) / group_.options.longest_transfer + 1; }

  // The first block comes last, and keeps its heads where they are.
  void emit_sorting() {
    const int zero_point = channels_.input_zero_point;
    code_("lda #{} / sta buckets_test+1 / lda #{} / sta buckets_rounding", byte_of(zero_point, 0),
          rounding_for(zero_point));
    code_("lda #>workspace / jsr fetched_keep_heads");
    for (int block = rows_.blocks() - 1; block >= 0; --block) {
      const int first = block * inputs_in_a_block;
      const int count = std::min(channels_.taps - first, inputs_in_a_block);
      set_word(code_, "buckets_source", fmt::format("{}{:+}", address_of(group_.dot.input), first - 1));
      set_word(code_, "buckets_high_links", fmt::format("workspace+{}", 768 * block + 256));
      set_word(code_, "buckets_low_links", fmt::format("workspace+{}", 768 * block + 512));
      code_("ldy #{} / lda #1 / .given buckets_entries = {} / jsr buckets_sort", byte_of(count + 1, 0),
            count);
      if (block > 0) code_("lda #>(workspace+{}) / jsr fetched_keep_heads", 768 * block);
    }
  }

  void emit_writing(int head_start) {
    code_.reu_table({.label = "fetched_slots", .bytes = 256, .contents = page_of_slots, .is_shared = true});
    set_word(code_, "fetched_slots_page", "fetched_slots >> 8");
    code_("lda #>(workspace+{}) / sta fetched_weights_page", weights_start());
    code_("lda #>(workspace+{}) / sta fetched_code_page", code_start());
    code_("lda #{} / sta fetched_head_start", head_start);
    const int zero_list = zero_list_for(channels_.input_zero_point);
    code_("ldx #buckets_high_lists+{} / lda #{}", zero_list, std::max(zero_list, 16 - zero_list));
    const int visits = 3 * (16 + 8);
    code_(".cycles {} / jsr fetched_write", 75 * most_slots() + code_pages() * (320 + 25 * bursts(256)) +
                                                visits * (300 + 150 * rows_.blocks()));
  }

  void emit_endings() {
    const std::vector<int64_t> biases =
        channels_.for_each([&](int index) { return radix_255_bytes(outputs_.requantizer().bias(index)); });
    code_("lda #$7d ; adc bias,x / sta sums_bias_low / sta sums_bias_middle");
    set_word(code_, "sums_bias_low+1", outputs_.tables().table("biases", biases, 0));
    set_word(code_, "sums_bias_middle+1", outputs_.tables().table("biases", biases, 1));
    top_of_bias_ = outputs_.tables().operand("biases", biases, 2);
    set_word(code_, "buckets_finish", label_ + "_finish");
  }

  void emit_pieces() {
    code_("ldx #{}", channels_.count() - 1);
    for (int row = 0; row < channels_.count(); row += rows_.rows_in_a_piece()) {
      const int count = std::min(rows_.rows_in_a_piece(), channels_.count() - row);
      set_word(code_, "reu_address+1", fmt::format("({}_rows+{}) >> 8", label_, rows_.start_of(row)));
      code_("lda #{1} / .given {0}_in_piece = {2} / jsr {0}_piece", label_,
            byte_of(channels_.count() - 1 - row - count, 0), count);
    }
  }

  // Runs from channel X down to the one above A.
  void emit_channel_loop() {
    code_.start_code();
    code_("{0}_in_piece = {1} / {0}_piece: sta {0}_last+1 / lda #0 / sta reu_address / sta reu_length+1",
          label_, std::min(rows_.rows_in_a_piece(), channels_.count()));
    code_("{0}_each_sum: / .passes {0}_in_piece", label_);
    set_word(code_, "reu_c64_address", fmt::format("workspace+{}", weights_start()));
    for (int left = rows_.row_bytes(); left > 0; left -= group_.options.longest_transfer) {
      const int length = std::min(left, group_.options.longest_transfer);
      code_("lda #{} / sta reu_length", byte_of(length, 0));
      if (length > 255) code_("lda #{} / sta reu_length+1", byte_of(length, 1));
      code_("lda #reu_fetch_at_once / .cycles {} / sta reu_command", length);
    }
    code_("lda #0 / clc / .scratch buckets_notes_end / .cycles {} / .goes {}_finish",
          18 * most_slots() + 3 * code_pages() + 9 * most_notes + 190, label_);
    code_("jmp workspace+{}+fetched_first_slot / {}_finish: tya / adc {}", code_start(), label_,
          top_of_bias_);
    outputs_.emit_take(SumForm::radix_255);
    code_("dex / {0}_last: cpx #0 / bne {0}_each_sum / rts", label_);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  FetchedRows rows_;
  Writer code_;
  Outputs outputs_;
  Walk walk_;
  std::string top_of_bias_;
};

}  // namespace

std::optional<Kernel> fetched_weights_kernel(const DotGroup& group) {
  const fixed::Dot& dot = group.dot;
  std::vector<Loop> window = window_loops(dot);
  const int taps = group.channels.taps;
  const bool is_dense = position_loops(dot).empty() && dot.pool.empty() && take_run(window) == taps;
  const bool applies = is_dense && !dot.variable_weights && dot.channels >= least_fetched_channels &&
                       taps >= least_fetched_taps && taps <= most_fetched_taps &&
                       FetchedRows{taps}.bytes(dot.channels) <= group.options.reu_bytes &&
                       std::ranges::count(dot.weights, INT8_MIN) == 0;
  return applies ? FetchedWeights(group).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot
