// A depthwise convolution, one channel at a time. The channel is copied to a padded plane of unsigned bytes,
// runtime6502/dot/depthwise.s writes the code for its weights, and X then runs through the plane.

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/horner.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {
namespace {

// The four tables of runtime6502/dot/depthwise.s, which its code follows.
constexpr int table_bytes = 4 * fixed::Depthwise::most_taps;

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

class Depthwise {
 public:
  Depthwise(const Group& group, const fixed::Depthwise& layer)
      : layer_(layer),
        group_(group),
        channels_(group.channels),
        label_(group.label),
        requantizer_(channels_, label_, group.options.compact_runtime),
        tables_(label_),
        pitch_(pitch_of(layer)),
        plane_bytes_((covered(layer.rows) - 1) * pitch_ + covered(layer.columns)),
        offset_bits_(horner_offset_bits(channels_.taps)),
        walk_(code_, label_,
              {"depthwise_weights", label_ + "_clear+1", label_ + "_copy+1", label_ + "_store+1",
               label_ + "_fill+1"}) {}

  Kernel generate() {
    const std::vector<int64_t> digits =
        for_each_channel([&](int index) { return horner_digit_count(channels_.all[index].weights); });
    // Each digit takes 8 bytes of code, each halving up to 6, and the final jump 3.
    const int code_end = table_bytes + 8 * static_cast<int>(std::ranges::max(digits)) + 8 * 6 + 3;
    // A plane that starts on a page makes the fewest reads cross one.
    const int plane_start = (code_end + 255) / 256 * 256;
    code_("{}_plane = workspace+{}\n.segment \"CODE\"\n{}:", label_, plane_start, label_);
    emit_setup();
    walk_.repeat({{channels_.count(), strides(weights, channels_.taps)}}, [&] { emit_channel(); });
    code_("rts");
    walk_.emit_counters();
    requantizer_.emit_side_paths(code_, tables_, true);
    emit_tables();
    return {.name = "depthwise",
            .assembly = code_.str(),
            .cycles = cycles(std::reduce(digits.begin(), digits.end())),
            .workspace_bytes = plane_start + plane_bytes_};
  }

 private:
  enum Pointer { weights, clear, copy, store, fill };

  static std::vector<int> strides(Pointer pointer, int stride) {
    std::vector<int> all(fill + 1);
    all[pointer] = stride;
    return all;
  }

  [[nodiscard]] int positions() const { return layer_.rows.output_size * layer_.columns.output_size; }

  [[nodiscard]] std::vector<int64_t> for_each_channel(const std::function<int64_t(int)>& value) const {
    std::vector<int64_t> values(channels_.count());
    for (int index = 0; index < channels_.count(); ++index) values[index] = value(index);
    return values;
  }

  // What the compiled code's result lacks.
  [[nodiscard]] int64_t missing_constant(int index) const {
    const std::vector<int8_t>& taps = channels_.all[index].weights;
    const int64_t weight_sum = std::reduce(taps.begin(), taps.end(), 0);
    return requantizer_.bias(index) - (channels_.input_zero_point + 128) * weight_sum -
           horner_constant(taps, offset_bits_);
  }

  void emit_setup() {
    code_("ldx #{}\n: lda {}_taps_low,x\nsta depthwise_tap_low,x", channels_.taps - 1, label_);
    code_("lda {0}_taps_high,x\nclc\nadc #>{0}_plane\nsta depthwise_tap_high,x\ndex\nbpl :-", label_);
    code_("lda #{}\nsta depthwise_last_tap\nlda #{}\nsta depthwise_offset_bits", channels_.taps - 1,
          offset_bits_);
    code_("lda #0\nsta depthwise_channel");
    walk_.start(weights, label_ + "_weights");
    walk_.start(clear, label_ + "_plane");
    walk_.repeat_in_pieces({plane_bytes_, strides(clear, 1)}, 256, [&](int length) {
      code_("ldx #{}\njsr {}_clear_piece", byte_of(length, 0), label_);
    });
  }

  void emit_channel() {
    code_("ldx depthwise_channel\ninc depthwise_channel");
    requantizer_.emit_selection(code_, tables_);
    const std::vector<int64_t> constants =
        for_each_channel([&](int index) { return missing_constant(index); });
    for (int byte = 0; byte < 3; ++byte)
      code_("lda {}\nsta {}_constant{}+1", tables_.operand("biases", constants, byte), label_, byte);
    code_("txa\nclc\nadc #<({1}+{2})\nsta {0}_store+1\nlda #>({1}+{2})\nadc #0\nsta {0}_store+2", label_,
          address_of(layer_.output), group_.first_channel);
    emit_plane_copy();
    const bool skips_blanks = channels_.follows_relu() && plane_bytes_ < 256;
    if (skips_blanks) emit_blank_plane_test();
    emit_outputs();
    if (skips_blanks) code_("{}_channel_done:", label_);
    for (const Pointer pointer : {copy, store, fill}) walk_.abandon(pointer);
  }

  // Y is the low byte of the input's address, and the high byte is in the instruction that reads it.
  void emit_plane_copy() {
    const int input_channels = layer_.channels / layer_.depth_multiplier;
    const int rows = copied(layer_.rows);
    const int columns = copied(layer_.columns);
    if (rows == 0 || columns == 0) return;
    const auto input_channel = [&](int index) {
      return (group_.first_channel + index) / layer_.depth_multiplier;
    };
    const std::string input = fmt::format("{}+{}", address_of(layer_.input), input_channel(0));
    if (layer_.depth_multiplier == 1) {
      code_("txa");
    } else {
      code_("lda {}", tables_.operand("inputs", for_each_channel([&](int index) {
                                        return input_channel(index) - input_channel(0);
                                      })));
    }
    code_("clc\nadc #<({1})\ntay\nlda #>({1})\nadc #0\nsta {0}_read+2", label_, input);
    walk_.start(copy, fmt::format("{}_plane+{}", label_,
                                  layer_.rows.padding_before * pitch_ + layer_.columns.padding_before));

    const bool is_one_row = pitch_ == columns && columns == layer_.columns.input_size;
    walk_.repeat({{is_one_row ? 1 : rows, strides(copy, pitch_)}}, [&] {
      walk_.repeat_in_pieces({is_one_row ? rows * columns : columns, strides(copy, 1)}, 255,
                             [&](int length) { code_("lda #{}\njsr {}_copy_piece", length, label_); });
      emit_read_step((layer_.columns.input_size - columns) * input_channels);
    });
  }

  void emit_read_step(int distance) {
    if (distance == 0) return;
    code_("tya\nclc\nadc #{}\ntay", byte_of(distance, 0));
    if (distance < 256) return code_("bcc :+\ninc {}_read+2\n:", label_);
    code_("lda {0}_read+2\nadc #{1}\nsta {0}_read+2", label_, byte_of(distance, 1));
  }

  // In the small late layers of a network, many channels are all zero point.
  void emit_blank_plane_test() {
    const std::vector<int64_t> outputs =
        for_each_channel([&](int index) { return channels_.output(channels_.all[index], 0); });
    code_("ldx #{1}\n: lda {0}_plane-1,x\nbne {0}_not_blank\ndex\nbne :-", label_, plane_bytes_);
    code_("lda {0}_store+1\nsta {0}_fill+1\nlda {0}_store+2\nsta {0}_fill+2", label_);
    code_("ldx depthwise_channel\ndex\nldy {}", tables_.operand("blank", outputs));
    walk_.repeat({{positions(), strides(fill, layer_.channels)}},
                 [&] { code_("{}_fill:\nsty a:0", label_); });
    code_("jmp {0}_channel_done\n{0}_not_blank:", label_);
  }

  void emit_outputs() {
    const fixed::Slide& columns = layer_.columns;
    const int to_next_row = layer_.rows.stride * pitch_ - columns.output_size * columns.stride;
    const bool is_one_row = to_next_row == 0;
    code_("ldx #<{0}_sum\nlda #>{0}_sum\njsr depthwise_compile\nldx #0", label_);
    walk_.repeat(
        {{is_one_row ? 1 : layer_.rows.output_size, strides(store, columns.output_size * layer_.channels)}},
        [&] {
          walk_.repeat({{is_one_row ? positions() : columns.output_size, strides(store, layer_.channels)}},
                       [&] {
                         emit_output();
                         emit_plane_step(columns.stride);
                       });
          emit_plane_step(to_next_row);
        });
  }

  void emit_output() {
    code_("lda #{}\nsta horner_high\nlda #0\nsta math_a", horner_first_high_byte);
    code_("{0}_constant0:\nlda #0\nclc\njmp depthwise_code\n{0}_sum:", label_);
    code_("{0}_constant1:\nadc #0\nsta math_a+1\nlda horner_high\n{0}_constant2:\nadc #0", label_);
    requantizer_.emit_selected(code_, tables_);
    code_("{}_store:\nsta a:0", label_);
  }

  void emit_plane_step(int distance) {
    if (distance == 0) return;
    code_("{}", distance == 1 ? "inx" : fmt::format("txa\nclc\nadc #{}\ntax", byte_of(distance, 0)));
    if (plane_bytes_ <= 256) return;
    code_("{} :+\njsr depthwise_next_page\n:", distance == 1 ? "bne" : "bcc");
    for (int page = 0; page < distance / 256; ++page) code_("jsr depthwise_next_page");
  }

  void emit_tables() {
    code_("{0}_clear_piece:\nlda #{1}\n: dex\n{0}_clear:\nsta a:0,x\nbne :-\nrts", label_,
          channels_.input_zero_point + 128);
    code_(
        ".segment \"CODE_INPAGE\"\n{0}_copy_piece:\nsta partial\nldx #0\n{0}_read:\nlda a:0,y\neor "
        "#$80\n{0}_copy:\nsta a:0,x",
        label_);
    emit_read_step(layer_.channels / layer_.depth_multiplier);
    code_("inx\ncpx partial\nbne {}_read\nrts", label_);

    Bytes all_weights;
    for (const Channel& channel : channels_.all)
      all_weights.insert(all_weights.end(), channel.weights.begin(), channel.weights.end());
    Bytes taps_low;
    Bytes taps_high;
    for (const int tap : offsets({{layer_.rows.filter_size, {layer_.rows.dilation * pitch_}},
                                  {layer_.columns.filter_size, {layer_.columns.dilation}}})) {
      taps_low.push_back(byte_of(tap, 0));
      taps_high.push_back(byte_of(tap, 1));
    }
    code_(".segment \"RODATA\"");
    code_.append(byte_table(label_ + "_taps_low", taps_low) + byte_table(label_ + "_taps_high", taps_high) +
                 byte_table(label_ + "_weights", all_weights));
    tables_.emit(code_);
  }

  [[nodiscard]] int64_t cycles(int64_t digits) const {
    const int64_t copying =
        int64_t{copied(layer_.rows)} * (30 * copied(layer_.columns) + (pitch_ == 1 ? 0 : 45));
    const int64_t per_channel = 900 + 130 * channels_.taps + copying + int64_t{plane_bytes_ / 256} * 400 +
                                int64_t{positions()} * (165 + requantizer_.cycles());
    const int64_t per_digit =
        115 + 50 * (plane_bytes_ / 256) + int64_t{positions()} * (channels_.follows_relu() ? 8 : 10);
    return 10 * plane_bytes_ + channels_.count() * per_channel + digits * per_digit;
  }

  const fixed::Depthwise& layer_;
  const Group& group_;
  const Channels& channels_;
  const std::string& label_;
  Requantizer requantizer_;
  ChannelTables tables_;
  int pitch_;
  int plane_bytes_;
  int offset_bits_;
  Text code_;
  Walk walk_;
};

}  // namespace

Kernel depthwise_kernel(const Group& group, const fixed::Depthwise& layer) {
  return Depthwise(group, layer).generate();
}

}  // namespace nnc64::kernels::dot
