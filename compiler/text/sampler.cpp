#include "compiler/text/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nnc64::text {
namespace {

constexpr int top_level = 255;

}  // namespace

int level_shift(const graph::Edge& logits) {
  if (size_of(logits.type) == 1) return 0;
  constexpr double widest_level = 0.1;
  return std::clamp(static_cast<int>(std::floor(std::log2(widest_level / logits.scale))), 0, 8);
}

uint16_t falloff(const graph::Edge& logits, double temperature) {
  if (temperature == 0) return 0;
  const double ratio = std::exp(-std::ldexp(logits.scale, level_shift(logits)) / temperature);
  return static_cast<uint16_t>(std::min<long>(std::lround(65536 * ratio), UINT16_MAX));
}

Sampler::Sampler(graph::Edge logits, double temperature, uint32_t seed)
    : logits_(std::move(logits)), weights_{UINT16_MAX}, random_((seed + 1) * 2654435761U) {
  const uint32_t ratio = falloff(logits_, temperature);
  while (weights_.size() <= top_level) weights_.push_back(weights_.back() * ratio >> 16);
}

std::vector<int> Sampler::levels_of(ByteView logits) const {
  std::vector<int> levels(logits_.elements());
  for (size_t i = 0; i < levels.size(); ++i)
    levels[i] = static_cast<int>(load_integer(logits_.type, logits, i) - lowest(logits_.type));
  if (size_of(logits_.type) == 1) return levels;
  const int top = std::ranges::max(levels);
  const int shift = level_shift(logits_);
  for (int& level : levels) level = std::max(top_level - ((top - level) >> shift), 0);
  return levels;
}

int Sampler::draw(ByteView logits) {
  const std::vector<int> levels = levels_of(logits);
  const auto best = std::ranges::max_element(levels);
  if (weights_[1] == 0 || *best == 0) return static_cast<int>(best - levels.begin());
  std::vector<uint32_t> sums(levels.size());
  std::transform_inclusive_scan(levels.begin(), levels.end(), sums.begin(), std::plus(),
                                [&](int level) { return level == 0 ? 0 : weights_[*best - level]; });
  random_ ^= random_ << 13;
  random_ ^= random_ >> 17;
  random_ ^= random_ << 5;
  return static_cast<int>(std::ranges::upper_bound(sums, random_ % sums.back()) - sums.begin());
}

}  // namespace nnc64::text
