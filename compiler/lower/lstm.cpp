// UNIDIRECTIONAL_SEQUENCE_LSTM.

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
        cell_(strided(lowering.input(op, cell_state), {cells_, 1})) {}

  void lower() {
    const int width = graph_.input(op_).shape[2];
    if (steps_ == 1) {
      step(lowering_.input(op_));
      return lowering_.map({batches_, cells_}, strided(lowering_.output(op_), {cells_, 1}), load(hidden_));
    }
    // How far along the input and the output the step lies.
    const bool time_major = op_.options.time_major;
    const Access distances = lowering_.temporary("distances", Element::int32, {2});
    const int rows = time_major ? batches_ : 1;
    const int batch_rows = time_major ? 1 : steps_;
    const Access now = lowering_.temporary("input of a step", Element::int8, {batches_, width});
    lowering_.map({2}, distances, 0);
    lowering_.repeat(steps_, [&] {
      lowering_.add(fixed::Copy{.loops = {batches_},
                                .bytes = width,
                                .input = strided(lowering_.input(op_), {batch_rows * width}),
                                .output = strided(now, {width}),
                                .input_displacement = strided(distances, {})});
      step(now);
      lowering_.add(fixed::Copy{.loops = {batches_},
                                .bytes = cells_,
                                .input = strided(hidden_, {cells_}),
                                .output = strided(lowering_.output(op_), {batch_rows * cells_}),
                                .output_displacement = strided(moved(distances, 1), {})});
      lowering_.map({2}, distances,
                    load(distances) +
                        lowering_.each("step lengths", {int64_t{rows} * width, int64_t{rows} * cells_}, {1}));
    });
  }

 private:
  // Positions among the operator's inputs. The file orders gates as input, forget, cell, output.
  static constexpr size_t input_weights = 1;
  static constexpr size_t recurrent_weights = 5;
  static constexpr size_t biases = 12;
  static constexpr size_t hidden_state = 18;
  static constexpr size_t cell_state = 19;

  // Here the three that take a sigmoid come first, so that one map can do them.
  enum Gate { input_gate, forget_gate, output_gate, cell_gate, gate_count };
  static constexpr std::array<size_t, gate_count> place_in_file{0, 1, 3, 2};

  static constexpr float gate_input_scale = 1.0F / 4096;
  static constexpr double gate_output_scale = 1.0 / 32768;

  // Gates take the places of the input's raw sums, so that one index serves all three.
  [[nodiscard]] Access gate(int which) const {
    Access low_halves = moved(gates_, which * cells_);
    low_halves.element = Element::int16;
    return low_halves;
  }
  [[nodiscard]] Value sigmoid_gate(int which) const { return within(load(gate(which)), 0, INT16_MAX); }

  // One dot for all four gates. Returns what it gives to each.
  std::vector<Value> project(const Access& source, const Tensor& tensor, size_t first_weights,
                             const Access& sums) {
    const int width = graph_.input(op_, first_weights).shape[1];
    fixed::Dot dot{.positions = {batches_},
                   .window = {width},
                   .channels = gate_count * cells_,
                   .input = strided(source, {width, 1}),
                   .input_zero_point = tensor.zero_point(),
                   .output = sums};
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
    const auto raw_sums = [&] {
      return lowering_.temporary("raw sums", Element::int32, {batches_, gate_count * cells_});
    };
    gates_ = raw_sums();
    const std::vector<Value> direct = project(input, graph_.input(op_), input_weights, gates_);
    const std::vector<Value> recurrent =
        project(hidden_, graph_.input(op_, hidden_state), recurrent_weights, raw_sums());
    const bool fuses = lowering_.goal == Goal::speed;
    for (int which = 0; which < gate_count; ++which) {
      const Value sum = saturate_16(direct[which] + recurrent[which]);
      lowering_.map({batches_, cells_}, gate(which),
                    fuses && which != cell_gate ? logistic_16(lowering_, sum, 3) : sum);
    }
    if (!fuses)
      lowering_.map({batches_, cell_gate * cells_}, gate(0), logistic_16(lowering_, load(gate(0)), 3));
    lowering_.map({batches_, cells_}, cell_, next_cell());
    lowering_.map({batches_, cells_}, hidden_, next_hidden());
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

}  // namespace

void lower_lstm(Lowering& lowering, const Operator& op) { Lstm(lowering, op).lower(); }

}  // namespace nnc64::lower
