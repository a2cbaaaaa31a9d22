#include "compiler/quantize/comparison.h"

#include <fmt/core.h>

#include "compiler/quantize/scores.h"
#include "compiler/real/interpreter.h"
#include "compiler/reference/reference.h"

namespace nnc64::quantize {
namespace {

class OutputError {
 public:
  void add(const real::Values& expected, const real::Values& found) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const double value = expected[i];
      ++count_;
      sum_ += value;
      squares_ += value * value;
      squared_errors_ += (value - found[i]) * (value - found[i]);
    }
  }

  // Outputs that hardly vary are measured against their size.
  [[nodiscard]] double share() const {
    const double spread = std::max(squares_ - sum_ * sum_ / count_, squares_ / 1000);
    return squared_errors_ == 0 ? 0 : std::sqrt(squared_errors_ / std::max(spread, squared_errors_));
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double squared_errors_ = 0;
};

}  // namespace

Comparison compare(const real::Model& original, const graph::Graph& quantized, const Samples& samples,
                   std::span<const size_t> classes) {
  const Scores scores(original.graph);
  const std::vector<graph::Edge> outputs = output_edges(quantized);
  real::Runner floats(original.graph);
  reference::Runner integers(quantized);
  std::vector<OutputError> errors(outputs.size());
  double agreeing = 0;
  double right_before = 0;
  double right_after = 0;
  double turned = 0;  // from right to wrong, or back
  for (size_t i = 0; i < samples.size(); ++i) {
    // The original's integer outputs saturate too.
    real::Sample expected =
        real::from_bytes(original.outputs, real::to_bytes(original.outputs, floats.run(samples[i])));
    real::Sample found = real::from_bytes(outputs, integers.run(samples.bytes[i]));
    if (scores.is_logarithmic()) {  // int8 stops at -16, which is as good as any less
      for (real::Values* values : {expected.data(), found.data()})
        std::ranges::transform(*values, values->begin(), [](float x) { return std::exp(x); });
    }
    for (size_t output = 0; output < outputs.size(); ++output)
      errors[output].add(expected[output], found[output]);
    const size_t before = scores.top_class(expected[0]);
    const size_t after = scores.top_class(found[0]);
    const size_t right = classes.empty() ? before : classes[i];
    agreeing += before == after ? 1 : 0;
    right_before += before == right ? 1 : 0;
    right_after += after == right ? 1 : 0;
    turned += (before == right) != (after == right) ? 1 : 0;
  }

  const auto count = static_cast<double>(samples.size());
  Comparison comparison{.samples = samples.size()};
  for (const OutputError& error : errors) comparison.error = std::max(comparison.error, error.share());
  const bool is_vector =
      outputs[0].elements() > 1 && std::ranges::max(outputs[0].shape) == outputs[0].elements();
  if (scores.surely_classifies() || !classes.empty() || is_vector) comparison.agreement = agreeing / count;
  if (!classes.empty()) {
    comparison.original_accuracy = right_before / count;
    comparison.accuracy = right_after / count;
  }
  // Where no answer turned, the next one still might.
  const double lost = right_before - right_after;
  comparison.standard_error = std::sqrt(std::max(turned - lost * lost / count, 1.0)) / count;
  return comparison;
}

Comparison compare_some(const real::Model& original, const graph::Graph& quantized, const Samples& samples,
                        std::span<const size_t> classes) {
  constexpr size_t most_work = 150'000'000;
  constexpr size_t work_per_element = 8;  // in multiply-accumulates
  constexpr size_t fewest = 32;
  size_t work = 1;
  for (const graph::Operator& op : quantized.operators)
    work += macs(quantized, op) + work_per_element * quantized.output(op).elements();
  const size_t count = std::min(std::max(most_work / work, fewest), samples.size());
  std::vector<Bytes> some;
  std::vector<size_t> their_classes;
  for (size_t i = 0; i < count; ++i) {
    const size_t at = quantized.has_state() ? i : i * samples.size() / count;
    some.push_back(samples.bytes[at]);
    if (!classes.empty()) their_classes.push_back(classes[at]);
  }
  return compare(original, quantized, {samples.edges, some}, their_classes);
}

std::optional<std::string> disagreement_warning(const Comparison& comparison) {
  constexpr double least_agreement = 0.97;
  constexpr double harmless_error = 0.02;  // a top class that changes even so was all but tied
  constexpr double most_error = 0.15;
  const auto count = static_cast<double>(comparison.samples);
  const double agreement = comparison.agreement.value_or(1);
  std::string found;
  if (agreement < least_agreement && comparison.error > harmless_error) {
    found = fmt::format("its top class differs on {:.0f} of {} samples", count * (1 - agreement),
                        comparison.samples);
  } else if (comparison.error > most_error) {
    found = fmt::format("its outputs are off by {:.0f}% of their spread", 100 * comparison.error);
  } else {
    return {};
  }
  return "the quantized model disagrees with its original: " + found +
         "\n  help: check that the samples are typical and free of wild values; nnc64 evaluate --against "
         "shows the "
         "first layer where the two part";
}

}  // namespace nnc64::quantize
