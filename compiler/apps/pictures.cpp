#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "compiler/apps/settings.h"

namespace nnc64::apps {
namespace {

constexpr int frame_dots = 32;
constexpr int shades = 5;

// Small pictures grow by an even factor, so that no cell straddles two pixels.
int enlarged(int size, int longest, int room) {
  const int factor = room / longest;
  return size * (factor >= 2 ? factor / 2 * 2 : 1);
}

// The offset of the pixel that each dot shows, along one axis.
std::vector<int> dot_offsets(int size, int longest, int stride) {
  constexpr int fewest_dots = 12;
  int dots = longest > frame_dots ? size * frame_dots / longest : enlarged(size, longest, frame_dots);
  if (dots < fewest_dots) dots = std::min(enlarged(size, size, 2 * fewest_dots), frame_dots);
  dots += dots % 2;
  std::vector<int> offsets(dots);
  for (int dot = 0; dot < dots; ++dot) offsets[dot] = (2 * dot + 1) * size / (2 * dots) * stride;
  return offsets;
}

// Plain integers are small, so their low byte says the most.
int telling_byte(const graph::Edge& edge) { return edge.scale == 0 ? 0 : size_of(edge.type) - 1; }

// The level of black and the step between shades. A few outliers, such as the first coefficients of a
// cepstrum, must not use up all the shades.
std::array<int, 2> contrast(const graph::Edge& edge, ByteView tensor) {
  std::vector<int> levels(edge.elements());
  for (size_t i = 0; i < levels.size(); ++i) {
    levels[i] = tensor[i * size_of(edge.type) + telling_byte(edge)] ^ sign_bit(edge);
  }
  std::ranges::sort(levels);
  const int low = levels[levels.size() / 10];
  const int high = levels[levels.size() * 9 / 10];
  const int margin = high - low < shades ? 255 : (high - low) / 2;
  const int black = std::max(levels.front(), low - margin);
  return {black, (std::min(levels.back(), high + margin) - black) / shades + 1};
}

using Rgb = std::array<int, 3>;

// The C64's colours, in the Colodore palette.
constexpr std::array<Rgb, 16> palette = {{{0, 0, 0},
                                          {255, 255, 255},
                                          {129, 51, 56},
                                          {117, 206, 200},
                                          {142, 60, 151},
                                          {86, 172, 77},
                                          {46, 44, 155},
                                          {237, 241, 113},
                                          {142, 80, 41},
                                          {85, 56, 0},
                                          {196, 108, 113},
                                          {74, 74, 74},
                                          {123, 123, 123},
                                          {169, 255, 159},
                                          {112, 109, 235},
                                          {178, 178, 178}}};

int nearest_colour(const Rgb& wanted) {
  const auto distance = [&](const Rgb& colour) {
    int sum = 0;
    for (int c = 0; c < 3; ++c) sum += (colour[c] - wanted[c]) * (colour[c] - wanted[c]);
    return sum;
  };
  return static_cast<int>(std::ranges::min_element(palette, {}, distance) - palette.begin());
}

}  // namespace

void write_picture(Text& source, std::string_view side, const graph::Edge& edge,
                   const std::vector<ByteView>& tensors) {
  const PictureShape shape = folded_shape(edge);
  const int bytes = size_of(edge.type);
  const int longest = std::max(shape.width, shape.height);
  const std::vector<int> columns = dot_offsets(shape.width, longest, shape.column_stride() * bytes);
  const std::vector<int> rows = dot_offsets(shape.height, longest, shape.row_stride() * bytes);
  source("static const uint16_t {}_columns[] = {{{}}};", side, fmt::join(columns, ","));
  source("static const uint16_t {}_rows[] = {{{}}};", side, fmt::join(rows, ","));
  source("static const uint8_t {}_contrasts[] = {{", side);
  for (const ByteView tensor : tensors) source("{},", fmt::join(contrast(edge, tensor), ","));
  source("}};");
  source(
      "const Picture {0}_picture = {{(const uint8_t*)nnc64_{0}0 + {1}, {0}_columns, {0}_rows, {0}_contrasts,",
      side, telling_byte(edge));
  source("  {}, {}, {}, {}}};", shape.is_colour() ? shape.channel_stride() * bytes : 0, columns.size(),
         rows.size(), sign_bit(edge));
}

void write_nearest_colours(Text& source) {
  const auto level = [](int shade) { return 16 + shade * 56; };
  std::vector<int> colours(size_t{shades} * shades * shades);
  for (int mix = 0; mix < std::ssize(colours); ++mix) {
    colours[mix] =
        nearest_colour({level(mix / shades / shades), level(mix / shades % shades), level(mix % shades)});
  }
  source("const uint8_t nearest_colours[] = {{{}}};", fmt::join(colours, ","));
}

}  // namespace nnc64::apps
