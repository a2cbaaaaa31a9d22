// The layer's own part of the input-buckets kernel; runtime6502/dot/buckets_sort.s explains the method.
//
// A short window is sorted where it lies. Of a long one, the inputs that are not at the zero point are first
// collected, and whenever they fill the lists their sums go into accumulators.

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "compiler/kernels/dot/buckets_runtime.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {
namespace {

class InputBuckets {
 public:
  InputBuckets(const DotGroup& group, int capacity)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        requantizer_(group),
        tables_(label_),
        window_(window_loops(group.dot)),
        run_(take_run(window_)),
        is_short_(channels_.taps <= capacity && !requantizer_.is_wide() &&
                  (window_.empty() || !group.dot.variable_weights)),
        entries_(std::min({channels_.taps, capacity, is_short_ ? 256 : 255})),
        column_stride_(group.dot.variable_weights ? group.dot.channels : channels_.count()),
        walk_(
            code_, label_,
            {is_short_ ? "buckets_source" : label_ + "_scan+1", group.output_pointer(), label_ + "_column"}) {
  }

  Kernel generate() {
    const std::vector<Loop> positions = position_loops(group_.dot);
    const BucketsSetup setup{
        .label = label_,
        .entries = entries_,
        .zero_point = channels_.input_zero_point,
        .source = is_short_ ? fmt::format("{}-{}", address_of(group_.dot.input), channels_.taps - run_)
                            : label_ + "_values",
        .columns_base = is_short_ ? first_column() : "0",
        .bias_low = start_of_sum(0),
        .bias_middle = start_of_sum(1)};
    int workspace_bytes = setup.workspace_bytes();
    const auto reserve = [&](std::string_view name, int bytes) {
      code_("{}_{} = workspace+{}", label_, name, std::exchange(workspace_bytes, workspace_bytes + bytes));
    };
    if (!is_short_) {
      for (const char* name : {"values", "columns_low", "columns_high"}) reserve(name, entries_);
      reserve("sums", sum_bytes() * channels_.count());
    }
    code_("{}:", label_);
    requantizer_.emit_start(code_);
    setup.emit_call(code_);
    if (group_.stores_through_pointer()) walk_.start(output, group_.output_address());
    if (!is_short_) walk_.start(input, address_of(group_.dot.input));
    walk_.repeat(positions, [&] { is_short_ ? emit_short_position() : emit_long_position(); });
    code_("rts");
    walk_.emit_counters();
    emit_channel_loop();
    is_short_ ? setup.emit_column_tables(code_, offsets({{entries_, {column_stride_}}})) : emit_collection();
    setup.emit_settings(code_);
    tables_.emit(code_);
    emit_weights();
    return code_.finish(workspace_bytes);
  }

 private:
  enum Pointer { input, output, column };

  // Takes the innermost loop out of `window` if its inputs lie side by side, and returns how many do.
  static int take_run(std::vector<Loop>& window) {
    if (window.empty() || window.back().strides.front() != 1) return 1;
    const int run = window.back().count;
    window.pop_back();
    return run;
  }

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

  [[nodiscard]] std::string first_column() const {
    const auto& variable = group_.dot.variable_weights;
    return variable ? fmt::format("{}+{}", address_of(*variable), group_.first_channel) : label_ + "_weights";
  }

  // Entries are numbered downwards, so the window's first run has the highest numbers.
  [[nodiscard]] int tap_of_entry(int entry) const {
    return is_short_ ? channels_.taps - (entry / run_ + 1) * run_ + entry % run_ : entry;
  }

  // The window's outer loops, in which `pointer` also moves by `per_run` for each run.
  [[nodiscard]] std::vector<Loop> run_loops(Pointer pointer, int per_run) const {
    std::vector<Loop> loops = window_;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
      loop->strides.resize(column + 1);
      loop->strides[pointer] += per_run;
      per_run *= loop->count;
    }
    return loops;
  }

  void emit_short_position() {
    code_("ldy #{}", byte_of(channels_.taps, 0));
    walk_.repeat(run_loops(input, run_),
                 [&] { code_("tya / sec / sbc #{} / jsr buckets_sort", byte_of(run_, 0)); });
    code_("jsr buckets_compile / jsr {}_channels", label_);
  }

  [[nodiscard]] int scan_length() const { return std::min(run_, std::clamp(entries_ / 2, 1, 64)); }

  void emit_long_position() {
    code_("ldx #{} / : dex", byte_of(channels_.count(), 0));
    std::vector<std::string> places(sum_bytes());
    for (int byte = 0; byte < sum_bytes(); ++byte) places[byte] = accumulator(byte) + ",x";
    tables_.emit_copy(code_, "biases", biases(), places);
    code_("txa / bne :-");
    set_word(code_, "buckets_finish", label_ + "_accumulate");
    walk_.start(column, first_column());
    walk_.repeat(run_loops(column, run_ * column_stride_), [&] {
      walk_.repeat_in_pieces({run_, {1, 0, column_stride_}}, scan_length(),
                             [&](int length) { code_("ldy #{} / jsr {}_collect", length - 1, label_); });
    });
    walk_.abandon(column);
    set_word(code_, "buckets_finish", label_ + "_finish");
    code_("jsr {}_add_entries", label_);
  }

  // Runs the compiled code for each channel, from the last down.
  void emit_channel_loop() {
    code_.start_code();
    code_("{0}_channels: ldx #{1} / jmp {0}_start_channel", label_, channels_.count() - 1);
    code_("{}_finish:", label_);
    emit_top_of_sum(false);
    requantizer_.emit(code_, tables_, requantizer_.is_wide() ? SumForm::wide_radix_255 : SumForm::radix_255);
    group_.emit_store(code_);
    code_("{}_next_channel: dex", label_);
    code_("{} {}_last_channel_done", channels_.count() <= 128 ? "bmi" : "cpx #$ff / beq", label_);
    code_("{0}_start_channel: lda #0 / tay / clc / jmp buckets_code / {0}_last_channel_done: rts", label_);
    requantizer_.emit_side_path(code_, tables_);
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
    code_(": tay / lda #0 / jsr buckets_sort / jsr buckets_compile / jmp {}_channels", label_);

    const std::vector<int> columns = offsets({{scan_length(), {column_stride_}}});
    const std::vector<int64_t> multiples(columns.begin(), columns.end());
    code_.start_code(Alignment::in_page);
    code_(
        "{0}_collect: / {0}_scan: lda a:0,y / cmp #{1} / "
        "bne :+ / dey / bpl {0}_scan / rts",
        label_, zero);
    code_(": cpx #{0} / bcs :+ / sta {1}_values,x / lda {2},y / adc {1}_column / sta {1}_columns_low,x",
          entries_, label_, tables_.table("multiples", multiples, 0));
    code_("lda {1},y / adc {0}_column+1 / sta {0}_columns_high,x / inx / dey / bpl {0}_scan / rts", label_,
          tables_.table("multiples", multiples, 1));
    code_(": tya / pha / jsr {0}_add_entries / pla / tay / ldx #0 / beq {0}_scan / {0}_column: / .word 0",
          label_);
  }

  void emit_weights() {
    if (group_.dot.variable_weights) return;
    Bytes weights;
    for (int entry = 0; entry < channels_.taps; ++entry) {
      for (const Channel& channel : channels_.all)
        weights.push_back(channel.weights[tap_of_entry(entry)] + 128);
    }
    // Then no column crosses a page.
    const bool aligns =
        std::has_single_bit(channels_.all.size()) && channels_.count() >= 32 && !group_.is_lean;
    code_.weights(label_ + "_weights", weights, aligns ? Alignment::on_page : Alignment::anywhere);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  Requantizer requantizer_;
  ChannelTables tables_;
  std::vector<Loop> window_;  // without the run
  int run_;
  bool is_short_;
  int entries_;
  int column_stride_;
  Writer code_;
  Walk walk_;
};

}  // namespace

Kernel input_buckets_kernel(const DotGroup& group) {
  return InputBuckets(group, most_bucket_entries).generate();
}

std::optional<Kernel> small_input_buckets_kernel(const DotGroup& group, int capacity) {
  if (!group.is_lean || group.channels.taps <= capacity) return std::nullopt;
  return InputBuckets(group, capacity).generate();
}

}  // namespace nnc64::kernels::dot
