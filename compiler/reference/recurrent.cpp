// The operators with state.

#include <cmath>

#include "compiler/reference/arithmetic.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

// One row of `weights` times one row of `input`, whose rows are as long.
int64_t dot(const Array& weights, int weights_row, const Array& input, int input_row) {
  const int length = weights.shape()[1];
  const int zero_point = input.zero_point();
  int64_t sum = 0;
  for (int i = 0; i < length; ++i) {
    sum += weights.values[weights_row * length + i] * (input.values[input_row * length + i] - zero_point);
  }
  return sum;
}

int64_t saturate16(int64_t value) { return std::clamp<int64_t>(value, INT16_MIN, INT16_MAX); }

class Lstm {
 public:
  explicit Lstm(Call& call)
      : call_(call),
        hidden_(call.inputs[graph::lstm::hidden_state]),
        cell_(call.inputs[graph::lstm::cell_state]) {}

  // Advances one sequence of the batch by the input's row `row`, and writes that row of the output.
  void step(int batch, int row) {
    const int units = hidden_.shape()[1];
    const std::span output =
        std::span(call_.outputs[0].values).subspan(static_cast<size_t>(row) * units, units);
    const Multiplier of_kept = Multiplier::of(gate_scale);
    const Multiplier of_added = Multiplier::of(gate_scale * gate_scale / cell_.scale());
    const Multiplier of_hidden = Multiplier::of(gate_scale * gate_scale / hidden_.scale());
    const Finish finish(*hidden_.tensor);
    for (int unit = 0; unit < units; ++unit) {
      const auto gate = [&](Gate which) -> int64_t {
        const auto scaled = static_cast<int32_t>(3 * gate_sum(which, unit, batch, row));
        return which == cell_gate ? tanh16(scaled) : logistic16(scaled);
      };
      int64_t& cell = cell_.values[batch * units + unit];
      cell = clip(saturate16(of_kept.times(gate(forget_gate) * cell)) +
                  saturate16(of_added.times(gate(input_gate) * gate(cell_gate))));
      output[unit] = finish(of_hidden.times(gate(output_gate) * cell_tanh(cell)));
    }
    std::ranges::copy(output, hidden_.values.begin() + static_cast<ptrdiff_t>(batch) * units);
  }

 private:
  enum Gate { input_gate, forget_gate, cell_gate, output_gate };

  static constexpr double sum_scale = 1.0 / 4096;
  static constexpr double gate_scale = 1.0 / 32768;

  [[nodiscard]] int64_t gate_sum(int gate, int unit, int batch, int row) const {
    const auto part = [&](const Array& weights, const Array& input, int input_row, int64_t bias) {
      const Multiplier multiplier = Multiplier::of(input.scale() * weights.scale() / sum_scale);
      return saturate16(multiplier.times(dot(weights, unit, input, input_row) + bias));
    };
    const std::vector<Array>& inputs = call_.inputs;
    return saturate16(part(inputs[graph::lstm::input_weights + gate], inputs[0], row,
                           inputs[graph::lstm::biases + gate].values[unit]) +
                      part(inputs[graph::lstm::recurrent_weights + gate], hidden_, batch, 0));
  }

  [[nodiscard]] int64_t clip(int64_t cell) const {
    if (call_.options.cell_clip <= 0) return saturate16(cell);
    const auto limit =
        static_cast<int64_t>(std::min<double>(double{call_.options.cell_clip} / cell_.scale(), INT16_MAX));
    return std::clamp(cell, -limit, limit);
  }

  [[nodiscard]] int64_t cell_tanh(int64_t cell) const {
    const auto shift = static_cast<int>(std::lround(std::log2(cell_.scale() / sum_scale)));
    return tanh16(static_cast<int32_t>(shift >= 0 ? 3 * cell << shift : shift_half_up(3 * cell, -shift)));
  }

  Call& call_;
  Array& hidden_;
  Array& cell_;
};

}  // namespace

// The integer kernel ignores its fused activation.
void svdf(Call& call) {
  const Array& input = call.inputs[0];
  const Array& feature_weights = call.inputs[1];
  const Array& time_weights = call.inputs[2];
  const Array& bias = call.inputs[3];
  Array& state = call.inputs[4];
  Array& output = call.outputs[0];
  const int filters = time_weights.shape()[0];
  const int memory = time_weights.shape()[1];

  // Each filter's memory drops its oldest feature and gains a new one.
  const Multiplier to_state = Multiplier::of(input.scale() * feature_weights.scale() / state.scale());
  std::shift_left(state.values.begin(), state.values.end(), 1);
  for (int row = 0; row < state.size() / memory; ++row) {
    // The clamp comes before the zero point, so an int8 state can wrap.
    const int64_t feature =
        state.saturate(to_state.times(dot(feature_weights, row % filters, input, row / filters))) +
        state.zero_point();
    state.values[row * memory + memory - 1] =
        state.type() == Type::int8 ? static_cast<int8_t>(feature) : feature;
  }

  const Multiplier to_output = Multiplier::of(state.scale() * time_weights.scale() / output.scale());
  const Finish finish(*output.tensor);
  generate(output, [&](const Index& index) {
    int64_t sum = bias.values[index[1]];
    for (int i = 0; i < call.options.rank; ++i) {
      const int filter = index[1] * call.options.rank + i;
      sum += dot(time_weights, filter, state, index[0] * filters + filter);
    }
    return finish(to_output.times(sum));
  });
}

void lstm(Call& call) {
  const Shape& shape = call.inputs[0].shape();
  Lstm cell(call);
  for (int row = 0; row < shape[0] * shape[1]; ++row) {
    cell.step(call.options.time_major ? row % shape[1] : row / shape[1], row);
  }
}

}  // namespace nnc64::reference
