// UNIDIRECTIONAL_SEQUENCE_LSTM and SVDF.

#include <algorithm>
#include <array>
#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

Value saturate_16(const Value& value) { return clamp(value, INT16_MIN, INT16_MAX); }

// Moves `count` elements down by `distance`, to make room at the end.
void shift_down(Lowering& lowering, const Access& first, int count, int distance) {
  lowering.map({count - distance}, strided(first, {1}), load(strided(moved(first, distance), {1})));
}

class Lstm {
 public:
  Lstm(Lowering& lowering, const Operator& op)
      : lowering_(lowering),
        graph_(lowering.graph),
        op_(op),
        steps_(graph_.input(op).shape[op.options.time_major ? 0 : 1]),
        batches_(graph_.input(op).shape[op.options.time_major ? 1 : 0]),
        cells_(graph_.output(op).shape[2]),
        hidden_(strided(lowering.input(op, hidden_state), {cells_, 1})),
        cell_(strided(lowering.input(op, cell_state), {cells_, 1})),
        gates_(lowering.temporary("gates", Element::int16, {gate_count, batches_, cells_})) {}

  // A map stores only where its loops say. So each step moves the output down and appends to it.
  void lower() {
    if (steps_ == 1) return step(lowering_.input(op_));
    const int width = graph_.input(op_).shape[2];
    const bool time_major = op_.options.time_major;
    const int step_length = time_major ? batches_ * width : width;
    const int last_start = (steps_ - 1) * step_length;
    const Access start =
        lowering_.temporary("time", last_start <= UINT16_MAX ? Element::uint16 : Element::int32, {});
    const Access sequence = strided(lowering_.input(op_), {time_major ? width : steps_ * width, 1});
    const Access now = lowering_.temporary("input of a step", Element::int8, {batches_, width});
    lowering_.map({}, start, 0);
    lowering_.map(graph_.output(op_).shape, lowering_.output(op_), 0);
    lowering_.repeat(steps_, [&] {
      lowering_.map({batches_, width}, now, load(sequence, within(load(start), 0, last_start)));
      lowering_.map({}, start, load(start) + step_length);
      step(now);
    });
  }

 private:
  // Positions among the operator's inputs. The file orders gates as input, forget, cell, output.
  static constexpr size_t input_weights = 1;
  static constexpr size_t recurrent_weights = 5;
  static constexpr size_t biases = 12;
  static constexpr size_t hidden_state = 18;
  static constexpr size_t cell_state = 19;

  // Here the three that take a sigmoid come first, so that one map does them.
  enum Gate { input_gate, forget_gate, output_gate, cell_gate, gate_count };
  static constexpr std::array<size_t, gate_count> place_in_file{0, 1, 3, 2};

  static constexpr float gate_input_scale = 1.0F / 4096;
  static constexpr double gate_output_scale = 1.0 / 32768;

  [[nodiscard]] Access gate(int which) const {
    return strided(moved(gates_, which * batches_ * cells_), {cells_, 1});
  }
  [[nodiscard]] Value sigmoid_gate(int which) const { return within(load(gate(which)), 0, INT16_MAX); }

  // One dot for all four gates. Returns what it gives to each.
  std::vector<Value> project(const Access& source, const Tensor& tensor, size_t first_weights) {
    const int width = graph_.input(op_, first_weights).shape[1];
    fixed::Dot dot{
        .positions = {batches_},
        .window = {width},
        .channels = gate_count * cells_,
        .input = strided(source, {width, 1}),
        .input_zero_point = tensor.zero_point(),
        .output = lowering_.temporary("raw sums", Element::int32, {batches_, gate_count * cells_})};
    std::vector<Value> shares;
    for (int which = 0; which < gate_count; ++which) {
      const Tensor& weights = graph_.input(op_, first_weights + place_in_file[which]);
      const std::vector<int> bias = first_weights == input_weights
                                        ? graph_.input(op_, biases + place_in_file[which]).ints()
                                        : std::vector<int>(cells_);
      dot.weights.insert(dot.weights.end(), weights.data.begin(), weights.data.end());
      dot.bias.insert(dot.bias.end(), bias.begin(), bias.end());
      const Value sum = load_sums(moved(dot.output, which * cells_), bounds_of(dot, which * cells_, cells_));
      shares.push_back(saturate_16(requantize(sum, matrix_multiplier(tensor, weights, gate_input_scale))));
    }
    lowering_.add(std::move(dot));
    return shares;
  }

  void step(const Access& input) {
    const std::vector<Value> direct = project(input, graph_.input(op_), input_weights);
    const std::vector<Value> recurrent = project(hidden_, graph_.input(op_, hidden_state), recurrent_weights);
    for (int which = 0; which < gate_count; ++which) {
      lowering_.map({batches_, cells_}, gate(which), saturate_16(direct[which] + recurrent[which]));
    }
    lowering_.map({cell_gate, batches_, cells_}, gates_, logistic_16(lowering_, load(gates_), 3));
    lowering_.map({batches_, cells_}, cell_, next_cell());
    lowering_.map({batches_, cells_}, hidden_, next_hidden());

    const int step_length = op_.options.time_major ? batches_ * cells_ : cells_;
    const Access output = lowering_.output(op_);
    if (steps_ > 1) shift_down(lowering_, output, graph_.output(op_).elements(), step_length);
    const Access newest = moved(output, (steps_ - 1) * step_length);
    lowering_.map({batches_, cells_}, strided(newest, {op_.options.time_major ? cells_ : steps_ * cells_, 1}),
                  load(hidden_));
  }

  Value next_cell() {
    const double scale = graph_.input(op_, cell_state).scale();
    const Value kept = requantize(sigmoid_gate(forget_gate) * load(cell_), to_multiplier(gate_output_scale));
    const Value candidate = tanh_16(lowering_, load(gate(cell_gate)), 3);
    const Value added = requantize(sigmoid_gate(input_gate) * candidate,
                                   to_multiplier(gate_output_scale * gate_output_scale / scale));
    const Value sum = saturate_16(kept) + saturate_16(added);
    if (!(op_.options.cell_clip > 0)) return saturate_16(sum);
    const auto limit = static_cast<int>(std::min<double>(op_.options.cell_clip / scale, INT16_MAX));
    return clamp(sum, -limit, limit);
  }

  Value next_hidden() {
    const Tensor& hidden = graph_.input(op_, hidden_state);
    const float cell_scale = graph_.input(op_, cell_state).scale();
    const int shift = rounded_log2(cell_scale).power + 12;
    if (shift > 14 || shift < -30) throw Error("its cell state has the unusable scale {:g}", cell_scale);
    const Value product = rescaled(tanh_16, lowering_, load(cell_), 3, -shift) * sigmoid_gate(output_gate);
    return to_output(
        requantize(product, to_multiplier(gate_output_scale * gate_output_scale / hidden.scale())), hidden);
  }

  Lowering& lowering_;
  const graph::Graph& graph_;
  const Operator& op_;
  int steps_;
  int batches_;
  int cells_;
  Access hidden_;
  Access cell_;
  Access gates_;
};

// Appends each filter's response to the input to its memory.
void remember_features(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  const Tensor& weights = lowering.graph.input(op, 1);
  const Tensor& state = lowering.graph.input(op, 4);
  const int batches = input.shape[0];
  const int filters = weights.shape[0];
  const int memory = lowering.graph.input(op, 2).shape[1];
  fixed::Dot dot{.positions = {batches},
                 .window = {input.shape[1]},
                 .channels = filters,
                 .input = lowering.input(op),
                 .input_zero_point = input.zero_point(),
                 .weights = weights_of(weights),
                 .bias = std::vector<int32_t>(filters)};
  const Multiplier multiplier = to_multiplier(input.scale() * weights.scale() / state.scale());
  const bool is_narrow = state.type == Type::int8;
  dot.output = lowering.temporary("features", is_narrow ? Element::int8 : Element::int32, {batches, filters});
  if (is_narrow) dot.requantization = {std::vector(filters, multiplier)};
  const Value feature =
      is_narrow ? load(dot.output)
                : saturate_16(requantize(load_sums(dot.output, bounds_of(dot, 0, filters)), multiplier));
  lowering.add(std::move(dot));

  const Access memories = lowering.input(op, 4);
  if (memory > 1) shift_down(lowering, memories, state.elements(), 1);
  // The zero point comes after the clamp, and may wrap.
  lowering.map({batches, filters}, strided(moved(memories, memory - 1), {filters * memory, memory}),
               feature + state.zero_point());
}

}  // namespace

void lower_lstm(Lowering& lowering, const Operator& op) { Lstm(lowering, op).lower(); }

void lower_svdf(Lowering& lowering, const Operator& op) {
  remember_features(lowering, op);

  const Tensor& weights = lowering.graph.input(op, 2);
  const Tensor& state = lowering.graph.input(op, 4);
  const Tensor& output = lowering.graph.output(op);
  const int units = output.shape[1];
  const int terms = weights.elements() / units;
  const Numbers factors = weights.integers();
  Scaling scaling{.bias = op.has_input(3) ? lowering.graph.input(op, 3).integers() : Numbers(units),
                  .multipliers = {to_multiplier(state.scale() * weights.scale() / output.scale())},
                  .zero_point = output.zero_point(),
                  .limits = limits_of(output)};
  for (size_t at = 0; at < factors.size(); ++at) scaling.bias[at / terms] -= factors[at] * state.zero_point();

  const Value remembered = load(strided(lowering.input(op, 4), {units * terms, terms, 1}));
  Value sum = sum_over(remembered * lowering.each("time weights", factors, {0, terms, 1}));
  if (state.type == Type::int16) {  // on their own, these sums have a kernel
    const Access sums = lowering.temporary("raw sums", Element::int32, output.shape);
    lowering.map(output.shape, sums, sum, {terms});
    sum = load(sums);
  }
  lowering.map(output.shape, lowering.output(op), scaling.apply(lowering, sum, {0, 1}), {terms});
}

}  // namespace nnc64::lower
