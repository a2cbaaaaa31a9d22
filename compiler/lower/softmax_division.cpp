#include "compiler/lower/softmax_division.h"

#include <algorithm>

namespace nnc64::lower {
namespace {

// An output reaches q steps if numerator >= (2 q - 1) sum, where the numerator is an eighth of the
// exponential. TFLM's reciprocal is off by less than 2^-27 of itself, which is 2 of any numerator, and its
// roundings and ours add less than 2. So corrections can matter only this close to a tie.
constexpr int close = SoftmaxDivision::largest_nudge + 4;

struct Tie {
  size_t distance;
  int64_t sum;
  int64_t shortfall;  // of the numerator
  bool rounds_up;     // in TFLM
};

std::vector<Tie> find_ties(const Numbers& exponentials, int64_t largest_sum,
                           const std::function<int64_t(int64_t, int64_t)>& steps_of_tflm) {
  std::vector<Tie> ties;
  for (size_t distance = 0; distance < exponentials.size(); ++distance) {
    const int64_t numerator = exponentials[distance] >> 3;
    const int64_t least_sum = (1 << 19) + (distance == 0 ? 0 : exponentials[distance] >> 12);
    for (int64_t steps = 1; steps < 256; ++steps) {
      const int64_t odd = 2 * steps - 1;
      for (int64_t sum = std::max(least_sum, (numerator - close + odd - 1) / odd);
           sum <= largest_sum && odd * sum <= numerator + close; ++sum) {
        ties.push_back(
            {distance, sum, odd * sum - numerator, steps_of_tflm(exponentials[distance], sum) >= steps});
      }
    }
  }
  return ties;
}

// Each tie bounds the difference between one numerator's raise and one nudge. Raising whichever is too low,
// until none is, finds the least solution if there is any.
bool settle(const std::vector<Tie>& ties, Numbers& raises, Numbers& nudges) {
  for (bool changed = true; changed;) {
    changed = false;
    for (const Tie& tie : ties) {
      int64_t& raise = raises[tie.distance];
      int64_t& nudge = nudges[tie.sum % std::ssize(nudges)];
      if ((raise - nudge >= tie.shortfall) == tie.rounds_up) continue;
      if (++(tie.rounds_up ? raise : nudge) > SoftmaxDivision::largest_nudge) return false;
      changed = true;
    }
  }
  return true;
}

}  // namespace

std::optional<SoftmaxDivision> find_softmax_division(
    const Numbers& exponentials, int64_t largest_sum,
    const std::function<int64_t(int64_t, int64_t)>& steps_of_tflm) {
  const std::vector<Tie> ties = find_ties(exponentials, largest_sum, steps_of_tflm);
  for (size_t count = 1; count <= 1024; count *= 2) {
    SoftmaxDivision division{Numbers(exponentials.size()), Numbers(count)};
    if (!settle(ties, division.numerators, division.nudges)) continue;
    for (size_t at = 0; at < exponentials.size(); ++at) division.numerators[at] += exponentials[at] >> 3;
    return division;
  }
  return std::nullopt;
}

}  // namespace nnc64::lower
