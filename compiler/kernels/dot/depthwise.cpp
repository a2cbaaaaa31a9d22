// A depthwise convolution, one channel at a time. The channel is copied to a padded plane of unsigned bytes,
// a PlaneSum is set up for its weights, and X then runs through the plane.

#include "compiler/kernels/dot/depthwise.h"

#include <algorithm>

#include "compiler/kernels/dot/plane_sums.h"
#include "compiler/kernels/dot/planes.h"
#include "compiler/kernels/dot/split_products.h"

namespace nnc64::kernels::dot {
namespace {

// With fewer positions, what these do for each channel costs more than they save.
constexpr int least_positions_for_horner = 16;
constexpr int least_positions_for_fetching = 16;
// Larger planes are seldom blank.
constexpr int most_straight_blanks = 64;

// How much of the padded picture the windows cover in one direction.
int covered(const fixed::Slide& slide) {
  return (slide.output_size - 1) * slide.stride + (slide.filter_size - 1) * slide.dilation + 1;
}

// How many of the picture's own rows or columns lie in that.
int copied(const fixed::Slide& slide) {
  return std::clamp(covered(slide) - slide.padding_before, 0, slide.input_size);
}

// Neighbouring rows share the padding between them, and X never has to move back.
int pitch_of(const fixed::Depthwise& layer) {
  const fixed::Slide& columns = layer.columns;
  return std::max({columns.padding_before + copied(columns), covered(columns) - columns.padding_before,
                   (columns.output_size * columns.stride + layer.rows.stride - 1) / layer.rows.stride});
}

int plane_bytes(const fixed::Depthwise& layer) {
  return (covered(layer.rows) - 1) * pitch_of(layer) + covered(layer.columns);
}

int position_count(const fixed::Depthwise& layer) {
  return layer.rows.output_size * layer.columns.output_size;
}

class Depthwise {
 public:
  Depthwise(const Group& group, const fixed::Depthwise& layer, bool is_straight)
      : layer_(layer),
        group_(group),
        channels_(group.channels),
        label_(group.label),
        is_straight_(is_straight),
        requantizer_(group, ChannelChoice::selected, /*may_divide=*/true),
        tables_(label_),
        pitch_(pitch_of(layer)),
        plane_bytes_(plane_bytes(layer)),
        walk_(code_, label_, {"", source_place, target_place, label_ + "_store+1"}) {}

  std::optional<Kernel> generate(DepthwiseSum kind) {
    const bool splits = kind == DepthwiseSum::built_tap_tables || kind == DepthwiseSum::fetched_tap_tables;
    if (requantizer_.reach() > (splits ? largest_split_sum : largest_narrow)) return std::nullopt;
    sum_ = choose_sum(kind);
    if (!sum_) return std::nullopt;
    // A plane that starts on a page makes the fewest reads cross one.
    const int plane_start = (sum_->workspace_bytes() + 255) / 256 * 256;
    code_("{}_plane = workspace+{}", label_, plane_start);
    if (is_straight_) code_("{0}_results = {0}_plane+{1}", label_, plane_bytes_);
    code_("{}:", label_);
    emit_setup();
    walk_.repeat({{channels_.count(), {}}}, [&] { emit_channel(); });
    code_("rts");
    walk_.emit_counters();
    requantizer_.emit_side_path(code_, tables_);
    sum_->emit_subroutines_and_tables(code_);
    tables_.emit(code_);
    return code_.finish(plane_start + (is_straight_ ? 2 : 1) * plane_bytes_);
  }

 private:
  [[nodiscard]] std::unique_ptr<PlaneSum> choose_sum(DepthwiseSum kind) const {
    PlaneWindow window{.label = label_,
                       .taps = offsets({{layer_.rows.filter_size, {layer_.rows.dilation * pitch_}},
                                        {layer_.columns.filter_size, {layer_.columns.dilation}}}),
                       .values = std::max(channels_.input_bounds.high, channels_.input_zero_point) + 129,
                       .crosses_pages = plane_bytes_ > 256,
                       .knows_largest = is_straight_,
                       .may_stop_at_low_clamp = requantizer_.often_clamps_low()};
    for (int index = 0; index < channels_.count(); ++index) {
      for (int8_t& weight : window.weights.emplace_back(channels_.all[index].weights))
        weight = static_cast<int8_t>(weight / requantizer_.unit(index));
    }
    const int positions = position_count(layer_);
    switch (kind) {
      case DepthwiseSum::horner:
        return group_.is_lean || positions >= least_positions_for_horner ? horner_plane_sum(window) : nullptr;
      case DepthwiseSum::squares:
        return group_.is_lean ? stamped_squares_plane_sum(window) : squares_plane_sum(window);
      case DepthwiseSum::byte_tables: return byte_tables_plane_sum(window);
      case DepthwiseSum::built_tap_tables:
        // One position saves less than it takes to build one entry of each table.
        return positions > window.values ? built_tap_tables_plane_sum(window) : nullptr;
      case DepthwiseSum::fetched_tap_tables: break;
    }
    const bool can_fetch =
        group_.options.reu_bytes >= tap_products_bytes && group_.options.longest_transfer >= window.values;
    return can_fetch && positions >= least_positions_for_fetching ? fetched_tap_tables_plane_sum(window)
                                                                  : nullptr;
  }

  [[nodiscard]] int padding_byte() const { return channels_.input_zero_point + 128; }

  void emit_setup() {
    sum_->emit_layer_start(code_);
    code_("lda #0 / sta depthwise_channel");
    walk_.start(target_pointer, label_ + "_plane");
    walk_.repeat_in_pieces({plane_bytes_, {0, 0, 1}}, 256, [&](int length) {
      code_("lda #{} / ldy #{} / : / .passes {} / dey / sta ({}),y / bne :-", padding_byte(),
            byte_of(length, 0), length, target_place);
    });
  }

  void emit_channel() {
    code_("ldx depthwise_channel");
    if (copied(layer_.rows) > 0 && copied(layer_.columns) > 0) {
      is_straight_ ? emit_straight_copy() : emit_looped_copy();
    } else if (sum_->needs_largest()) {
      code_("lda #{} / sta depthwise_largest", padding_byte());
    }
    const bool skips_blanks = channels_.follows_relu() && plane_bytes_ < 256 && !group_.is_lean;
    if (skips_blanks) emit_blank_plane_test();

    requantizer_.emit_selection(code_);
    const std::vector<int64_t> starts = channels_.for_each([&](int index) {
      const int64_t weight_sum = channels_.all[index].weight_sum() / requantizer_.unit(index);
      return sum_->start(index, requantizer_.bias(index) - padding_byte() * weight_sum);
    });
    tables_.emit_copy(code_, "starts", starts,
                      {label_ + "_start0+1", label_ + "_start1+1", label_ + "_start2+1"});
    if (!is_straight_) {
      code_("txa");
      walk_.start_plus_a(output_pointer, first_output());
    }
    sum_->emit_channel_start(code_, tables_);
    requantizer_.emit_start(code_);
    is_straight_ ? emit_straight_outputs() : emit_looped_outputs();
    code_("{}_channel_done: inc depthwise_channel", label_);
    for (const int pointer : {source_pointer, target_pointer, output_pointer}) walk_.abandon(pointer);
  }

  [[nodiscard]] std::string first_output() const {
    return fmt::format("{}+{}", address_of(layer_.output), group_.first_channel);
  }

  [[nodiscard]] int input_channels() const { return layer_.channels / layer_.depth_multiplier; }
  [[nodiscard]] int input_channel(int index) const {
    return (group_.first_channel + index) / layer_.depth_multiplier;
  }
  [[nodiscard]] std::string first_input() const {
    return fmt::format("{}+{}", address_of(layer_.input), input_channel(0));
  }
  [[nodiscard]] int first_copied_place() const {
    return layer_.rows.padding_before * pitch_ + layer_.columns.padding_before;
  }

  // Counts it from `first_input`.
  void emit_input_channel_to_a() {
    if (layer_.depth_multiplier == 1) return code_("txa");
    code_("lda {}", tables_.operand("inputs", channels_.for_each([&](int index) {
      return input_channel(index) - input_channel(0);
    })));
  }

  void emit_looped_copy() {
    emit_input_channel_to_a();
    walk_.start_plus_a(source_pointer, first_input());
    walk_.start(target_pointer, fmt::format("{}_plane+{}", label_, first_copied_place()));
    emit_plane_copy(code_, walk_,
                    {{copied(layer_.rows), layer_.columns.input_size * input_channels(), pitch_},
                     {copied(layer_.columns), input_channels(), 1}},
                    group_.is_lean);
  }

  void emit_straight_copy() {
    emit_input_channel_to_a();
    code_("tay");
    if (sum_->needs_largest()) code_("lda #{} / sta depthwise_largest", padding_byte());
    for (int row = 0; row < copied(layer_.rows); ++row) {
      for (int column = 0; column < copied(layer_.columns); ++column) {
        code_("lda {}+{},y / eor #$80 / sta {}_plane+{}", first_input(),
              (row * layer_.columns.input_size + column) * input_channels(), label_,
              first_copied_place() + row * pitch_ + column);
        if (sum_->needs_largest()) code_("cmp depthwise_largest / bcc :+ / sta depthwise_largest / :");
      }
    }
  }

  // In the small late layers of a network, many channels are all zero point.
  void emit_blank_plane_test() {
    if (sum_->needs_largest()) {
      code_("lda depthwise_largest / bne {}_not_blank", label_);
    } else {
      code_("ldy #{1} / : / .passes {1} / lda {0}_plane-1,y / bne {0}_not_blank / dey / bne :-", label_,
            plane_bytes_);
    }
    const std::string blank = tables_.operand("blank", channels_.blank_outputs());
    if (is_straight_ && position_count(layer_) <= most_straight_blanks) {
      code_("lda {}", blank);
      for (int index = 0; index < position_count(layer_); ++index)
        code_("sta {}+{},x", first_output(), index * layer_.channels);
    } else {
      code_("ldy #0 / txa");
      walk_.start_plus_a(target_pointer, first_output());
      walk_.repeat({{position_count(layer_), {0, 0, layer_.channels}}},
                   [&] { code_("lda {} / sta ({}),y", blank, target_place); });
    }
    sum_->emit_channel_skip(code_);
    code_("jmp {0}_channel_done / {0}_not_blank:", label_);
  }

  void emit_output() { requantizer_.emit(code_, tables_, sum_->emit_sum(code_)); }

  void emit_looped_outputs() {
    const fixed::Slide& columns = layer_.columns;
    emit_plane_scan(
        code_, walk_,
        {{layer_.rows.output_size, layer_.rows.stride * pitch_, columns.output_size * layer_.channels},
         {columns.output_size, columns.stride, layer_.channels}},
        plane_bytes_ > 256 ? label_ + "_next_page" : "", [&] {
          emit_output();
          code_("{}_store: sta a:0", label_);
        });
  }

  // A table leads from each window's place to the next one's, and from the last to 0.
  void emit_straight_outputs() {
    const std::vector<int> places = offsets({{layer_.rows.output_size, {layer_.rows.stride * pitch_}},
                                             {layer_.columns.output_size, {layer_.columns.stride}}});
    Bytes next(places.back() + 1);
    for (size_t index = 1; index < places.size(); ++index)
      next[places[index - 1]] = byte_of(places[index], 0);
    code_.table(label_ + "_next_places", next);
    code_("ldx #0 / {}_output: / .passes {}", label_, places.size());
    emit_output();
    code_("sta {0}_results,x / lda {0}_next_places,x / tax / bne {0}_output / ldx depthwise_channel", label_);
    for (size_t index = 0; index < places.size(); ++index)
      code_("lda {}_results+{} / sta {}+{},x", label_, places[index], first_output(),
            index * layer_.channels);
  }

  const fixed::Depthwise& layer_;
  const Group& group_;
  const Channels& channels_;
  const std::string& label_;
  bool is_straight_;
  Requantizer requantizer_;
  std::unique_ptr<PlaneSum> sum_;
  ChannelTables tables_;
  int pitch_;
  int plane_bytes_;
  Writer code_;
  Walk walk_;
};

}  // namespace

std::optional<Kernel> depthwise_kernel(const Group& group, const fixed::Depthwise& layer, DepthwiseSum sum,
                                       PlaneMoves moves) {
  const bool is_straight = moves != PlaneMoves::looped && plane_bytes(layer) <= 256;
  if (moves == PlaneMoves::straight && !is_straight) return std::nullopt;
  return Depthwise(group, layer, is_straight).generate(sum);
}

}  // namespace nnc64::kernels::dot
