#include "compiler/kernels/dot/staircase.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace nnc64::kernels::dot {
namespace {

using Wide = __int128;

// In 256ths of an output, the short multiply lies strictly within these of v * multiplier. Each of the two
// high bytes errs by less than 1 either way. The lowest partial product and the rest of the mantissa each
// lose less than 1, and a right shift less than 2.
constexpr int most_above = 2;
constexpr int most_below = 4;
constexpr int most_lost_by_right_shift = 2;
// Past this, one unit of the sum is more than the nudge's byte can make up for.
constexpr int longest_left_shift = 8;

Wide divided_down(Wide a, Wide b) { return a / b - (a % b < 0 ? 1 : 0); }
Wide divided_up(Wide a, Wide b) { return divided_down(a + b - 1, b); }

int common_factor_of(const Channel& channel) {
  int factor = 0;
  for (const int weight : channel.weights) factor = std::gcd(factor, weight);
  return std::max(factor, 1);
}

// The start from which `slope` gives steps[first] to steps[end - 1].
std::optional<int64_t> start_for(int64_t slope, std::span<const int64_t> steps, int first, int end) {
  if (first == end) return 0;
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (int step = first; step < end; ++step) {
    const int64_t start = steps[step] * 65536 - step * slope;
    least = std::min(least, start);
    most = std::max(most, start);
  }
  return most - least < 65536 ? std::optional(most) : std::nullopt;
}

}  // namespace

// Undoes the rounding shift, the high multiply and the left shift in turn.
std::vector<int64_t> find_steps(fixed::Multiplier multiplier, Clamp clamp) {
  const int left = std::max(multiplier.shift, 0);
  const int right = std::max(-multiplier.shift, 0);
  const int64_t limit = INT32_MAX >> left;
  std::vector<int64_t> steps;
  for (int level = clamp.low + 1 - clamp.zero_point; level <= clamp.high - clamp.zero_point; ++level) {
    const Wide product =
        right == 0 ? level : (Wide{1} << (right - 1)) * (2 * level - 1) + (level <= 0 ? 1 : 0);
    const Wide sum = divided_up((2 * product - 1) * (1 << 30), Wide{multiplier.mantissa} << left);
    steps.push_back(static_cast<int64_t>(std::clamp<Wide>(sum, -limit, limit + 1)));
  }
  return steps;
}

int Staircase::output(int64_t v) const {
  return low + static_cast<int>(std::ranges::upper_bound(steps, v) - steps.begin());
}

std::vector<int64_t> Staircase::thresholds(int64_t page, int radix) const {
  const int64_t start = page * radix;
  std::vector<int64_t> found(std::ranges::upper_bound(steps, start),
                             std::ranges::upper_bound(steps, start + 255));
  for (int64_t& step : found) step -= start;
  return found;
}

int Staircase::steepness(int64_t first_page, int64_t end_page, int radix) const {
  int most = 0;
  auto first = std::ranges::upper_bound(steps, first_page * radix);
  auto end = first;
  for (int64_t start = first_page * radix; start < end_page * radix; start += radix) {
    while (first != steps.end() && *first <= start) ++first;
    while (end != steps.end() && *end <= start + 255) ++end;
    most = std::max(most, static_cast<int>(end - first));
  }
  return most;
}

Staircases staircases_of(const Channels& channels, bool may_divide) {
  Staircases result;
  for (const Channel& channel : channels.all)
    result.units.push_back(may_divide ? common_factor_of(channel) : 1);
  // One whole staircase then serves all channels, where a part for each would not.
  const bool is_common = std::ranges::all_of(channels.all,
                                             [&](const Channel& channel) {
                                               return channel.multiplier == channels.all.front().multiplier;
                                             }) &&
                         std::ranges::max(result.units) == 1 && channels.count() > 1;

  std::map<std::pair<int, std::vector<int64_t>>, int> indices;
  for (int index = 0; index < channels.count(); ++index) {
    const Channel& channel = channels.all[index];
    const int unit = result.units[index];
    const auto least = static_cast<int64_t>(divided_up(channel.least, unit));
    const auto most = static_cast<int64_t>(divided_down(channel.most, unit));
    Staircase stairs{.low = channels.clamp->low};
    for (const int64_t biased : find_steps(channel.multiplier, *channels.clamp)) {
      const auto step = static_cast<int64_t>(divided_up(biased - channel.bias, unit));
      if (!is_common && step <= least) ++stairs.low;
      if (is_common || (step > least && step <= most)) stairs.steps.push_back(step);
    }
    // Only the low clamp may have a v of 0 or less.
    const int64_t origin = stairs.low > channels.clamp->low ? least - 1
                           : stairs.steps.empty()           ? most + 256
                                                            : stairs.steps.front() - 1;
    for (int64_t& step : stairs.steps) step -= origin;
    result.biases.push_back(-origin);
    const auto [place, is_new] = indices.try_emplace({stairs.low, stairs.steps}, result.distinct.size());
    if (is_new) result.distinct.push_back(std::move(stairs));
    result.index.push_back(place->second);
  }
  return result;
}

std::optional<ShortMultiply> prove_short_multiply(fixed::Multiplier multiplier,
                                                  std::span<const int64_t> steps, bool nudges) {
  const int shift = normalising_shift(multiplier);
  if (shift > longest_left_shift || steps.empty()) return std::nullopt;
  // With u = v * scale - nudge, u * mantissa / unit is the true result in 256ths of an output.
  const int64_t scale = nudges && shift > 0 ? 1 << shift : 1;
  const Wide unit = (Wide{1} << (30 - shift)) * scale;
  const auto level = [](size_t step) { return Wide{256} * static_cast<int>(step + 1); };

  // Just below a step, the result must not reach that step.
  int64_t zero = INT64_MIN;
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto largest_u = static_cast<int64_t>((level(step) - most_above) * unit / multiplier.mantissa);
    zero = std::max(zero, (steps[step] - 1) * scale - largest_u);
  }
  const int64_t origin = std::min(static_cast<int64_t>(divided_down(zero, scale)), steps.front() - 1);
  const int64_t nudge = zero - origin * scale;

  // On a step, it may fall short, but only into the fractions that are not trusted.
  const int below = most_below + (shift < 0 ? most_lost_by_right_shift : 0);
  Wide shortfall = 1;
  for (size_t step = 0; step < steps.size(); ++step) {
    const Wide least_result =
        divided_down(Wide{steps[step] * scale - zero} * multiplier.mantissa, unit) - below + 1;
    shortfall = std::max(shortfall, level(step) - least_result);
  }
  if (nudge > (scale > 1 && shortfall < 256 ? 255 : 0)) return std::nullopt;
  return ShortMultiply{origin, static_cast<int>(nudge), static_cast<int>(std::max<Wide>(256 - shortfall, 0))};
}

InRadix255 in_radix_255(fixed::Multiplier multiplier) {
  const int64_t mantissa = int64_t{multiplier.mantissa} * 255 / 256;
  const bool is_normal = mantissa >= 1 << 30;
  InRadix255 result{
      {static_cast<int32_t>(is_normal ? mantissa : 2 * mantissa), multiplier.shift - (is_normal ? 0 : 1)}};
  // One unit of v, in 256ths of an output.
  result.further_loss =
      static_cast<int>(std::min(std::ldexp(multiplier.mantissa, multiplier.shift - 23), 255.0)) + 1;
  if (normalising_shift(multiplier) == 0 && !is_normal) result.further_loss += most_lost_by_right_shift;
  return result;
}

int negative_steps(Clamp clamp) {
  return std::clamp(clamp.zero_point - clamp.low, 0, clamp.high - clamp.low);
}

// The slopes that fit lie between two fractions with denominators below 256, which are over 1/65536 apart. So
// one of the true slope's two neighbours fits, unless a step is out of an int32's reach.
std::optional<StepLine> fit_line(fixed::Multiplier multiplier, std::span<const int64_t> steps, Clamp clamp) {
  const auto below = static_cast<int64_t>((Wide{1} << (47 - multiplier.shift)) / multiplier.mantissa);
  const int split = negative_steps(clamp);
  for (const int64_t slope : {below, below + 1}) {
    const std::optional<int64_t> negative_start = start_for(slope, steps, 0, split);
    const std::optional<int64_t> start = start_for(slope, steps, split, static_cast<int>(steps.size()));
    if (negative_start && start) return StepLine{slope, *negative_start, *start};
  }
  return std::nullopt;
}

}  // namespace nnc64::kernels::dot
