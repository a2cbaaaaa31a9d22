// The layer's own part of the input-buckets kernel; runtime6502/dot/buckets_sort.s explains the method.
//
// A short window is sorted where it lies. Of a long one, the inputs that are not at the zero point are first
// collected, and whenever they fill the lists their sums go into accumulators. Packed weights are unpacked
// then, a column for each input collected.

#include <algorithm>
#include <utility>

#include "compiler/kernels/dot/buckets_runtime.h"
#include "compiler/kernels/dot/columns.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/packed_columns.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int most_steps = 16 + 8;
// With so few entries every stretch of written code is short, and --slice can pause between them.
constexpr int most_entries_for_slices = 16;
constexpr int unpacked_bytes = 1024;

class InputBuckets {
 public:
  InputBuckets(const DotGroup& group, int capacity, std::optional<PackedColumns> packed = {})
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        outputs_(group, code_),
        requantizer_(outputs_.requantizer()),
        tables_(outputs_.tables()),
        packed_(std::move(packed)),
        columns_(group),
        window_(window_loops(group.dot)),
        run_(take_run(window_)),
        is_short_(channels_.taps <= capacity && !requantizer_.is_wide() && !packed_ &&
                  (window_.empty() || !group.dot.variable_weights)),
        entries_(std::min({channels_.taps, capacity, is_short_ ? 256 : 255})),
        load_{2 * entries_, most_steps},
        walk_(code_, label_,
              {is_short_ ? "buckets_source" : label_ + "_scan+1", outputs_.pointer(), label_ + "_column"}) {
    if (packed_) columns_.stride = packed_->column_bytes();
  }

  Kernel generate() {
    const BucketsSetup setup{
        .label = label_,
        .entries = entries_,
        .zero_point = channels_.input_zero_point,
        .source = is_short_ ? fmt::format("{}-{}", address_of(group_.dot.input), channels_.taps - run_)
                            : label_ + "_values",
        .columns_base = is_short_ ? columns_.first
                        : packed_ ? label_ + "_unpacked"
                                  : "0",
        .bias_low = start_of_sum(0),
        .bias_middle = start_of_sum(1)};
    int workspace_bytes = setup.workspace_bytes();
    const auto reserve = [&](std::string_view name, int bytes) {
      code_("{}_{} = workspace+{}", label_, name, std::exchange(workspace_bytes, workspace_bytes + bytes));
    };
    if (!is_short_) {
      reserve("values", entries_);
      reserve("sums", sum_bytes() * channels_.count());
    }
    if (packed_) {
      reserve("unpacked", entries_ * packed_->unpacked_bytes());
    } else if (!is_short_) {
      for (const char* name : {"columns_low", "columns_high"}) reserve(name, entries_);
    }
    code_("{}:", label_);
    setup.emit_call(code_);
    if (!is_short_) walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] { is_short_ ? emit_short_window() : emit_long_window(); });
    code_("rts");
    walk_.emit_counters();
    emit_channel_loop();
    if (!is_short_) emit_collection();
    if (is_short_ || packed_)
      setup.emit_column_tables(
          code_, offsets({{entries_, {packed_ ? packed_->unpacked_bytes() : columns_.stride}}}));
    setup.emit_settings(code_);
    outputs_.emit_rest();
    emit_weights();
    return code_.finish(workspace_bytes);
  }

 private:
  static constexpr int column = 2;  // the Walk's third pointer

  [[nodiscard]] int sum_bytes() const { return requantizer_.is_wide() ? 4 : 3; }

  [[nodiscard]] std::vector<int64_t> biases() const {
    return channels_.for_each([&](int index) { return radix_255_bytes(requantizer_.bias(index)); });
  }

  [[nodiscard]] std::string accumulator(int byte) const {
    return fmt::format("{}_sums+{}", label_, byte * channels_.count());
  }

  // The table of one byte of what each channel's sum starts from.
  std::string start_of_sum(int byte) {
    return is_short_ ? tables_.table("biases", biases(), byte) : accumulator(byte);
  }

  // Entries are numbered downwards, so the window's first run has the highest numbers.
  [[nodiscard]] int tap_of_entry(int entry) const {
    return is_short_ ? channels_.taps - (entry / run_ + 1) * run_ + entry % run_ : entry;
  }

  void emit_compilation() {
    if (entries_ <= most_entries_for_slices) {
      // The worst case takes all 64 lists, so one entry in each covers every digit.
      code_(".given buckets_entries = 1");
    } else {
      code_(".cycles {}", load_.compile_cycles());
    }
    code_("jsr buckets_compile");
  }

  void emit_short_window() {
    code_("ldy #{}", byte_of(channels_.taps, 0));
    walk_.repeat(with_pointer(window_, Outputs::input, run_), [&] {
      code_("tya / sec / sbc #{} / .given buckets_entries = {} / jsr buckets_sort", byte_of(run_, 0), run_);
    });
    emit_compilation();
    code_("jsr {}_channels", label_);
  }

  [[nodiscard]] int scan_length() const { return std::min(run_, std::clamp(entries_ / 2, 1, 64)); }

  void emit_long_window() {
    code_("ldx #{} / : / .passes {} / dex", byte_of(channels_.count(), 0), channels_.count());
    std::vector<std::string> places(sum_bytes());
    for (int byte = 0; byte < sum_bytes(); ++byte) places[byte] = accumulator(byte) + ",x";
    tables_.emit_copy(code_, "biases", biases(), places);
    code_("txa / bne :-");
    set_word(code_, "buckets_finish", label_ + "_accumulate");
    walk_.start(column, columns_.first);
    walk_.repeat(with_pointer(window_, column, run_ * columns_.stride), [&] {
      walk_.repeat_in_pieces({run_, {1, 0, columns_.stride}}, scan_length(),
                             [&](int length) { code_("ldy #{} / jsr {}_collect", length - 1, label_); });
    });
    walk_.abandon(column);
    set_word(code_, "buckets_finish", label_ + "_finish");
    code_("jsr {}_add_entries", label_);
  }

  // Runs the compiled code for each channel, from the last down.
  void emit_channel_loop() {
    code_.start_code();
    code_("{0}_channels: ldx #{1} / {0}_each_sum: / .passes {2}", label_, channels_.count() - 1,
          channels_.count());
    code_("lda #0 / tay / clc / .scratch buckets_notes_end");
    code_(".cycles {} / .goes {}_finish{} / jmp buckets_code", load_.sum_cycles(), label_,
          is_short_ ? "" : fmt::format(", {}_accumulate", label_));
    code_("{0}_finishes = {1} / {0}_finish: / .passes {0}_finishes", label_, channels_.count());
    emit_top_of_sum(false);
    outputs_.emit_take(outputs_.radix_255_form());
    code_("{}_next_channel: dex / {} {}_each_sum / rts", label_,
          channels_.count() <= 128 ? "bpl" : "cpx #$ff / bne", label_);
  }

  // Adds Y and the carry, which the runtime left, to the upper bytes of where the sum started.
  void emit_top_of_sum(bool accumulates) {
    code_("tya / adc {}", is_short_ ? tables_.operand("biases", biases(), 2) : accumulator(2) + ",x");
    if (accumulates) code_("sta {},x", accumulator(2));
    if (!requantizer_.is_wide()) return;
    code_("sta sum_high / tya / ora #$7f / bmi :+ / lda #0 / : adc {},x", accumulator(3));
    if (accumulates) code_("sta {},x", accumulator(3));
  }

  // X counts the entries. `collect` looks at the inputs from Y down to 0.
  void emit_collection() {
    const int zero = byte_of(channels_.input_zero_point, 0);
    code_("{}_accumulate: lda sum_low / sta {},x / lda sum_middle / sta {},x", label_, accumulator(0),
          accumulator(1));
    emit_top_of_sum(true);
    code_("jmp {}_next_channel", label_);

    code_("{0}_add_entries: txa / bne :+ / lda #{1} ; an entry that adds nothing / sta {0}_values / lda #1",
          label_, zero);
    code_(": tay / lda #0 / .given buckets_entries = {} / jsr buckets_sort", entries_);
    emit_compilation();
    code_("jmp {}_channels", label_);

    const std::vector<int> columns = offsets({{scan_length(), {columns_.stride}}});
    const std::vector<int64_t> multiples(columns.begin(), columns.end());
    code_.start_code(Alignment::in_page);
    code_("{0}_collect: / {0}_scan: / .passes {1} / lda a:1,y / cmp #{2} / bne :+ / dey / bpl {0}_scan / rts",
          label_, scan_length() + 1, zero);
    code_(": cpx #{} / bcs :+ / sta {}_values,x", entries_, label_);
    for (const int byte : {0, 1}) {
      code_("lda {},y / adc {}_column+{} / sta {}", tables_.table("multiples", multiples, byte), label_, byte,
            packed_ ? fmt::format("math_a+{}", byte)
                    : fmt::format("{}_columns_{},x", label_, byte == 0 ? "low" : "high"));
    }
    if (packed_) code_("jsr {}_unpack", label_);
    code_("inx / dey / bpl {}_scan / rts", label_);
    code_(
        ": / .passes {1} / tya / pha / .given {0}_finishes = 0 / jsr {0}_add_entries / pla / tay / ldx #0 / "
        "jmp {0}_scan",
        label_, channels_.taps > entries_ ? 1 : 0);
    code_("{}_column: / .word 0", label_);
  }

  void emit_weights() {
    if (packed_) return packed_->emit(code_, label_);
    std::vector<int> order(channels_.taps);
    for (int entry = 0; entry < channels_.taps; ++entry) order[entry] = tap_of_entry(entry);
    emit_columns(code_, group_, order);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  Writer code_;
  Outputs outputs_;
  const Requantizer& requantizer_;
  ChannelTables& tables_;
  std::optional<PackedColumns> packed_;
  Columns columns_;
  std::vector<Loop> window_;  // without the run
  int run_;
  bool is_short_;
  int entries_;
  BucketsLoad load_;
  Walk walk_;
};

}  // namespace

Kernel input_buckets_kernel(const DotGroup& group) {
  return InputBuckets(group.without_constant_channels(), most_bucket_entries).generate();
}

std::optional<Kernel> small_input_buckets_kernel(const DotGroup& group, int workspace_pages) {
  constexpr int bytes_for_an_entry = 17;
  const int room = 256 * workspace_pages - BucketsSetup{}.workspace_bytes() - 3 * group.channels.count();
  const int capacity = workspace_pages == 0 ? most_entries_for_slices : room / bytes_for_an_entry;
  if (capacity >= group.channels.taps || (workspace_pages > 0 && capacity <= most_entries_for_slices))
    return std::nullopt;
  return InputBuckets(group.without_constant_channels(), capacity).generate();
}

std::optional<Kernel> packed_input_buckets_kernel(const DotGroup& group) {
  std::optional<PackedColumns> packed = PackedColumns::of(group.channels);
  if (!packed) return std::nullopt;
  const int capacity = std::clamp(unpacked_bytes / packed->unpacked_bytes(), 8, 32);
  return InputBuckets(group, capacity, std::move(packed)).generate();
}

}  // namespace nnc64::kernels::dot
