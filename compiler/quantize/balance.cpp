#include "compiler/quantize/balance.h"

#include <numeric>

#include "compiler/quantize/reach.h"

namespace nnc64::quantize {
namespace {

// Channels are balanced once their steps are this many times as coarse as they could be.
constexpr double most_waste = 5;

std::vector<Range> channel_ranges(const std::vector<Range>& elements, const Channels& channels) {
  std::vector<Range> ranges(std::ranges::max(channels) + 1);
  for (size_t i = 0; i < elements.size(); ++i) ranges[channels[i]].add(elements[i]);
  return ranges;
}

// How many times as much rounding noise the layers' sums get as if each channel had steps of its own.
double waste_of(const Graph& graph, const Reach& reach, const std::vector<Range>& ranges) {
  const double whole = hull_of(ranges).with_zero().width();
  double total = 0;
  int rows = 0;
  for (const Reach::End& end : reach.ends) {
    const Layer layer(graph, graph.operators[end.position]);
    const Values weights = real::values_of(graph.tensors[layer.weights]);
    for (int channel = 0; channel < layer.channels; ++channel) {
      double shared = 0;
      double own = 0;
      for (int term = 0; term < layer.row_length(); ++term) {
        const double weight = weights[layer.index(channel, term)];
        const double width = ranges[end.columns[layer.column(channel, term)]].width();
        if (width == 0) continue;
        shared += weight * weight * whole * whole;
        own += weight * weight * width * width;
      }
      if (own == 0) continue;
      total += shared / own;
      ++rows;
    }
  }
  return rows == 0 ? 1 : std::sqrt(total / rows);
}

bool balance_output(Graph& graph, const Operator& op, const ElementRanges& observed) {
  constexpr float largest_gain = 256;
  constexpr float headroom = 2;  // a channel that is seldom on may go further on other samples
  if (!is_layer(op) || !owns_weights(graph, op) || op.options.activation == Activation::relu_n1_to_1)
    return false;
  const Channels channels = channels_along(graph.output(op).shape, graph.output(op).rank() - 1);
  const std::optional<Reach> reach = reach_of(graph, op.outputs[0], channels);
  const std::vector<Range> ranges = channel_ranges(observed[op.outputs[0]], channels);
  if (!reach || waste_of(graph, *reach, ranges) <= most_waste) return false;

  const float whole = hull_of(ranges).magnitude();
  Values gains;
  Values inverses;
  for (const Range& range : ranges) {
    gains.push_back(
        range.width() == 0 ? 1 : std::clamp(whole / headroom / range.magnitude(), 1.0F, largest_gain));
    inverses.push_back(1 / gains.back());
  }
  scale_outputs(graph, op, gains);
  absorb(graph, *reach, inverses, Values(gains.size()));
  return true;
}

// Each channel has been seen only as often as there are samples.
constexpr float input_headroom = 1.25F;

// Makes the layers expect each channel in the range from -1 to 1, and returns what brings it there.
Affine stretch(Graph& graph, const Reach& reach, const std::vector<Range>& ranges) {
  float narrowest = INFINITY;
  for (const Range& range : ranges)
    narrowest = range.width() > 0 ? std::min(narrowest, range.width()) : narrowest;
  Values radii;
  Values centres;
  Affine change;
  for (const Range& range : ranges) {
    radii.push_back(std::max(reach.is_padded ? range.magnitude() : range.width() / 2, narrowest / 2));
    centres.push_back(reach.is_padded ? 0 : std::midpoint(range.low, range.high));
    change.gains.push_back(1 / radii.back());
    change.offsets.push_back(-centres.back() / radii.back());
  }
  absorb(graph, reach, radii, centres);
  return change;
}

// Has the host compute `change` of an input, in place of the tensor `replaced`. Returns the result.
int add_conversion(Draft& draft, const Affine& change, int replaced) {
  Graph& graph = draft.graph;
  const Tensor input = graph.tensors[change.input];
  const int scaled = add_tensor_like(graph, change.input, "/scaled");
  const int centred = add_tensor_like(graph, change.input, "/centred");
  const int gains =
      real::add_tensor(graph, real::float_constant(input.name + "/gains", input.shape, change.gains));
  const int offsets =
      real::add_tensor(graph, real::float_constant(input.name + "/offsets", input.shape, change.offsets));
  replace_uses(graph, replaced, centred);
  graph.operators.insert(graph.operators.begin(),
                         {{.opcode = Opcode::mul, .inputs = {change.input, gains}, .outputs = {scaled}},
                          {.opcode = Opcode::add, .inputs = {scaled, offsets}, .outputs = {centred}}});
  drop_unused_operators(graph);
  draft.floats.insert({scaled, centred});
  return centred;
}

// Adds the float inputs that a row consists of, end to end. False if it holds anything else, or if anything
// else reads them.
bool list_joined_inputs(const Graph& graph, const Samples& samples, int row, std::vector<int>& inputs) {
  const Operator* op = graph.producer(row);
  if (op == nullptr) {
    const auto port = std::ranges::find(graph.inputs, row, &graph::Port::tensor);
    inputs.push_back(row);
    return port != graph.inputs.end() && samples.edges[port - graph.inputs.begin()].is_float;
  }
  const bool joins = op->opcode == Opcode::concatenation &&
                     graph.output(*op).shape[op->options.axis] == graph.output(*op).elements();
  if (!joins && op->opcode != Opcode::reshape) return false;
  return std::all_of(op->inputs.begin(), joins ? op->inputs.end() : op->inputs.begin() + 1, [&](int part) {
    return sole_consumer(graph, part) != graph::absent && std::ranges::count(inputs, part) == 0 &&
           list_joined_inputs(graph, samples, part, inputs);
  });
}

// Inputs that are joined share one scale, as the columns of a DataFrame do in what skl2onnx writes.
bool balance_joined_inputs(Draft& draft, const Samples& samples, const ElementRanges& observed, int row) {
  Graph& graph = draft.graph;
  std::vector<int> inputs;
  if (!list_joined_inputs(graph, samples, row, inputs)) return false;
  const std::optional<Reach> reach = reach_of(graph, row, channels_along({graph.tensors[row].elements()}, 0));
  if (!reach || reach->is_padded || waste_of(graph, *reach, observed[row]) <= most_waste) return false;
  const Affine whole = stretch(graph, *reach, observed[row]);
  ptrdiff_t start = 0;
  for (const int input : inputs) {
    const ptrdiff_t end = start + graph.tensors[input].elements();
    const Affine part{input,
                      {whole.gains.begin() + start, whole.gains.begin() + end},
                      {whole.offsets.begin() + start, whole.offsets.begin() + end}};
    draft.steps[add_conversion(draft, part, input)] = Steps::spanning({-input_headroom, input_headroom});
    start = end;
  }
  return true;
}

class InputBalancer {
 public:
  InputBalancer(Draft& draft, int input, const ElementRanges& observed)
      : draft_(draft),
        graph_(draft.graph),
        observed_(observed),
        input_(input),
        source_(input),
        gains_(observed[input].size(), 1),
        offsets_(observed[input].size(), 0) {}

  bool run() {
    while (take_scaling()) {
    }
    const float widest_step = observed_hull(input_).width() * std::ranges::max(gains_);
    const bool is_wasteful = widest_step > most_waste * observed_hull(source_).width();
    if (!stretch_channels() && !is_wasteful) return false;
    convert_on_host();
    return true;
  }

 private:
  [[nodiscard]] Range observed_hull(int tensor) const { return hull_of(observed_[tensor]).with_zero(); }

  // The model's own normalization, where simplify() couldn't fold it.
  bool take_scaling() {
    const int position = sole_consumer(graph_, source_);
    if (position == graph::absent) return false;
    const Operator& op = graph_.operators[position];
    const std::optional<Affine> affine = affine_of(graph_, op);
    if (!affine || op.options.activation != Activation::none || std::ranges::min(affine->gains) <= 0)
      return false;
    for (size_t i = 0; i < gains_.size(); ++i) compose(i, affine->gains[i], affine->offsets[i]);
    source_ = op.outputs[0];
    return true;
  }

  void compose(size_t element, float gain, float offset) {
    gains_[element] *= gain;
    offsets_[element] = offsets_[element] * gain + offset;
  }

  // Each element is a channel if the layers allow it. Otherwise the channels lie along some axis.
  bool stretch_channels() {
    const graph::Shape shape = graph_.tensors[source_].shape;
    std::vector<Channels> candidates = {channels_along({graph::element_count(shape)}, 0)};
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] > 1) candidates.push_back(channels_along(shape, axis));
    }
    candidates.emplace_back(graph::element_count(shape));
    for (const Channels& channels : candidates) {
      const std::optional<Reach> reach = reach_of(graph_, source_, channels);
      if (!reach) continue;
      std::vector<Range> ranges = channel_ranges(observed_[source_], channels);
      for (Range& range : ranges) range = reach->is_padded ? range.with_zero() : range;
      if (waste_of(graph_, *reach, ranges) <= most_waste) return false;
      const Affine change = stretch(graph_, *reach, ranges);
      for (size_t i = 0; i < channels.size(); ++i)
        compose(i, change.gains[channels[i]], change.offsets[channels[i]]);
      return true;
    }
    return false;
  }

  void convert_on_host() {
    const int centred = add_conversion(draft_, {input_, gains_, offsets_}, source_);
    Range range;
    for (size_t i = 0; i < gains_.size(); ++i) {
      for (const float x : {observed_[input_][i].low, observed_[input_][i].high})
        range.add(input_headroom * (x * gains_[i] + offsets_[i]));
    }
    draft_.steps[centred] = Steps::spanning(range);
  }

  Draft& draft_;
  Graph& graph_;
  const ElementRanges& observed_;
  int input_;
  int source_;  // input * gains + offsets
  Values gains_;
  Values offsets_;
};

}  // namespace

void balance(Draft& draft, const Samples& samples, ElementRanges& observed) {
  bool has_changed = false;
  for (const Operator& op : draft.graph.operators) has_changed |= balance_output(draft.graph, op, observed);
  for (size_t i = 0; i < samples.edges.size(); ++i) {
    if (samples.edges[i].is_float)
      has_changed |= InputBalancer(draft, draft.graph.inputs[i].tensor, observed).run();
  }
  for (const Operator& op : std::vector(draft.graph.operators)) {
    if (op.opcode == Opcode::concatenation)
      has_changed |= balance_joined_inputs(draft, samples, observed, op.outputs[0]);
  }
  if (has_changed) observed = observe(draft.graph, samples);
}

}  // namespace nnc64::quantize
