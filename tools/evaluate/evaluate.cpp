#include "tools/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/error.h"

namespace nnc64::evaluate {
namespace {

graph::Shape without_ones(graph::Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The same axes, unless one is flat.
bool is_alike(const graph::Edge& a, const graph::Edge& b) {
  const graph::Shape first = without_ones(a.shape);
  const graph::Shape second = without_ones(b.shape);
  return a.elements() == b.elements() && (first == second || first.size() == 1 || second.size() == 1);
}

bool is_index(const graph::Edge& edge) { return edge.elements() == 1 && edge.scale == 0 && !edge.is_float; }

void mark(Score& score, const Answer& answer, const samples::Labels& labels, size_t sample) {
  if (!labels.classes.empty()) {
    score.accuracy = score.accuracy.value_or(0) + (answer.top_class == labels.classes[sample] ? 1 : 0);
  } else if (!labels.targets.empty()) {
    (score.errors ? *score.errors : score.errors.emplace()).add(answer.output, labels.targets[sample]);
  }
}

void make_share(std::optional<double>& count, size_t samples) {
  if (count) *count /= static_cast<double>(samples);
}

bool classifies(const Subject& model, const Subject& other, const samples::Labels& labels) {
  if (!labels.empty()) return !labels.classes.empty();
  return model.surely_classifies() || other.surely_classifies() ||
         without_ones(model.outputs()[0].shape).size() == 1;
}

}  // namespace

void Errors::add(const real::Values& found, const std::vector<double>& wanted) {
  means_.resize(wanted.size());
  count_ += static_cast<double>(wanted.size());
  const double rows = count_ / static_cast<double>(wanted.size());
  for (size_t at = 0; at < wanted.size(); ++at) {
    const double error = std::abs(found[at] - wanted[at]);
    absolute_ += error;
    squares_ += error * error;
    largest_ = std::max(largest_, error);
    const double step = wanted[at] - means_[at];
    means_[at] += step / rows;
    spread_ += step * (wanted[at] - means_[at]);
  }
}

double Errors::root_mean_square() const { return std::sqrt(squares_ / count_); }

std::optional<double> Errors::r_squared() const {
  return spread_ > 0 ? std::optional(1 - squares_ / spread_) : std::nullopt;
}

const LayerDifference* Contrast::parting() const {
  const auto found = std::ranges::find(layers, true, &LayerDifference::parts);
  return found == layers.end() ? nullptr : &*found;
}

void check_comparable(const Subject& model, const Subject& other) {
  constexpr std::string_view help =
      "  help: compare a model with its original, or with another version of it";
  if (model.inputs().size() != other.inputs().size()) {
    throw Error("it has {} inputs, but the model has {}\n{}", other.inputs().size(), model.inputs().size(),
                help);
  }
  const auto check = [&](std::string_view what, const graph::Edge& ours, const graph::Edge& theirs) {
    if (is_alike(ours, theirs)) return;
    throw Error("its {} is shaped {}, but the model's is {}\n{}", what, graph::to_string(theirs.shape),
                graph::to_string(ours.shape), help);
  };
  for (size_t at = 0; at < model.inputs().size(); ++at)
    check("input", model.inputs()[at], other.inputs()[at]);
  if (!is_index(model.outputs()[0]) && !is_index(other.outputs()[0])) {
    check("first output", model.outputs()[0], other.outputs()[0]);
  }
}

Evaluation evaluate(Subject& model, Subject* other, const samples::Edges& edges,
                    const samples::Labelled& data, const std::function<void(size_t)>& progress) {
  constexpr size_t samples_for_layers = 500;
  const size_t count = data.samples.size();
  const size_t stride = (count + samples_for_layers - 1) / samples_for_layers;
  const samples::Labels& labels = data.labels;
  Evaluation result{.samples = count,
                    .classes = static_cast<size_t>(std::max(model.outputs()[0].elements(), 2))};
  Contrast contrast;
  std::optional<LayerComparison> layers;
  if (other != nullptr) layers.emplace(model, *other);
  if (other != nullptr && classifies(model, *other, labels)) contrast.agreement = 0;

  for (size_t at = 0; at < count; progress(++at)) {
    const real::Sample sample = real::from_bytes(edges, data.samples[at]);
    const Answer answer = model.run(sample);
    mark(result.score, answer, labels, at);
    if (!labels.classes.empty()) {
      ++result.confusion[{labels.classes[at], answer.top_class}];
      result.classes = std::max({result.classes, labels.classes[at] + 1, answer.top_class + 1});
    }
    if (!layers) continue;
    const Answer theirs = other->run(sample);
    mark(contrast.score, theirs, labels, at);
    if (contrast.agreement && theirs.top_class == answer.top_class) ++*contrast.agreement;
    if (theirs.output.size() == answer.output.size()) {
      contrast.differences.add(answer.output, {theirs.output.begin(), theirs.output.end()});
    }
    if (at % stride == 0) layers->add();
  }

  make_share(result.score.accuracy, count);
  if (!layers) return result;
  make_share(contrast.score.accuracy, count);
  make_share(contrast.agreement, count);
  contrast.layers = layers->differences();
  result.contrast = std::move(contrast);
  return result;
}

}  // namespace nnc64::evaluate
