#include "compiler/real/windows.h"

#include <algorithm>

namespace nnc64::real {
namespace {

// An odd row or column of padding goes at the end.
int leading_padding(int input_size, int output_size, int filter_size, int stride, int dilation) {
  return std::max(0, (output_size - 1) * stride + (filter_size - 1) * dilation + 1 - input_size) / 2;
}

}  // namespace

Windows::Windows(const graph::Options& options, graph::Shape picture, graph::Shape positions)
    : options_(options),
      picture_(std::move(picture)),
      positions_(std::move(positions)),
      top_(leading_padding(picture_[1], positions_[1], options.filter_h, options.stride_h,
                           options.dilation_h)),
      left_(leading_padding(picture_[2], positions_[2], options.filter_w, options.stride_w,
                            options.dilation_w)) {}

void Windows::find_pixels(int window, std::vector<int>& pixels) const {
  const int batch = window / positions_[2] / positions_[1];
  const int first_y = window / positions_[2] % positions_[1] * options_.stride_h - top_;
  const int first_x = window % positions_[2] * options_.stride_w - left_;
  pixels.resize(taps());
  auto next = pixels.begin();
  for (int row = 0; row < options_.filter_h; ++row) {
    for (int column = 0; column < options_.filter_w; ++column) {
      const int y = first_y + row * options_.dilation_h;
      const int x = first_x + column * options_.dilation_w;
      const bool is_inside = y >= 0 && y < picture_[1] && x >= 0 && x < picture_[2];
      *next++ = is_inside ? ((batch * picture_[1] + y) * picture_[2] + x) * picture_[3] : in_padding;
    }
  }
}

}  // namespace nnc64::real
