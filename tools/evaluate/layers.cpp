#include "tools/evaluate/layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/real/interpreter.h"
#include "compiler/support/text.h"

namespace nnc64::evaluate {
namespace {

using graph::Opcode;
using graph::Operator;

constexpr double most_rounding = 0.1;

// Whether the first layer's difference shows in those just after it, and in the last. One in values that the
// model hardly uses does not.
bool lasts(std::span<const LayerDifference> layers) {
  constexpr size_t near = 3;
  const auto shows = [](const LayerDifference& layer) { return layer.difference > most_rounding / 2; };
  return layers.size() == 1 ||
         (shows(layers.back()) &&
          std::ranges::any_of(layers.subspan(1, std::min(near, layers.size() - 1)), shows));
}

bool only_passes_on(const Operator& op) {
  return op.opcode == Opcode::quantize || op.opcode == Opcode::dequantize ||
         (real::only_moves(op.opcode) && op.opcode != Opcode::gather);
}

std::vector<const Operator*> layers_of(const graph::Graph& graph) {
  std::vector<const Operator*> layers;
  for (const Operator& op : graph.operators) {
    if (!only_passes_on(op)) layers.push_back(&op);
  }
  return layers;
}

// For each tensor, whether only saturating functions read it. A quantizer rightly clips what those would
// flatten.
std::vector<bool> flattened_tensors(const graph::Graph& graph) {
  using enum Opcode;
  std::vector<bool> is_flattened(graph.tensors.size(), true);
  for (const graph::Port& port : graph.outputs) is_flattened[port.tensor] = false;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    const Opcode opcode = op->opcode;
    if (opcode == softmax || opcode == log_softmax || opcode == logistic || opcode == tanh) continue;
    if (only_passes_on(*op) && std::ranges::all_of(op->outputs, [&](int at) { return is_flattened[at]; }))
      continue;
    for (const int input : op->inputs) {
      if (input != graph::absent) is_flattened[input] = false;
    }
  }
  return is_flattened;
}

bool is_clipped(const graph::Tensor& tensor, float value) {
  if (tensor.scales.empty()) return false;
  const int64_t stored = graph::quantize(value, tensor.scale(), tensor.zero_point(), tensor.type);
  return stored == lowest(tensor.type) || stored == highest(tensor.type);
}

// By the name of its output or, between models from different tools, by its kind and its place.
class Partners {
 public:
  Partners(const graph::Graph& ours, const graph::Graph& theirs) : ours_(ours), theirs_(theirs) {
    for (const Operator* op : layers_of(ours)) ++our_counts_[kind_of(ours, *op)];
    for (const Operator* op : layers_of(theirs)) by_kind_[kind_of(theirs, *op)].push_back(op->outputs[0]);
    for (const Operator& op : theirs.operators) {
      // A name that several have tells nothing.
      const auto [entry, is_new] = by_name_.emplace(theirs.output(op).name, op.outputs[0]);
      if (!is_new) entry->second = graph::absent;
    }
  }

  // Ask for each of our layers in turn.
  std::optional<int> next(const Operator& op) {
    const Kind kind = kind_of(ours_, op);
    const size_t place = asked_[kind]++;
    const auto named = by_name_.find(ours_.output(op).name);
    if (named != by_name_.end() && named->second != graph::absent &&
        theirs_.producer(named->second)->opcode == op.opcode &&
        theirs_.tensors[named->second].shape == ours_.output(op).shape) {
      return named->second;
    }
    if (by_kind_[kind].size() != our_counts_[kind]) return {};
    return by_kind_[kind][place];
  }

 private:
  using Kind = std::tuple<Opcode, graph::Activation, int>;
  static Kind kind_of(const graph::Graph& graph, const Operator& op) {
    return {op.opcode, op.options.activation, graph.output(op).elements()};
  }

  const graph::Graph& ours_;
  const graph::Graph& theirs_;
  std::map<std::string, int> by_name_;
  std::map<Kind, std::vector<int>> by_kind_;
  std::map<Kind, size_t> our_counts_;
  std::map<Kind, size_t> asked_;
};

}  // namespace

void LayerComparison::Moments::add(double ours, double theirs) {
  const double our_step = ours - our_mean;
  const double their_step = theirs - their_mean;
  ++count;
  our_mean += our_step / count;
  their_mean += their_step / count;
  our_squares += our_step * (ours - our_mean);
  their_squares += their_step * (theirs - their_mean);
  products += our_step * (theirs - their_mean);
  squared_errors += (ours - theirs) * (ours - theirs);
}

double LayerComparison::Moments::unexplained() const {
  return products > 0 && our_squares > 0 ? std::max(their_squares - products * products / our_squares, 0.0)
                                         : their_squares;
}

LayerComparison::LayerComparison(const Subject& model, const Subject& other) : model_(model), other_(other) {
  for (size_t at = 0; at < model.inputs().size(); ++at) {
    const graph::Edge& edge = model.inputs()[at];
    add_pair({.label = fmt::format("input \"{}\"", harmless(edge.name))}, edge.tensor,
             other.inputs()[at].tensor);
  }
  const std::vector<bool> is_flattened = flattened_tensors(model.graph());
  Partners partners(model.graph(), other.graph());
  for (const Operator* op : layers_of(model.graph())) {
    if (const std::optional<int> partner = partners.next(*op)) {
      add_pair({op->index, label(model.graph(), *op)}, op->outputs[0], *partner);
      pairs_.back().opcode = op->opcode;
      pairs_.back().may_clip = is_flattened[op->outputs[0]] && !pairs_.back().has_same_steps;
    }
  }
}

void LayerComparison::add_pair(LayerDifference layer, int ours, int theirs) {
  const graph::Tensor& our = model_.graph().tensors[ours];
  const graph::Tensor& their = other_.graph().tensors[theirs];
  const bool has_same_steps =
      !our.scales.empty() && our.scales == their.scales && our.zero_points == their.zero_points;
  pairs_.push_back({std::move(layer), ours, theirs, has_same_steps,
                    std::vector<Moments>(our.shape.empty() ? 1 : our.shape.back())});
}

void LayerComparison::add() {
  for (Pair& pair : pairs_) {
    const real::Values ours = model_.values(pair.ours);
    const real::Values theirs = other_.values(pair.theirs);
    // TFLM's logarithms of probabilities stop at -16, which is as good as none.
    const bool holds_logarithms = pair.opcode == Opcode::log_softmax && !pair.has_same_steps;
    const auto meant = [&](float value) { return holds_logarithms ? std::exp(value) : value; };
    for (size_t at = 0; at < std::min(ours.size(), theirs.size()); ++at) {
      if (pair.may_clip && (is_clipped(model_.graph().tensors[pair.ours], ours[at]) ||
                            is_clipped(other_.graph().tensors[pair.theirs], theirs[at]))) {
        continue;
      }
      pair.channels[at % pair.channels.size()].add(meant(ours[at]), meant(theirs[at]));
    }
  }
}

// A quantizer may stretch each channel, so one is compared after the straight line that fits it best. Tensors
// with the same steps are compared as they are, and part at the first byte that differs.
std::vector<LayerDifference> LayerComparison::differences() const {
  std::vector<LayerDifference> layers;
  for (const Pair& pair : pairs_) {
    double errors = 0;
    double spread = 0;
    for (const Moments& channel : pair.channels) {
      // A feature with a narrow range may count for as much as any other.
      const bool is_feature = !pair.layer.operator_index && channel.their_squares > 0;
      const double weight = is_feature ? 1 / channel.their_squares : 1;
      errors += weight * (pair.has_same_steps ? channel.squared_errors : channel.unexplained());
      spread += weight * channel.their_squares;
    }
    LayerDifference& layer = layers.emplace_back(pair.layer);
    layer.difference = errors == 0 ? 0 : std::sqrt(errors / std::max(spread, errors));
  }
  bool were_equal = true;
  for (size_t at = 0; at < layers.size(); ++at) {
    const double difference = layers[at].difference;
    const bool is_first_change = were_equal && pairs_[at].has_same_steps && difference > 0;
    layers[at].parts =
        is_first_change || (difference > most_rounding && lasts(std::span(layers).subspan(at)));
    were_equal &= difference == 0;
  }
  return layers;
}

}  // namespace nnc64::evaluate
