// A depthwise convolution, one channel at a time. The channel is copied to a padded plane of unsigned bytes,
// a PlaneSum is set up for its weights, and X then runs through the plane.

#include <algorithm>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/plane_sums.h"
#include "compiler/kernels/dot/planes.h"
#include "compiler/kernels/dot/requantizer.h"

namespace nnc64::kernels::dot {
namespace {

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

PlaneWindow window_of(const Group& group, const fixed::Depthwise& layer) {
  // Taps meet padding about half as often as it stands in the covered area.
  const double inside =
      copied(layer.rows) * copied(layer.columns) / (1.0 * covered(layer.rows) * covered(layer.columns));
  return {.label = group.label,
          .taps = offsets({{layer.rows.filter_size, {layer.rows.dilation * pitch_of(layer)}},
                           {layer.columns.filter_size, {layer.columns.dilation}}}),
          .padding_share = (1 - inside) / 2};
}

class Depthwise {
 public:
  Depthwise(const Group& group, const fixed::Depthwise& layer, const PlaneSum& sum)
      : layer_(layer),
        group_(group),
        channels_(group.channels),
        label_(group.label),
        sum_(sum),
        requantizer_(group, ChannelChoice::selected),
        tables_(label_),
        pitch_(pitch_of(layer)),
        plane_bytes_(plane_bytes(layer)),
        walk_(code_, label_, {"depthwise_weights", source_place, target_place, label_ + "_store+1"}) {}

  Kernel generate() {
    // A plane that starts on a page makes the fewest reads cross one.
    const int plane_start = (sum_.workspace_bytes() + 255) / 256 * 256;
    code_("{}_plane = workspace+{} / {}:", label_, plane_start, label_);
    emit_setup();
    walk_.repeat({{channels_.count(), {channels_.taps}}}, [&] { emit_channel(); });
    code_("rts");
    walk_.emit_counters();
    requantizer_.emit_side_path(code_, tables_);
    sum_.emit_subroutines_and_tables(code_);
    emit_weights_by_channel(code_, label_, channels_);
    tables_.emit(code_);
    return code_.finish(plane_start + plane_bytes_);
  }

 private:
  [[nodiscard]] int positions() const { return layer_.rows.output_size * layer_.columns.output_size; }

  // What the PlaneSum's result lacks.
  [[nodiscard]] int64_t missing_constant(int index) const {
    const Channel& channel = channels_.all[index];
    return requantizer_.bias(index) - (channels_.input_zero_point + 128) * channel.weight_sum() -
           sum_.excess(channel.weights);
  }

  void emit_setup() {
    sum_.emit_layer_start(code_);
    code_("lda #0 / sta depthwise_channel");
    walk_.start(weight_pointer, label_ + "_weights");
    walk_.start(target_pointer, label_ + "_plane");
    walk_.repeat_in_pieces({plane_bytes_, {0, 0, 1}}, 256, [&](int length) {
      code_("lda #{} / ldy #{} / : dey / sta (math_b),y / bne :-", channels_.input_zero_point + 128,
            byte_of(length, 0));
    });
  }

  void emit_channel() {
    code_("ldx depthwise_channel / inc depthwise_channel");
    requantizer_.emit_selection(code_);
    const std::vector<int64_t> constants =
        channels_.for_each([&](int index) { return missing_constant(index); });
    tables_.emit_copy(code_, "biases", constants,
                      {label_ + "_constant0+1", label_ + "_constant1+1", label_ + "_constant2+1"});
    emit_copy();
    const bool skips_blanks = channels_.follows_relu() && plane_bytes_ < 256 && !group_.is_lean;
    if (skips_blanks) emit_blank_plane_test();
    code_("txa");
    walk_.start_plus_a(output_pointer, first_output());
    emit_outputs();
    if (skips_blanks) code_("{}_channel_done:", label_);
    for (const int pointer : {source_pointer, target_pointer, output_pointer}) walk_.abandon(pointer);
  }

  [[nodiscard]] std::string first_output() const {
    return fmt::format("{}+{}", address_of(layer_.output), group_.first_channel);
  }

  void emit_copy() {
    const int input_channels = layer_.channels / layer_.depth_multiplier;
    if (copied(layer_.rows) == 0 || copied(layer_.columns) == 0) return;
    const auto input_channel = [&](int index) {
      return (group_.first_channel + index) / layer_.depth_multiplier;
    };
    if (layer_.depth_multiplier == 1) {
      code_("txa");
    } else {
      code_("lda {}", tables_.operand("inputs", channels_.for_each([&](int index) {
        return input_channel(index) - input_channel(0);
      })));
    }
    walk_.start_plus_a(source_pointer, fmt::format("{}+{}", address_of(layer_.input), input_channel(0)));
    walk_.start(target_pointer,
                fmt::format("{}_plane+{}", label_,
                            layer_.rows.padding_before * pitch_ + layer_.columns.padding_before));

    emit_plane_copy(code_, walk_,
                    {{copied(layer_.rows), layer_.columns.input_size * input_channels, pitch_},
                     {copied(layer_.columns), input_channels, 1}},
                    group_.is_lean);
  }

  // In the small late layers of a network, many channels are all zero point.
  void emit_blank_plane_test() {
    code_("ldy #{1} / : lda {0}_plane-1,y / bne {0}_not_blank / dey / bne :- / txa", label_, plane_bytes_);
    walk_.start_plus_a(target_pointer, first_output());
    walk_.repeat({{positions(), {0, 0, layer_.channels}}}, [&] {
      code_("lda {} / sta (math_b),y", tables_.operand("blank", channels_.blank_outputs()));
    });
    code_("jmp {0}_channel_done / {0}_not_blank:", label_);
  }

  void emit_outputs() {
    const fixed::Slide& columns = layer_.columns;
    sum_.emit_channel_start(code_);
    requantizer_.emit_start(code_);
    emit_plane_scan(
        code_, walk_,
        {{layer_.rows.output_size, layer_.rows.stride * pitch_, columns.output_size * layer_.channels},
         {columns.output_size, columns.stride, layer_.channels}},
        plane_bytes_ > 256 ? sum_.next_page() : "", [&] { emit_output(); });
  }

  void emit_output() {
    code_("{}_constant0: lda #0", label_);
    sum_.emit_sum(code_);
    code_("{0}_constant1: adc #0 / sta math_a+1 / lda horner_high / {0}_constant2: adc #0", label_);
    requantizer_.emit(code_, tables_, SumForm::binary);
    code_("{}_store: sta a:0", label_);
  }

  const fixed::Depthwise& layer_;
  const Group& group_;
  const Channels& channels_;
  const std::string& label_;
  const PlaneSum& sum_;
  Requantizer requantizer_;
  ChannelTables tables_;
  int pitch_;
  int plane_bytes_;
  Writer code_;
  Walk walk_;
};

}  // namespace

Kernel depthwise_horner_kernel(const Group& group, const fixed::Depthwise& layer) {
  return Depthwise(group, layer, *horner_plane_sum(group.channels, window_of(group, layer))).generate();
}

std::optional<Kernel> depthwise_squares_kernel(const Group& group, const fixed::Depthwise& layer) {
  if (group.is_lean || std::ranges::count(layer.weights, INT8_MIN) > 0) return std::nullopt;
  const auto sum = squares_plane_sum(group.channels, window_of(group, layer), plane_bytes(layer) > 256);
  return Depthwise(group, layer, *sum).generate();
}

}  // namespace nnc64::kernels::dot
