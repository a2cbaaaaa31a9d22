// A depthwise convolution, one channel at a time. The channel is copied to a padded plane of unsigned bytes,
// a PlaneSum is set up for its weights, and X then runs through the plane.

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/plane_sums.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"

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
        requantizer_(channels_, label_, group.options.compact_runtime, ChannelChoice::selected),
        tables_(label_),
        pitch_(pitch_of(layer)),
        plane_bytes_(plane_bytes(layer)),
        walk_(code_, label_, {"depthwise_weights", "math_a", "math_b", label_ + "_store+1"}) {}

  Kernel generate(std::string name) {
    // A plane that starts on a page makes the fewest reads cross one.
    const int plane_start = (sum_.workspace_bytes() + 255) / 256 * 256;
    code_("{}_plane = workspace+{}\n.segment \"CODE\"\n{}:", label_, plane_start, label_);
    emit_setup();
    walk_.repeat({{channels_.count(), {channels_.taps}}}, [&] { emit_channel(); });
    code_("rts");
    walk_.emit_counters();
    requantizer_.emit_side_path(code_, tables_);
    sum_.emit_subroutines_and_tables(code_);
    emit_weights();
    tables_.emit(code_);
    return {.name = std::move(name),
            .assembly = code_.str(),
            .cycles = cycles(),
            .workspace_bytes = plane_start + plane_bytes_};
  }

 private:
  // The source and the target are in zero page, and last only for one copy or fill.
  enum Pointer { weights, source, target, output };

  [[nodiscard]] int positions() const { return layer_.rows.output_size * layer_.columns.output_size; }

  [[nodiscard]] std::vector<int64_t> for_each_channel(const std::function<int64_t(int)>& value) const {
    std::vector<int64_t> values(channels_.count());
    for (int index = 0; index < channels_.count(); ++index) values[index] = value(index);
    return values;
  }

  // What the PlaneSum's result lacks.
  [[nodiscard]] int64_t missing_constant(int index) const {
    const std::vector<int8_t>& taps = channels_.all[index].weights;
    const int64_t weight_sum = std::reduce(taps.begin(), taps.end(), 0);
    return requantizer_.bias(index) - (channels_.input_zero_point + 128) * weight_sum - sum_.excess(taps);
  }

  void emit_setup() {
    sum_.emit_layer_start(code_);
    code_("lda #0\nsta depthwise_channel");
    walk_.start(weights, label_ + "_weights");
    walk_.start(target, label_ + "_plane");
    walk_.repeat_in_pieces({plane_bytes_, {0, 0, 1}}, 256, [&](int length) {
      code_("lda #{}\nldy #{}\n: dey\nsta (math_b),y\nbne :-", channels_.input_zero_point + 128,
            byte_of(length, 0));
    });
  }

  void emit_channel() {
    code_("ldx depthwise_channel\ninc depthwise_channel");
    requantizer_.emit_selection(code_, tables_);
    const std::vector<int64_t> constants =
        for_each_channel([&](int index) { return missing_constant(index); });
    for (int byte = 0; byte < 3; ++byte)
      code_("lda {}\nsta {}_constant{}+1", tables_.operand("biases", constants, byte), label_, byte);
    emit_plane_copy();
    const bool skips_blanks =
        channels_.follows_relu() && plane_bytes_ < 256 && !group_.options.compact_runtime;
    if (skips_blanks) emit_blank_plane_test();
    code_("txa");
    walk_.start_plus_a(output, first_output());
    emit_outputs();
    if (skips_blanks) code_("{}_channel_done:", label_);
    for (const Pointer pointer : {source, target, output}) walk_.abandon(pointer);
  }

  [[nodiscard]] std::string first_output() const {
    return fmt::format("{}+{}", address_of(layer_.output), group_.first_channel);
  }

  void emit_plane_copy() {
    const int input_channels = layer_.channels / layer_.depth_multiplier;
    if (copied(layer_.rows) == 0 || copied(layer_.columns) == 0) return;
    const auto input_channel = [&](int index) {
      return (group_.first_channel + index) / layer_.depth_multiplier;
    };
    if (layer_.depth_multiplier == 1) {
      code_("txa");
    } else {
      code_("lda {}", tables_.operand("inputs", for_each_channel([&](int index) {
                                        return input_channel(index) - input_channel(0);
                                      })));
    }
    walk_.start_plus_a(source, fmt::format("{}+{}", address_of(layer_.input), input_channel(0)));
    walk_.start(target, fmt::format("{}_plane+{}", label_,
                                    layer_.rows.padding_before * pitch_ + layer_.columns.padding_before));

    std::vector<Loop> loops =
        merged({{copied(layer_.rows), {0, layer_.columns.input_size * input_channels, pitch_}},
                {copied(layer_.columns), {0, input_channels, 1}}});
    const Loop row = loops.empty() ? Loop{1, {0, 0, 0}} : loops.back();
    if (!loops.empty()) loops.pop_back();
    walk_.repeat(loops, [&] {
      walk_.repeat_in_pieces(row, group_.options.compact_runtime ? 2 : 6, [&](int length) {
        for (int index = 0; index < length; ++index) {
          walk_.reach(source, index * row.strides[source]);
          code_("lda (math_a),y\neor #$80");
          walk_.reach(target, index * row.strides[target]);
          code_("sta (math_b),y");
        }
      });
    });
  }

  // In the small late layers of a network, many channels are all zero point.
  void emit_blank_plane_test() {
    const std::vector<int64_t> outputs =
        for_each_channel([&](int index) { return channels_.output(channels_.all[index], 0); });
    code_("ldy #{1}\n: lda {0}_plane-1,y\nbne {0}_not_blank\ndey\nbne :-\ntxa", label_, plane_bytes_);
    walk_.start_plus_a(target, first_output());
    walk_.repeat({{positions(), {0, 0, layer_.channels}}},
                 [&] { code_("lda {}\nsta (math_b),y", tables_.operand("blank", outputs)); });
    code_("jmp {0}_channel_done\n{0}_not_blank:", label_);
  }

  void emit_outputs() {
    const fixed::Slide& columns = layer_.columns;
    const int to_next_row = layer_.rows.stride * pitch_ - columns.output_size * columns.stride;
    const bool is_one_row = to_next_row == 0;
    sum_.emit_channel_start(code_);
    code_("ldx #0");
    walk_.repeat(
        {{is_one_row ? 1 : layer_.rows.output_size, {0, 0, 0, columns.output_size * layer_.channels}}}, [&] {
          walk_.repeat({{is_one_row ? positions() : columns.output_size, {0, 0, 0, layer_.channels}}}, [&] {
            emit_output();
            emit_plane_step(columns.stride);
          });
          emit_plane_step(to_next_row);
        });
  }

  void emit_output() {
    code_("{}_constant0:\nlda #0", label_);
    sum_.emit_sum(code_);
    code_("{0}_constant1:\nadc #0\nsta math_a+1\nlda horner_high\n{0}_constant2:\nadc #0", label_);
    requantizer_.emit(code_, tables_, SumForm::binary);
    code_("{}_store:\nsta a:0", label_);
  }

  void emit_plane_step(int distance) {
    if (distance == 0) return;
    code_("{}", distance == 1 ? "inx" : fmt::format("txa\nclc\nadc #{}\ntax", byte_of(distance, 0)));
    if (plane_bytes_ <= 256) return;
    code_("{} :+\njsr {}\n:", distance == 1 ? "bne" : "bcc", sum_.next_page());
    for (int page = 0; page < distance / 256; ++page) code_("jsr {}", sum_.next_page());
  }

  void emit_weights() {
    Bytes all;
    for (const Channel& channel : channels_.all)
      all.insert(all.end(), channel.weights.begin(), channel.weights.end());
    code_(".segment \"RODATA\"");
    code_.append(byte_table(label_ + "_weights", all));
  }

  [[nodiscard]] int64_t cycles() const {
    const PlaneCycles sum = sum_.cycles();
    const int further_pages = plane_bytes_ / 256;
    const double per_channel = 250 + sum.per_channel + 25.0 * copied(layer_.rows) * copied(layer_.columns) +
                               further_pages * sum.per_page +
                               positions() * (50 + sum.per_output + requantizer_.cycles());
    return static_cast<int64_t>(11 * plane_bytes_ + channels_.count() * per_channel);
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
  Text code_;
  Walk walk_;
};

}  // namespace

Kernel depthwise_horner_kernel(const Group& group, const fixed::Depthwise& layer) {
  return Depthwise(group, layer, *horner_plane_sum(group.channels, window_of(group, layer)))
      .generate("depthwise Horner");
}

std::optional<Kernel> depthwise_squares_kernel(const Group& group, const fixed::Depthwise& layer) {
  if (group.options.compact_runtime || std::ranges::count(layer.weights, INT8_MIN) > 0) return std::nullopt;
  const auto sum = squares_plane_sum(group.channels, window_of(group, layer), plane_bytes(layer) > 256);
  return Depthwise(group, layer, *sum).generate("depthwise squares");
}

}  // namespace nnc64::kernels::dot
