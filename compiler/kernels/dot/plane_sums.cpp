#include "compiler/kernels/dot/plane_sums.h"

#include <algorithm>

namespace nnc64::kernels::dot {

bool PlaneWindow::has_weight(int weight) const {
  return std::ranges::any_of(weights,
                             [&](const auto& channel) { return std::ranges::count(channel, weight) > 0; });
}

void PlaneWindow::emit_weights(Writer& code, int flip) const {
  Bytes all;
  for (const std::vector<int8_t>& channel : weights) {
    for (const int8_t weight : channel) all.push_back(byte_of(weight ^ flip, 0));
  }
  code.weights(label + "_weights", all);
}

void PlaneWindow::emit_first_weights(Writer& code) const {
  set_word(code, "depthwise_weights", label + "_weights");
}

void PlaneWindow::emit_next_weights(Writer& code, int count) {
  code("clc / lda depthwise_weights / adc #{} / sta depthwise_weights / bcc :+ / inc depthwise_weights+1 / :",
       count);
}

void PlaneWindow::emit_next_page(Writer& code, std::initializer_list<std::string_view> reads) const {
  if (!crosses_pages) return;
  code("{}_next_page:", label);
  for (int tap = 0; tap < tap_count(); ++tap) {
    for (const std::string_view read : reads) code("inc {}_{}{}+2", label, read, tap);
  }
  code("rts");
}

void PlaneWindow::emit_rewind(Writer& code, std::initializer_list<std::string_view> reads) const {
  for (int tap = 0; crosses_pages && tap < tap_count(); ++tap) {
    code("lda #>({}_plane+{})", label, taps[tap]);
    for (const std::string_view read : reads) code("sta {}_{}{}+2", label, read, tap);
  }
}

}  // namespace nnc64::kernels::dot
