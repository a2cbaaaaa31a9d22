// Weight buckets in code that the 6502 writes for each channel in turn, so that a weight takes a byte or two.
// It is the input-buckets runtime with the roles swapped: a channel's weights are what is sorted, and a
// weight's column is the plane that its tap reads.
//
// If positions lie D bytes apart, input byte a goes to index a / D of plane a % D. One step of X then moves
// every tap to the next position.

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>

#include "compiler/kernels/dot/buckets_runtime.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/planes.h"
#include "compiler/kernels/dot/requantizer.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer, writing the code costs more than it saves.
constexpr int least_positions = 16;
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
  for (const Loop& loop : position_loops(dot)) {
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

class Planar {
 public:
  Planar(const DotGroup& group, Geometry geometry)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        geometry_(std::move(geometry)),
        requantizer_(group, ChannelChoice::selected),
        tables_(label_),
        setup_{.label = label_,
               .entries = channels_.taps,
               .source = label_ + "_weights",
               .columns_base = label_ + "_planes",
               .bias_low = label_ + "_bias",
               .bias_middle = label_ + "_bias+1",
               .bias_is_table = false},
        walk_(code_, label_, {"buckets_source", source_place, target_place, label_ + "_store+1"}) {}

  std::optional<Kernel> generate() {
    if (requantizer_.is_wide()) return std::nullopt;
    const int alignment = group_.is_lean ? 1 : 256;
    const int planes_start = (setup_.workspace_bytes() + alignment - 1) / alignment * alignment;
    code_("{}_planes = workspace+{} / {}:", label_, planes_start, label_);
    emit_copy();
    requantizer_.emit_start(code_);
    setup_.emit_call(code_);
    code_("lda #0 / sta {}_next_channel+1", label_);
    walk_.repeat({{channels_.count(), {presorts() ? presorted_bytes(channels_.taps) : channels_.taps}}},
                 [&] { emit_channel(); });
    code_("rts / {}_bias: / .word 0", label_);
    walk_.emit_counters();
    emit_compilation();
    requantizer_.emit_side_path(code_, tables_);
    setup_.emit_settings(code_);
    setup_.emit_column_tables(code_, geometry_.taps);
    emit_weights();
    tables_.emit(code_);
    return code_.finish(planes_start + geometry_.plane_count * geometry_.plane_pitch);
  }

 private:
  // Then the compiler sorts the weights, which takes twice the bytes.
  [[nodiscard]] bool presorts() const { return !group_.is_lean; }

  [[nodiscard]] bool clamps_early() const {
    return requantizer_.often_clamps_low() && channels_.taps >= least_taps_for_early_clamp && !group_.is_lean;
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
    tables_.emit_copy(code_, "biases", biases,
                      {label_ + "_bias", label_ + "_bias+1", label_ + "_bias_top+1"});
    if (clamps_early()) {
      const std::vector<int64_t> counts =
          channels_.for_each([&](int index) { return least_promising_count(index); });
      tables_.emit_copy(code_, "counts", counts, {label_ + "_least0+1", label_ + "_least1+1"});
    }
    code_("txa");
    walk_.start_plus_a(output_pointer,
                       fmt::format("{}{:+}", group_.output_address(), geometry_.first_output));
    code_("lda #>{0}_planes / sta buckets_columns_page / jsr {0}_compile", label_);
    emit_plane_scan(code_, walk_, geometry_.scan, geometry_.last_x > 255 ? label_ + "_next_page" : "", [&] {
      code_("lda #0 / tay / clc / jmp buckets_code / {0}_finish: tya / {0}_bias_top: adc #0", label_);
      requantizer_.emit(code_, tables_, SumForm::radix_255);
      code_("{}_store: sta a:0", label_);
    });
    walk_.abandon(output_pointer);
  }

  // Both subroutines keep X.
  void emit_compilation() {
    if (geometry_.last_x > 255) code_("{}_next_page: inc buckets_columns_page", label_);
    code_("{}_compile: txa / pha", label_);
    if (presorts()) {
      emit_presorted_lists(code_, channels_.taps);
    } else {
      code_("ldy #{} / lda #0 / jsr buckets_sort", byte_of(channels_.taps, 0));
    }
    code_("jsr buckets_compile / pla / tax");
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
    if (!presorts()) return emit_weights_by_channel(code_, label_, channels_);
    Bytes records;
    for (const Channel& channel : channels_.all)
      std::ranges::copy(presorted(channel.weights), std::back_inserter(records));
    code_.weights(label_ + "_weights", records);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  Geometry geometry_;
  Requantizer requantizer_;
  ChannelTables tables_;
  BucketsSetup setup_;
  Writer code_;
  Walk walk_;
};

}  // namespace

std::optional<Kernel> planar_kernel(const DotGroup& group) {
  const bool applies = group.channels.clamp && !group.dot.variable_weights &&
                       group.channels.taps <= most_bucket_entries &&
                       iterations(position_loops(group.dot)) >= least_positions;
  const std::optional<Geometry> geometry = applies ? geometry_of(group.dot, group.is_lean) : std::nullopt;
  return geometry ? Planar(group, *geometry).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot
