// LSTM, GRU and RNN, written out step by step. TFLM's own LSTM would carry its state from one inference to
// the next, where ONNX starts each afresh.

#include <algorithm>

#include "compiler/onnx/site.h"
#include "compiler/support/text.h"

namespace nnc64::onnx {
namespace {

// One direction of a layer. States are [batch, units], and the gates lie side by side in ONNX's order.
struct Cell {
  const Site& site;
  int units;
  Value weights;  // on the hidden state
  Value bias;     // of those weights; the rest is in each step's input
  Opcode activation;
  Value hidden;
  Value memory;

  [[nodiscard]] Value gate(const Value& gates, int first, int count = 1) const {
    return sliced(gates, 1, first * units, count * units);
  }
  [[nodiscard]] Value feedback(const Value& state, int first, int count) const {
    return dense(site.builder, state, sliced(weights, 0, first * units, count * units),
                 sliced(bias, 0, first * units, count * units));
  }
  [[nodiscard]] Value squashed(const Value& x) const { return unary(site.builder, activation, x); }
};

void rnn_step(Cell& cell, const Value& input) {
  cell.hidden = cell.squashed(add(cell.site.builder, input, cell.feedback(cell.hidden, 0, 1)));
}

// Input, output and forget gates, then the candidate.
void lstm_step(Cell& cell, const Value& input) {
  Builder& builder = cell.site.builder;
  const Value sums = add(builder, input, cell.feedback(cell.hidden, 0, 4));
  const Value gates = unary(builder, Opcode::logistic, cell.gate(sums, 0, 3));
  const Value written = multiply(builder, cell.gate(gates, 0), cell.squashed(cell.gate(sums, 3)));
  cell.memory = add(builder, written, multiply(builder, cell.gate(gates, 2), cell.memory));
  cell.hidden = multiply(builder, cell.gate(gates, 1), cell.squashed(cell.memory));
}

// Update and reset gates, then the candidate.
void gru_step(Cell& cell, const Value& input) {
  Builder& builder = cell.site.builder;
  const bool resets_after = cell.site.node.integer("linear_before_reset", 0) != 0;
  const Value feedback = cell.feedback(cell.hidden, 0, resets_after ? 3 : 2);
  const Value gates =
      unary(builder, Opcode::logistic, add(builder, cell.gate(input, 0, 2), cell.gate(feedback, 0, 2)));
  const Value reset = cell.gate(gates, 1);
  const Value kept = resets_after ? multiply(builder, reset, cell.gate(feedback, 2))
                                  : cell.feedback(multiply(builder, reset, cell.hidden), 2, 1);
  const Value candidate = cell.squashed(add(builder, cell.gate(input, 2), kept));
  const Value change = subtract(builder, cell.hidden, candidate);
  cell.hidden = add(builder, candidate, multiply(builder, cell.gate(gates, 0), change));
}

void check_recurrent(const Node& node) {
  std::string functions;
  for (const std::string& name : node.attribute("activations").texts) functions += lower_case(name) + " ";
  const std::string usual = node.type == "LSTM"             ? "sigmoid tanh tanh "
                            : node.type == "GRU"            ? "sigmoid tanh "
                            : functions.starts_with("relu") ? "relu "
                                                            : "tanh ";
  const bool has_peepholes = node.inputs.size() > 7 && !node.inputs[7].empty();
  if ((!functions.empty() && functions != usual && functions != usual + usual) || has_peepholes ||
      node.has("clip") || node.integer("input_forget", 0) != 0) {
    throw blocker("has peepholes, clipping, coupled gates or unusual activations",
                  "use a plain cell, as torch.nn.LSTM, GRU and RNN have");
  }
}

// Between [batch, first, ...] as the attribute `layout` may have it, and [first, batch, ...].
Value time_first(const Site& site, const Value& x) {
  require(x.rank() == 3, "an input doesn't have three axes");
  return site.node.integer("layout", 0) == 0 ? x : transposed(x, {1, 0, 2});
}

Values recurrent(const Site& site, int gates, void (*step)(Cell&, const Value&)) {
  const Value x = time_first(site, site.input());
  const int steps = x.shape[0];
  const int batch = x.shape[1];
  const std::string direction = site.node.text("direction", "forward");
  const int directions = direction == "bidirectional" ? 2 : 1;
  require(site.input(2).rank() == 3 && x.size() > 0, "its weights don't fit its input");
  const int units = site.input(2).shape[2];
  if (site.has(4) && !is_all(site.input(4), steps)) {
    throw blocker("takes sequences of different lengths",
                  "pad them to one length, without pack_padded_sequence");
  }
  const bool has_relu = lower_case(site.node.text("activations", "")) == "relu";

  Values sequences;
  Values hidden;
  Values memories;
  for (int way = 0; way < directions; ++way) {
    const auto operand = [&](size_t position, const Shape& shape) {
      if (!site.has(position)) return zeros(shape);
      const Value all = position > 4 ? time_first(site, site.input(position)) : site.input(position);
      return reshaped(sliced(all, all.axis(0), way, 1), shape);
    };
    const int width = gates * units;
    const Value biases = operand(3, {2 * width});
    const Value inputs = dense(site.builder, x, operand(1, {width, x.shape[2]}), sliced(biases, 0, 0, width));
    Cell cell{site,
              units,
              operand(2, {width, units}),
              sliced(biases, 0, width, width),
              has_relu ? Opcode::relu : Opcode::tanh,
              operand(5, {batch, units}),
              operand(6, {batch, units})};
    limit::operators.check(steps);
    Values sequence(steps);
    for (int done = 0; done < steps; ++done) {
      const int time = way == 1 || direction == "reverse" ? steps - 1 - done : done;
      step(cell, reshaped(sliced(inputs, 0, time, 1), {batch, width}));
      sequence[time] = with_rank(cell.hidden, 4);
    }
    sequences.push_back(joined(sequence, 0));
    hidden.push_back(with_rank(cell.hidden, 3));
    memories.push_back(with_rank(cell.memory, 3));
  }
  const Value all = joined(sequences, 1);
  return {site.node.integer("layout", 0) == 0 ? all : transposed(all, {2, 0, 1, 3}),
          time_first(site, joined(hidden, 0)), time_first(site, joined(memories, 0))};
}

}  // namespace

Conversions recurrent_conversions() {
  return {
      {"RNN", {[](const Site& site) { return recurrent(site, 1, rnn_step); }, check_recurrent}},
      {"GRU", {[](const Site& site) { return recurrent(site, 3, gru_step); }, check_recurrent}},
      {"LSTM", {[](const Site& site) { return recurrent(site, 4, lstm_step); }, check_recurrent}},
  };
}

}  // namespace nnc64::onnx
