// UNIDIRECTIONAL_SEQUENCE_LSTM.

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/gated_tanh.h"
#include "compiler/lower/operators.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

Value saturate_16(const Value& value) { return clamp(value, INT16_MIN, INT16_MAX); }

// saturate_16(a + b) for two int16. With both made unsigned, the sum's carry is its sign.
SigmoidArgument saturated_sum(const Value& a, const Value& b) {
  const Value total = (a - INT16_MIN) + (b - INT16_MIN);
  const Value sign = (total >> 16) - 1;
  const Value low = wrap(total, 2);
  return {sign,
          within(if_negative(sign, if_negative(low, -low, 32768, 16), if_negative(low, INT16_MAX, low, 240)),
                 0, 32768)};
}

// requantize(gate * cell, 2^-15), from twice the gate. Both roundings are one nudge, which goes by the sign.
Value kept_of(const Value& cell, const Value& twice_gate) {
  const Value product = twice_gate * cell;
  return if_negative(cell, (product + 0x7ffe) >> 16, (product + 0x8002) >> 16);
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
    const Access first_sums = raw_sums();
    const std::vector<Value> direct = project(input, graph_.input(op_), input_weights, first_sums);
    const std::vector<Value> recurrent = project(hidden_, hidden(), recurrent_weights, raw_sums());
    const auto sum = [&](int which) { return saturate_16(direct[which] + recurrent[which]); };
    if (lowering_.goal == Goal::size) return update_by_stored_gates(first_sums, sum);

    const auto argument = [&](int which) { return saturated_sum(direct[which], recurrent[which]); };
    set(cell_, kept_of(load(cell_), logistic_16(lowering_, argument(forget_gate), 1)));
    set(cell_, next_cell(load(cell_), logistic_16(lowering_, argument(input_gate)), argument(cell_gate)));
    set(hidden_, gated_tanh(lowering_, sum(output_gate), cell_argument(), output_multiplier(), hidden()));
  }

  // One map does all three sigmoids. Gates take the places of raw sums, so that one index serves both.
  void update_by_stored_gates(const Access& raw_sums, const std::function<Value(int)>& sum) {
    const auto gate = [&](int which) {
      Access low_halves = moved(raw_sums, which * cells_);
      low_halves.element = Element::int16;
      return low_halves;
    };
    for (int which = 0; which < gate_count; ++which) set(gate(which), sum(which));
    lowering_.map({batches_, cell_gate * cells_}, gate(0),
                  logistic_16(lowering_, SigmoidArgument::of(load(gate(0)))));
    const auto sigmoid = [&](int which) { return within(load(gate(which)), 0, INT16_MAX); };
    set(cell_, next_cell(kept_of(load(cell_), sigmoid(forget_gate) << 1), sigmoid(input_gate),
                         SigmoidArgument::of(load(gate(cell_gate)))));
    set(hidden_,
        to_output(requantize(tanh_16(lowering_, cell_argument()) * sigmoid(output_gate), output_multiplier()),
                  hidden()));
  }

  void set(const Access& each_cell, const Value& value) {
    lowering_.map({batches_, cells_}, each_cell, value);
  }

  Value next_cell(const Value& kept, const Value& gate, const SigmoidArgument& candidate) {
    const double scale = graph_.input(op_, cell_state).scale();
    const Multiplier multiplier = to_multiplier(gate_output_scale * gate_output_scale / scale);
    const auto rescaled = [&](const Value& product) { return saturate_16(requantize(product, multiplier)); };
    const bool clips = op_.options.cell_clip > 0;
    const int high =
        clips ? static_cast<int>(std::min<double>(op_.options.cell_clip / scale, INT16_MAX)) : INT16_MAX;
    const int low = clips ? -high : INT16_MIN;
    const Value product = gate * tanh_magnitude(lowering_, candidate);
    if (lowering_.goal == Goal::size || multiplier.shift > 0)
      return clamp(kept + rescaled(if_negative(candidate.sign, -product, product)), low, high);

    // Most cells are too far from the limits to reach one, as their high byte shows.
    const Value added = if_negative(candidate.sign, rescaled(-product), rescaled(product));
    const int64_t safe = std::max<int64_t>(high - rescaled(1 << 30).constant(), 0) >> 8;
    if (safe == 0) return clamp(kept + added, low, high);
    return if_negative((((kept >> 8) + safe) & 255) - 2 * safe,
                       within(within(kept, -256 * safe, 256 * safe) + added, low, high),
                       clamp(kept + added, low, high), 16);
  }

  [[nodiscard]] SigmoidArgument cell_argument() const {
    const float scale = graph_.input(op_, cell_state).scale();
    const int shift = rounded_log2(scale).power + 12;
    if (shift > 14 || shift < -30) throw Error("its cell state has the unusable scale {:g}", scale);
    return SigmoidArgument::of(load(cell_), 3, -shift);
  }

  [[nodiscard]] const Tensor& hidden() const { return graph_.input(op_, hidden_state); }
  [[nodiscard]] Multiplier output_multiplier() const {
    return to_multiplier(gate_output_scale * gate_output_scale / hidden().scale());
  }

  Lowering& lowering_;
  const graph::Graph& graph_;
  const Operator& op_;
  int steps_;
  int batches_;
  int cells_;
  Access hidden_;
  Access cell_;
};

}  // namespace

void lower_lstm(Lowering& lowering, const Operator& op) { Lstm(lowering, op).lower(); }

}  // namespace nnc64::lower
