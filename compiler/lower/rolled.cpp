#include "compiler/lower/rolled.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/fixed/ranges.h"
#include "compiler/lower/dots.h"
#include "compiler/lower/estimates.h"
#include "compiler/lower/products.h"

namespace nnc64::lower {
namespace {

// The loop's body is the first step's operators, on the first step's tensors.
class RolledLoop {
 public:
  RolledLoop(Lowering& lowering, Elementwise& elementwise, const TimeSteps& steps)
      : lowering_(lowering), graph_(lowering.graph), elementwise_(elementwise), steps_(steps) {}

  void lower(const std::function<void(const Operator&)>& lower_one) {
    lowering_.begin_layer(*steps_.body.front().front(), steps_.count());
    counter_ = lowering_.temporary("time step", steps_.count() < 256 ? Element::uint8 : Element::uint16, {});
    lowering_.map({}, counter_, 0);
    std::vector<Access> handed_on;
    for (const TimeSteps::Carry& carry : steps_.carried) {
      handed_on.push_back(like(carry.read[0], "carried"));
      lowering_.copy(handed_on.back(), lowering_.place(carry.read[0]), elements(carry.read[0]));
    }
    std::vector<StepRows> fed;
    for (const TensorSeries& series : steps_.fed) fed.push_back(rows_of(series));
    std::vector<StepRows> kept;
    for (const TensorSeries& series : steps_.kept) kept.push_back(new_rows(series));

    lowering_.repeat(steps_.count(), [&] {
      for (size_t i = 0; i < handed_on.size(); ++i) {
        const int tensor = steps_.carried[i].read[0];
        lowering_.copy(stand_in(tensor), handed_on[i], elements(tensor));
      }
      for (size_t i = 0; i < fed.size(); ++i) fetch(fed[i], stand_in(steps_.fed[i][0]));
      for (const OperatorSeries& series : steps_.body) {
        if (&series != &steps_.body.front()) lowering_.begin_layer(*series[0], steps_.count());
        if (elementwise_.is_table(*series[0]) || !is_uniform(graph_, series)) {
          lower_varying(series);
        } else {
          lower_one(*series[0]);
        }
      }
      for (size_t i = 0; i < kept.size(); ++i) {
        lowering_.add(fixed::Copy{.bytes = kept[i].bytes,
                                  .input = strided(lowering_.place(steps_.kept[i][0]), {}),
                                  .output = kept[i].first,
                                  .output_displacement = displacement(kept[i])});
      }
      for (size_t i = 0; i < handed_on.size(); ++i) {
        const int tensor = steps_.carried[i].written;
        lowering_.copy(handed_on[i], lowering_.place(tensor), elements(tensor));
      }
      lowering_.map({}, counter_, load(counter_) + 1);
    });
    place_results(kept);
  }

 private:
  // Where each step's bytes lie.
  struct StepRows {
    Access first;
    Numbers offsets;
    int bytes;
  };

  [[nodiscard]] int elements(int tensor) const { return graph_.tensors[tensor].elements(); }
  [[nodiscard]] Value step() const { return within(load(counter_), 0, steps_.count() - 1); }

  Access like(int tensor, const char* name, int copies = 1) {
    return lowering_.temporary(name, element_of(graph_.tensors[tensor].type), {copies, elements(tensor)});
  }

  // A buffer that takes the tensor's place inside the loop.
  Access stand_in(int tensor) {
    Access buffer = like(tensor, "input of a step");
    outer_places_.emplace_back(tensor, lowering_.exchange_place(tensor, buffer));
    return buffer;
  }

  [[nodiscard]] StepRows evenly(const Access& first, int bytes) const {
    StepRows rows{strided(first, {}), {}, bytes};
    for (int64_t at = 0; at < steps_.count(); ++at) rows.offsets.push_back(at * bytes);
    return rows;
  }

  StepRows new_rows(const TensorSeries& series) {
    return evenly(like(series[0], "all steps", steps_.count()), graph_.tensors[series[0]].bytes());
  }

  static Access row(const StepRows& rows, size_t step) {
    Access access = rows.first;
    access.offset += static_cast<int>(rows.offsets[step]);
    return access;
  }

  // Tensors that do not lie in one buffer are gathered first.
  StepRows rows_of(const TensorSeries& series) {
    const Access first = lowering_.place(series[0]);
    StepRows rows{{first.buffer, first.element}, {}, graph_.tensors[series[0]].bytes()};
    for (const int tensor : series) {
      if (lowering_.place(tensor).buffer == first.buffer)
        rows.offsets.push_back(lowering_.place(tensor).offset);
    }
    if (rows.offsets.size() == series.size()) return rows;
    rows = new_rows(series);
    for (size_t at = 0; at < series.size(); ++at)
      lowering_.copy(row(rows, at), lowering_.place(series[at]), elements(series[at]));
    return rows;
  }

  Access displacement(const StepRows& rows) {
    Access found = lowering_.temporary("displacement", Element::int32, {});
    lowering_.map({}, found, lowering_.look_up("offsets", rows.offsets, step()));
    return found;
  }

  void fetch(const StepRows& rows, const Access& target) {
    lowering_.add(fixed::Copy{.bytes = rows.bytes,
                              .input = rows.first,
                              .output = strided(target, {}),
                              .input_displacement = displacement(rows)});
  }

  // The body's buffers hold the last step's tensors afterwards.
  void place_results(const std::vector<StepRows>& kept) {
    for (const TensorSeries& series : steps_.left)
      lowering_.exchange_place(series.back(), lowering_.place(series[0]));
    for (const OperatorSeries& series : steps_.body) {
      for (const int tensor : series[0]->outputs) lowering_.exchange_place(tensor, std::nullopt);
    }
    for (const auto& [tensor, place] : outer_places_) lowering_.exchange_place(tensor, place);
    for (size_t i = 0; i < kept.size(); ++i) {
      for (size_t at = 0; at < steps_.kept[i].size(); ++at)
        lowering_.exchange_place(steps_.kept[i][at], row(kept[i], at));
    }
  }

  // Picks from this step's row of `table` by `strides`, or else by `index`. A large table stays where it is,
  // in an REU perhaps, and only the row is fetched.
  Value pick(const char* name, const Numbers& table, const std::vector<int>& strides,
             const Value& index = 0) {
    constexpr int largest_table_read_in_place = 8192;
    const int length = static_cast<int>(table.size()) / steps_.count();
    return by_planes(table, [&](const Numbers& plane) -> Value {
      if (std::ranges::count(plane, plane[0]) == std::ssize(plane)) return plane[0];
      const StepRows rows = evenly(lowering_.table(name, plane), length);
      if (std::ssize(plane) <= largest_table_read_in_place)
        return load(strided(rows.first, strides), lowering_.look_up("offsets", rows.offsets, step()) + index);
      const Access fetched = lowering_.temporary(name, Element::uint8, {length});
      fetch(rows, fetched);
      return load(strided(fetched, strides), index);
    });
  }

  void lower_varying(const OperatorSeries& series) {
    const Operator& op = *series[0];
    if (elementwise_.is_table(op)) return lower_table(series);
    if (op.opcode == Opcode::fully_connected) return lower_dense(series);
    const Parameter parameter = parameter_of(series);
    const Value a = lowering_.broadcast_element(op, 0);
    const Value b = lowering_.broadcast_element(op, 1);
    lowering_.map(graph_.output(op).shape, lowering_.output(op),
                  op.opcode == Opcode::mul
                      ? product_by_estimate(graph_, parameter, a, b)
                      : sum_by_estimate(graph_, op.opcode, parameter, a, b, known_parts(series)));
  }

  // For a sum with a short constant, such as a bias.
  std::optional<Value> known_parts(const OperatorSeries& series) {
    constexpr int most_entries = 2048;
    const Tensor& constant = graph_.input(*series[0], 1);
    if (!constant.is_constant() || constant.elements() * steps_.count() > most_entries) return std::nullopt;
    Numbers parts;
    for (const Operator* op : series) {
      for (const int64_t element : constant.integers())
        parts.push_back(known_part_of_sum(graph_, *op, element));
    }
    return pick("known parts", parts, broadcast({}, constant.shape, graph_.output(*series[0]).shape).strides);
  }

  void lower_table(const OperatorSeries& series) {
    const Operator& op = *series[0];
    Numbers tables;
    for (const Operator* each : series) {
      const Numbers& table = elementwise_.tabulate(*each);
      tables.insert(tables.end(), table.begin(), table.end());
    }
    const int output = op.outputs[0];
    if (std::ranges::none_of(series,
                             [&](const Operator* each) { return elementwise_.is_read(each->outputs[0]); }))
      return;
    if (std::equal(tables.begin() + 256, tables.end(), tables.begin())) return elementwise_.store(output);
    if (size_of(graph_.tensors[output].type) == 1) {
      for (int64_t& entry : tables) entry &= 255;
    }
    const Access source = lowering_.place(elementwise_.source_of(output));
    const Value entry =
        pick("byte tables", tables, {}, fixed::load({source.buffer, Element::uint8, source.offset, {1}}));
    lowering_.map({elements(output)}, strided(lowering_.place(output), {1}), entry);
  }

  // The sums of all steps are those of one dot, with the first step's zero point, and a bias for each.
  void lower_dense(const OperatorSeries& series) {
    const Operator& op = *series[0];
    const Tensor& weights = graph_.input(op, 1);
    const int channels = weights.shape[0];
    const int terms = weights.shape[1];
    const int rows = graph_.input(op).elements() / terms;
    fixed::Dot dot{.positions = {rows},
                   .window = {terms},
                   .channels = channels,
                   .input = strided(lowering_.input(op), {terms, 1}),
                   .input_zero_point = graph_.input(op).zero_point(),
                   .weights = weights_of(weights),
                   .bias = std::vector<int32_t>(channels)};
    Numbers biases;
    std::vector<Multiplier> multipliers;
    for (const Operator* each : series) {
      const Scaling scaling = scaling_of(graph_, *each, 0, 2);
      multipliers.insert(multipliers.end(), scaling.multipliers.begin(), scaling.multipliers.end());
      for (int channel = 0; channel < channels; ++channel)
        biases.push_back(scaling.bias[channel] + (dot.input_zero_point - graph_.input(*each).zero_point()) *
                                                     sum_of_weights(dot, channel));
    }
    // The dot takes as much as leaves no step a negative bias, which would be slower to add.
    for (int channel = 0; channel < channels; ++channel) {
      int64_t least = INT32_MAX;
      for (size_t at = channel; at < biases.size(); at += channels) least = std::min(least, biases[at]);
      dot.bias[channel] = static_cast<int32_t>(least);
      for (size_t at = channel; at < biases.size(); at += channels) biases[at] -= dot.bias[channel];
    }
    const SumBounds bounds = bounds_of(dot, 0, channels);
    const bool is_short = bounds.low >= -(1 << 23) && bounds.high + std::ranges::max(biases) < 1 << 23;
    const Value total = sums_of(std::move(dot), bounds) + pick("biases", biases, {0, 1});
    const Rescaling rescaling = rescaling_of(multipliers);
    const Int8Output output = output_by(graph_, parameter_of(series));
    lowering_.map(
        {rows, channels}, strided(lowering_.output(op), {channels, 1}),
        is_short ? rescaled_by_estimate(total, 2, rescaling, output)
                 : clamp(requantize(wrap(total, 4), rescaling.mantissa, rescaling.shift) + output.zero_point,
                         output.low, output.high));
  }

  static int64_t sum_of_weights(const fixed::Dot& dot, int channel) {
    const auto first = dot.weights.begin() + ptrdiff_t{channel} * dot.window[0];
    return std::accumulate(first, first + dot.window[0], int64_t{0});
  }

  // Short sums are quickest within the map that rescales them, by triangular numbers.
  Value sums_of(fixed::Dot dot, SumBounds bounds) {
    constexpr int most_terms_by_triangles = 32;
    const int terms = dot.window[0];
    if (terms > most_terms_by_triangles || bounds.low < INT32_MIN || bounds.high > INT32_MAX) {
      dot.output = lowering_.temporary("raw sums", Element::int32, {dot.positions[0], dot.channels});
      lowering_.add(dot);
      return load_sums(dot.output, bounds);
    }
    const Access own = lowering_.temporary("own sums", Element::int32, dot.positions);
    const int64_t most_own = terms * fixed::triangle(INT8_MAX).constant();
    lowering_.map(dot.positions, own, most_own - sum_over(triangle(load(dot.input))), {terms});

    Numbers starts =
        ConstantFactors({dot.weights.begin(), dot.weights.end()}, 1).constant_parts(lowering_, terms, 1);
    for (int channel = 0; channel < dot.channels; ++channel)
      starts[channel] += dot.bias[channel] - dot.input_zero_point * sum_of_weights(dot, channel) - most_own;
    // Only the sum's low bytes matter, so the starts need no sign.
    const int bytes = fixed::Range{std::min<int64_t>(bounds.low, -1), bounds.high}.bytes();
    for (int64_t& start : starts) start &= (int64_t{1} << (8 * bytes)) - 1;
    Value sum = by_planes(starts,
                          [&](const Numbers& plane) {
                            return lowering_.each("starts", plane, {0, 1});
                          }) +
                within(load(own), 0, most_own);
    for (int term = 0; term < terms; ++term) {
      Numbers column;
      for (size_t at = term; at < dot.weights.size(); at += terms) column.push_back(dot.weights[at] + 128);
      sum = sum + triangle(load(strided(moved(dot.input, term), {terms})),
                           lowering_.each("weights", column, {0, 1}) - 128);
    }
    return within(wrap(sum, bytes), bounds.low, bounds.high);
  }

  // The tables hold the factors, and what little more it takes to work TFLM's multipliers out from them.
  Rescaling rescaling_of(const std::vector<Multiplier>& multipliers) {
    const auto rough_shift = [](const Value& factor) { return -leading_zeros(factor & UINT32_MAX); };
    const auto rough_mantissa = [](const Value& factor, const Value& shift) {
      return (factor << (Rescaling::largest_shift - shift)) >> 8;
    };
    Numbers factors;
    Numbers rest_of_shifts;
    Numbers rest_of_mantissas;
    int error = 1;
    for (const auto& [mantissa, shift] : multipliers) {
      const Rescaling known = Rescaling::of(mantissa, shift);
      factors.push_back(known.factor.constant());
      rest_of_shifts.push_back(shift - rough_shift(known.factor).constant());
      rest_of_mantissas.push_back(mantissa - rough_mantissa(known.factor, shift).constant());
      error = std::max(error, static_cast<int>(known.second_rounding.constant()));
    }
    const bool is_mostly_small =
        std::ranges::count_if(factors, [](int64_t it) { return it < 1 << 24; }) > std::ssize(factors) / 2;
    const Value factor = pick("factors", factors, {0, 1});
    const auto [least, most] = std::ranges::minmax(multipliers, {}, &Multiplier::shift);
    const Value shift =
        within(rough_shift(factor) + pick("shifts", rest_of_shifts, {0, 1}), least.shift, most.shift);
    const Value mantissa =
        within(rough_mantissa(factor, shift), 0, INT32_MAX) + pick("mantissas", rest_of_mantissas, {0, 1});
    return {within(mantissa, 0, INT32_MAX), shift, factor, 0, error, is_mostly_small};
  }

  Parameter parameter_of(const OperatorSeries& series) {
    return [this, &series](const std::function<int64_t(const Operator&)>& of) {
      Numbers values;
      for (const Operator* each : series) values.push_back(of(*each));
      return lowering_.look_up("scales", values, step());
    };
  }

  Lowering& lowering_;
  const graph::Graph& graph_;
  Elementwise& elementwise_;
  const TimeSteps& steps_;
  Access counter_;
  std::vector<std::pair<int, std::optional<Access>>> outer_places_;  // of the tensors that have stand-ins
};

}  // namespace

void lower_rolled(Lowering& lowering, Elementwise& elementwise, const TimeSteps& steps,
                  const std::function<void(const Operator&)>& lower_one) {
  RolledLoop(lowering, elementwise, steps).lower(lower_one);
}

}  // namespace nnc64::lower
