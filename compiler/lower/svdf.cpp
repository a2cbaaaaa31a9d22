// SVDF. Each filter's memory is a ring, so that nothing moves. The sums over it are by triangular numbers
// (products.h), and a running total for each unit holds all of a sum that is not paired.

#include <algorithm>
#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/products.h"

namespace nnc64::lower {
namespace {

class Svdf {
 public:
  Svdf(Lowering& lowering, const Operator& op)
      : lowering_(lowering),
        graph_(lowering.graph),
        op_(op),
        state_(graph_.input(op, 4)),
        time_weights_(graph_.input(op, 2)),
        output_(graph_.output(op)),
        batches_(output_.shape[0]),
        units_(output_.shape[1]),
        filters_(time_weights_.shape[0]),
        rank_(filters_ / units_),
        memory_(time_weights_.shape[1]),
        bytes_(size_of(state_.type)),
        weight_bytes_(size_of(time_weights_.type)),
        weights_(time_weights_.integers(), weight_bytes_),
        multiplier_(to_multiplier(state_.scale() * time_weights_.scale() / output_.scale())) {}

  void lower() {
    const int64_t first_feature = load_integer(state_.type, initial_state(state_), 0);
    // A plane for each byte, so that a reset only fills them.
    for (int byte = 0; byte < bytes_; ++byte) {
      const Numbers plane(state_.elements(), (first_feature + bias()) >> (8 * byte) & 255);
      rings_.push_back(strided(lowering_.state("memories", Element::uint8, plane),
                               {filters_ * memory_, terms(), memory_}));
    }
    oldest_ = lowering_.state("oldest", Element::int32, {0});
    totals_ = strided(lowering_.state("totals", Element::int32, first_totals(first_feature)), {units_, 1});
    remember(features());
    lowering_.map({batches_, units_}, lowering_.output(op_), weighed(), {rank_, memory_});
  }

 private:
  // The rings hold features with this added, as Digits takes them.
  [[nodiscard]] int bias() const { return 1 << (8 * bytes_ - 1); }
  [[nodiscard]] Element biased_element() const { return bytes_ == 1 ? Element::uint8 : Element::uint16; }
  [[nodiscard]] int terms() const { return rank_ * memory_; }
  [[nodiscard]] Value oldest() const { return within(load(oldest_), 0, memory_ - 1); }

  [[nodiscard]] Numbers first_totals(int64_t feature) const {
    Numbers totals = weights_.constant_parts(lowering_, terms(), bytes_);
    const Numbers biases = op_.has_input(3) ? graph_.input(op_, 3).integers() : Numbers(units_);
    const int64_t own = own_part(lowering_, Digits::of(feature, bytes_), weight_bytes_).constant();
    const Numbers weights = time_weights_.integers();
    for (size_t at = 0; at < weights.size(); ++at)
      totals[at / terms()] -= own + weights[at] * state_.zero_point();
    Numbers all;
    for (int at = 0; at < batches_ * units_; ++at) all.push_back(totals[at % units_] + biases[at % units_]);
    return all;
  }

  // Each filter's response to the input.
  Access features() {
    const Tensor& input = graph_.input(op_);
    const Tensor& weights = graph_.input(op_, 1);
    fixed::Dot dot{.positions = {batches_},
                   .window = {input.shape[1]},
                   .channels = filters_,
                   .input = lowering_.input(op_),
                   .input_zero_point = input.zero_point(),
                   .weights = weights_of(weights),
                   .bias = std::vector<int32_t>(filters_)};
    const Multiplier multiplier = to_multiplier(input.scale() * weights.scale() / state_.scale());
    dot.output =
        lowering_.temporary("raw sums", bytes_ == 1 ? Element::int8 : Element::int32, {batches_, filters_});
    if (bytes_ == 1) dot.requantization = {std::vector(filters_, multiplier)};
    const Value feature =
        bytes_ == 1 ? load(dot.output)
                    : clamp(requantize(load_sums(dot.output, bounds_of(dot, 0, filters_)), multiplier),
                            INT16_MIN, INT16_MAX);
    Access biased = dot.output;  // in the same places, so that one index serves both
    biased.element = biased_element();
    lowering_.add(std::move(dot));
    // The zero point comes after the clamp, and may wrap.
    lowering_.map({batches_, filters_}, biased, feature + state_.zero_point() + bias());
    return biased;
  }

  static Digits digits_at(const std::vector<Access>& planes, const Value& further) {
    std::vector<Value> bytes;
    bytes.reserve(planes.size());
    for (const Access& plane : planes) bytes.push_back(load(plane, further));
    return Digits::of_biased(bytes);
  }

  // The new features take the places of the oldest.
  void remember(const Access& features) {
    std::vector<Access> planes;
    planes.reserve(bytes_);
    const int stride = features.strides.back();
    for (int byte = 0; byte < bytes_; ++byte)
      planes.push_back({features.buffer, Element::uint8, byte, {filters_ * stride, rank_ * stride, stride}});
    const Value change = own_part(lowering_, digits_at(rings_, oldest()), weight_bytes_) -
                         own_part(lowering_, digits_at(planes, 0), weight_bytes_);
    lowering_.map({batches_, units_}, totals_, load(totals_) + sum_over(change), {rank_});
    for (int byte = 0; byte < bytes_; ++byte) {
      lowering_.add(fixed::Copy{.loops = {batches_ * filters_},
                                .bytes = 1,
                                .input = strided(planes[byte], {stride}),
                                .output = strided(rings_[byte], {memory_}),
                                .output_displacement = oldest_});
    }
    const Value next = oldest() + 1;
    lowering_.map({}, oldest_, if_negative(next - memory_, next, 0));
  }

  Value weighed() {
    Numbers two_turns;
    for (int at = 0; at < 2 * memory_ - 1; ++at) two_turns.push_back(at % memory_);
    const Value place =
        memory_ == 1 ? 0 : load(strided(lowering_.table("ring order", two_turns), {0, 0, 0, 1}), oldest());
    const Digits x = digits_at(rings_, place);
    const Digits weight = weights_.each(lowering_, {0, terms(), memory_, 1});
    if (bytes_ == 1 || weight_bytes_ == 1) return rescaled(load(totals_) + sum_over(paired(x, weight)));

    const Value upper = wrap((load(totals_) >> 16) + sum_over(triangle(x.digits[1], weight.digits[1])), 2);
    const Value whole = rescaled((upper << 16) + (load(totals_) & 0xffff) + sum_over(lower_pairs(x, weight)));
    return multiplier_.shift > 0 ? whole : clamped_early(upper, whole);
  }

  [[nodiscard]] Value rescaled(const Value& sum) const {
    return to_output(requantize(wrap(sum, 4), multiplier_), output_);
  }

  static Value lower_pairs(const Digits& x, const Digits& weight) {
    return (triangle(x.digits[1], weight.digits[0]) << 8) + paired({{x.digits[0]}}, weight);
  }

  // The most that a unit's lower pairs can add, in 65536ths. T is largest at an end of its range.
  [[nodiscard]] int64_t most_from_lower_pairs() const {
    const Numbers weights = time_weights_.integers();
    Numbers most(units_);
    for (size_t at = 0; at < weights.size(); ++at) {
      int64_t largest = 0;
      for (const int x : {-32768, -32513, 32512, 32767})
        largest = std::max(largest, lower_pairs(Digits::of(x, 2), Digits::of(weights[at], 2)).constant());
      most[at / terms()] += largest;
    }
    return (std::ranges::max(most) >> 16) + 1;
  }

  // A quarter of the work gives a sum's upper half, but for what the rest may add. If the output is at a
  // limit either way, the rest is skipped.
  [[nodiscard]] Value clamped_early(const Value& upper, const Value& whole) const {
    const auto first_upper_above = [&](int64_t result) {
      int64_t first = INT16_MIN;
      for (int step = 1 << 16; step > 0; step /= 2) {
        if (first + step - 1 <= INT16_MAX && rescaled((first + step - 1) * 65536).constant() <= result)
          first += step;
      }
      return first;
    };
    const int64_t doubt = most_from_lower_pairs();
    const int64_t lows_end = first_upper_above(INT8_MIN) - 1 - doubt;
    const int64_t highs_start = first_upper_above(INT8_MAX - 1);
    const int64_t highs_end = INT16_MAX + 1 - doubt;  // from there on the sum may wrap
    return if_negative(
        upper - lows_end, INT8_MIN,
        if_negative(((upper - highs_start) & 0xffff) - (highs_end - highs_start), INT8_MAX, whole));
  }

  Lowering& lowering_;
  const graph::Graph& graph_;
  const Operator& op_;
  const Tensor& state_;
  const Tensor& time_weights_;
  const Tensor& output_;
  int batches_;
  int units_;
  int filters_;
  int rank_;
  int memory_;
  int bytes_;  // of a feature
  int weight_bytes_;
  ConstantFactors weights_;
  Multiplier multiplier_;
  std::vector<Access> rings_;
  Access oldest_;
  Access totals_;
};

}  // namespace

void lower_svdf(Lowering& lowering, const Operator& op) { Svdf(lowering, op).lower(); }

}  // namespace nnc64::lower
