// Weight buckets in code that the 6502 writes for each channel in turn, so that a weight takes a byte or two.
// It is the input-buckets runtime with the roles swapped: a channel's weights are what is sorted, and a
// weight's column is the plane that its tap reads.
//
// If positions lie D bytes apart, input byte a goes to index a / D of plane a % D. One step of X then moves
// every tap to the next position. A window of over 256 taps is taken in equal parts, whose sums build up in
// the workspace. A pool is kept in the output, which starts from -128.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <iterator>
#include <numeric>

#include "compiler/kernels/dot/buckets_runtime.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/planes.h"
#include "compiler/kernels/dot/requantizer.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer, or with fewer than twice the channels, sorting the inputs instead costs less.
constexpr int least_positions = 16;
// With more, the input buckets are faster for long windows.
constexpr int most_channels_in_parts = 16;
constexpr int most_plane_bytes = 20'000;
// With fewer, testing for the low clamp after the high digits costs more than it saves.
constexpr int least_taps_for_early_clamp = 48;

struct Geometry {
  std::vector<ScanLoop> scan;
  int first_input = 0;  // from the Dot's own first input and output
  int first_output = 0;
  int input_bytes = 0;
  int plane_count = 0;
  int plane_pitch = 0;
  std::vector<int> taps;  // where each lies in the planes
  int last_x = 0;
};

// The whole input is copied first, so the positions may run forwards even if the Dot's do not.
std::optional<Geometry> geometry_of(const fixed::Dot& dot, bool compact) {
  Geometry geometry;
  std::vector<Loop> loops = position_loops(dot);
  std::ranges::copy(pool_loops(dot), std::back_inserter(loops));
  if (!dot.pool.empty())
    std::ranges::stable_sort(loops, {}, [](const Loop& loop) { return -std::abs(loop.strides[0]); });
  for (const Loop& loop : loops) {
    const int sign = loop.strides[0] < 0 ? -1 : 1;
    if (sign < 0) {
      geometry.first_input += (loop.count - 1) * loop.strides[0];
      geometry.first_output += (loop.count - 1) * loop.strides[1];
    }
    geometry.scan.push_back({loop.count, sign * loop.strides[0], sign * loop.strides[1]});
    geometry.plane_count = std::gcd(geometry.plane_count, loop.strides[0]);
  }
  if (geometry.plane_count == 0) return std::nullopt;
  int inner_reach = 0;
  for (auto loop = geometry.scan.rbegin(); loop != geometry.scan.rend(); ++loop) {
    loop->plane_stride /= geometry.plane_count;
    if (loop->plane_stride < inner_reach) return std::nullopt;
    inner_reach = loop->count * loop->plane_stride;
    geometry.last_x += inner_reach - loop->plane_stride;
  }

  geometry.taps = offsets(window_loops(dot));
  const auto [first_tap, last_tap] = std::ranges::minmax(geometry.taps);
  geometry.first_input += first_tap;
  geometry.input_bytes = geometry.last_x * geometry.plane_count + last_tap - first_tap + 1;
  const auto length = static_cast<unsigned>((geometry.input_bytes - 1) / geometry.plane_count + 1);
  // Then no read crosses a page.
  geometry.plane_pitch = static_cast<int>(length <= 256 && !compact ? std::bit_ceil(length) : length);
  if (geometry.plane_count * geometry.plane_pitch > most_plane_bytes) return std::nullopt;
  for (int& tap : geometry.taps) {
    tap = (tap - first_tap) % geometry.plane_count * geometry.plane_pitch +
          (tap - first_tap) / geometry.plane_count;
  }
  return geometry;
}

int window_count(const fixed::Dot& dot) {
  return iterations(position_loops(dot)) * iterations(pool_loops(dot));
}

class WeightBuckets {
 public:
  WeightBuckets(const DotGroup& group, Geometry geometry)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        geometry_(std::move(geometry)),
        parts_((channels_.taps - 1) / most_bucket_entries + 1),
        entries_((channels_.taps - 1) / parts_ + 1),
        requantizer_(group, ChannelChoice::selected),
        tables_(label_),
        setup_{.label = label_,
               .entries = entries_,
               .source = label_ + "_weights",
               .columns_base = label_ + "_planes",
               .bias_low = label_ + "_bias",
               .bias_middle = label_ + "_bias+1",
               .bias_is_table = false},
        walk_(code_, label_,
              {"buckets_source", source_place, target_place, label_ + "_store+1", "compile_column_low+1",
               "compile_column_high+1"}) {}

  std::optional<Kernel> generate() {
    if (requantizer_.is_wide() || (pools() && !std::ranges::all_of(channels_.all, rises)))
      return std::nullopt;
    const int alignment = group_.is_lean ? 1 : 256;
    const int sums_end = setup_.workspace_bytes() + (parts_ > 1 ? 3 * window_count(group_.dot) : 0);
    const int planes_start = (sums_end + alignment - 1) / alignment * alignment;
    code_("{}_planes = workspace+{} / {}:", label_, planes_start, label_);
    emit_copy();
    requantizer_.emit_start(code_);
    setup_.emit_call(code_);
    code_("lda #0 / sta {}_next_channel+1", label_);
    walk_.repeat({{channels_.count(), {parts_ * part_bytes()}}}, [&] { emit_channel(); });
    code_("rts / {}_bias: / .res 3", label_);
    walk_.emit_counters();
    emit_compilation();
    if (parts_ > 1) emit_partial_sums();
    if (pools()) emit_start_of_pools();
    requantizer_.emit_side_path(code_, tables_);
    setup_.emit_settings(code_);
    geometry_.taps.resize(static_cast<size_t>(parts_) * entries_);
    setup_.emit_column_tables(code_, geometry_.taps);
    emit_weights();
    tables_.emit(code_);
    return code_.finish(planes_start + geometry_.plane_count * geometry_.plane_pitch);
  }

 private:
  // Then the compiler sorts the weights, which takes twice the bytes.
  [[nodiscard]] bool presorts() const { return !group_.is_lean; }
  [[nodiscard]] bool pools() const { return !group_.dot.pool.empty(); }
  [[nodiscard]] int part_bytes() const { return presorts() ? presorted_bytes(entries_) : entries_; }

  // The weights of each part of each channel in turn. Zeros fill the last part up.
  [[nodiscard]] std::vector<std::vector<int8_t>> all_parts() const {
    std::vector<std::vector<int8_t>> parts;
    for (const Channel& channel : channels_.all) {
      for (int first = 0; first < parts_ * entries_; first += entries_) {
        parts.emplace_back(channel.weights.begin() + first,
                           channel.weights.begin() + std::min(first + entries_, channels_.taps));
        parts.back().resize(entries_);
      }
    }
    return parts;
  }

  [[nodiscard]] BucketsLoad heaviest_load() const {
    BucketsLoad heaviest;
    for (const std::vector<int8_t>& part : all_parts()) {
      int count = 0;
      Digits deepest{0, 1};
      for (const int8_t weight : part) {
        const Digits digits = digits_of(weight);
        count += (digits.high != 0 ? 1 : 0) + (digits.low != 0 ? 1 : 0);
        deepest = {std::max(deepest.high, std::abs(digits.high)),
                   std::max(deepest.low, std::abs(digits.low))};
      }
      heaviest = {std::max(heaviest.digits, count), std::max(heaviest.steps, deepest.high + deepest.low)};
    }
    return heaviest;
  }

  [[nodiscard]] bool clamps_early() const {
    return requantizer_.often_clamps_low() && channels_.taps >= least_taps_for_early_clamp &&
           !group_.is_lean && parts_ == 1;
  }

  // What the runtime's sum of weight * input lacks.
  [[nodiscard]] int64_t missing_constant(int index) const {
    return requantizer_.bias(index) - channels_.input_zero_point * channels_.all[index].weight_sum();
  }

  // 16 times the high chain is at most 255 * (its count + 1). Below this count, no low chain can lift the
  // sum above 0.
  [[nodiscard]] int64_t least_promising_count(int index) const {
    int64_t headroom = -missing_constant(index);
    for (const int8_t weight : channels_.all[index].weights) {
      const Digits digits = digits_of(weight);
      headroom += 16 * (digits.high > 0 ? 128 * digits.high : -127 * digits.high);  // the high chain's excess
      headroom -= digits.low > 0 ? 127 * digits.low : -128 * digits.low;
    }
    return std::clamp<int64_t>(headroom / 255, 0, UINT16_MAX);
  }

  // The first planes may have one more input than the rest.
  void emit_copy() {
    const int planes = geometry_.plane_count;
    const int longer_planes = geometry_.input_bytes % planes;
    for (const auto& [first, count] :
         {std::pair(0, longer_planes), std::pair(longer_planes, planes - longer_planes)}) {
      const int length = (geometry_.input_bytes - first + planes - 1) / planes;
      if (count == 0 || length == 0) continue;
      walk_.start(source_pointer,
                  fmt::format("{}{:+}", address_of(group_.dot.input), geometry_.first_input + first));
      walk_.start(target_pointer, fmt::format("{}_planes+{}", label_, first * geometry_.plane_pitch));
      emit_plane_copy(code_, walk_, {{count, 1, geometry_.plane_pitch}, {length, planes, 1}}, group_.is_lean);
    }
  }

  void emit_channel() {
    code_("{0}_next_channel: ldx #0 / inc {0}_next_channel+1", label_);
    requantizer_.emit_selection(code_);
    const std::vector<int64_t> biases =
        channels_.for_each([&](int index) { return radix_255_bytes(missing_constant(index)); });
    tables_.emit_copy(
        code_, "biases", biases,
        {label_ + "_bias", label_ + "_bias+1", parts_ > 1 ? label_ + "_bias+2" : label_ + "_bias_top+1"});
    if (clamps_early()) {
      const std::vector<int64_t> counts =
          channels_.for_each([&](int index) { return least_promising_count(index); });
      tables_.emit_copy(code_, "counts", counts, {label_ + "_least0+1", label_ + "_least1+1"});
    }
    if (pools()) code_("jsr {}_start_pools", label_);
    if (parts_ > 1) code_("lda #0 / sta {}_part", label_);
    walk_.repeat(merged({{parts_, {part_bytes(), 0, 0, 0, entries_, entries_}}}), [&] { emit_scan(); });
  }

  void emit_scan() {
    code_("lda {}_next_channel+1", label_);
    walk_.start_plus_a(output_pointer,
                       fmt::format("{}{:+}", group_.output_address(), geometry_.first_output - 1));
    if (parts_ > 1) code_("jsr {}_start_part", label_);
    code_("lda #>{0}_planes / sta buckets_columns_page / jsr {0}_compile", label_);
    emit_plane_scan(code_, walk_, geometry_.scan, geometry_.last_x > 255 ? label_ + "_next_page" : "", [&] {
      if (parts_ > 1) code_("jsr {}_resume", label_);
      code_("lda #0 / tay / clc / .scratch buckets_notes_end");
      code_(".cycles {1} / .goes {0}_finish / jmp buckets_code", label_,
            heaviest_load().sum_cycles() + (clamps_early() ? 40 : 0));
      code_("{0}_finish: tya / {0}_bias_top: adc {1}", label_, parts_ > 1 ? label_ + "_bias+2" : "#0");
      if (parts_ > 1)
        code_("jsr {0}_keep / ldy {0}_part / cpy #{1} / bne {0}_stored / lda sum_high", label_, parts_);
      requantizer_.emit(code_, tables_, SumForm::radix_255);
      if (pools()) {
        code_("ldy {0}_store+1 / sty {0}_peek+1 / ldy {0}_store+2 / sty {0}_peek+2", label_);
        code_("tay / sec / {0}_peek: sbc a:0 / bvc :+ / eor #$80 / : bmi {0}_stored / tya", label_);
      }
      code_("{0}_store: sta a:0 / {0}_stored:", label_);
    });
    walk_.abandon(output_pointer);
  }

  // Parts count from 1. Each after the first starts a position's sum from what the one before it kept.
  void emit_partial_sums() {
    code_("{0}_part: / .byte 0 / {0}_start_part: inc {0}_part", label_);
    for (const char* operand : {"_kept+1", "_keeps+1"})
      set_word(code_, label_ + operand, fmt::format("workspace+{}", setup_.workspace_bytes()));
    code_("rts / {0}_resume: ldy {0}_part / dey / beq :++ / ldy #2", label_);
    code_(": / .passes 3 / {0}_kept: lda a:1,y / sta {0}_bias,y / dey / bpl :- / : rts", label_);
    code_(
        "{0}_keep: sta sum_high / ldy #2 / : / .passes 3 / lda sum_low,y / {0}_keeps: sta a:0,y / dey / bpl "
        ":-",
        label_);
    code_("clc / lda {0}_kept+1 / adc #3 / sta {0}_kept+1 / sta {0}_keeps+1", label_);
    code_("bcc :+ / inc {0}_kept+2 / inc {0}_keeps+2 / : rts", label_);
  }

  // Sets the outputs of channel X to the lowest.
  void emit_start_of_pools() {
    Walk walk(code_, label_ + "_pools", {"math_b", "math_a"});
    std::vector<Loop> loops = position_loops(group_.dot);
    for (Loop& loop : loops) loop.strides[0] = 0;
    code_("{}_start_pools: txa", label_);
    walk.start_plus_a(1, group_.output_address());
    code_("ldy #0");
    walk.repeat(merged(loops), [&] { code_("lda #$80 / sta (math_a),y"); });
    code_("rts");
    walk.emit_counters();
  }

  // Both subroutines keep X.
  void emit_compilation() {
    if (geometry_.last_x > 255) code_("{}_next_page: inc buckets_columns_page", label_);
    code_("{}_compile: txa / pha", label_);
    if (presorts()) {
      emit_presorted_lists(code_, entries_);
    } else {
      code_("ldy #{} / lda #0 / .given buckets_entries = {} / jsr buckets_sort", byte_of(entries_, 0),
            entries_);
    }
    code_(".cycles {} / jsr buckets_compile / pla / tax", heaviest_load().compile_cycles());
    if (!clamps_early()) return code_("rts");
    code_("lda buckets_low_chain / sta {0}_low_chain+1 / lda buckets_low_chain+1 / sta {0}_low_chain+2",
          label_);
    set_word(code_, "buckets_low_chain", label_ + "_between_chains");
    code_("rts / {}_between_chains: lda buckets_high_part_high / sec / sbc buckets_excess_high / tay",
          label_);
    code_("lda buckets_high_part_middle / {0}_least0: cmp #0 / tya / {0}_least1: sbc #0 / bcc {0}_low",
          label_);
    code_("lda #0 / tay / clc / {}_low_chain: jmp a:0", label_);
  }

  void emit_weights() {
    Bytes records;
    for (const std::vector<int8_t>& part : all_parts())
      std::ranges::copy(presorts() ? presorted(part) : Bytes(part.begin(), part.end()),
                        std::back_inserter(records));
    code_.weights(label_ + "_weights", records);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  Geometry geometry_;
  int parts_;
  int entries_;  // of each part
  Requantizer requantizer_;
  ChannelTables tables_;
  BucketsSetup setup_;
  Writer code_;
  Walk walk_;
};

}  // namespace

std::optional<Kernel> weight_buckets_kernel(const DotGroup& group) {
  const bool applies =
      group.channels.clamp && !group.dot.variable_weights && !group.dot.pools_by_mean &&
      window_count(group.dot) >= std::max(least_positions, 2 * group.channels.count()) &&
      (group.channels.taps <= most_bucket_entries || group.channels.count() <= most_channels_in_parts);
  const std::optional<Geometry> geometry = applies ? geometry_of(group.dot, group.is_lean) : std::nullopt;
  return geometry ? WeightBuckets(group, *geometry).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot
