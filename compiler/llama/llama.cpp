#include "compiler/llama/llama.h"

#include <algorithm>

#include "compiler/import/import.h"
#include "compiler/llama/rotation.h"
#include "compiler/llama/step_graph.h"
#include "compiler/quantize/tflite_writer.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"

namespace nnc64::llama {
namespace {

// Stories that outgrow the window, of about `wanted_tokens` in all. A large model writes fewer.
Record stories_for(const Checkpoint& model, int context, int wanted_tokens, uint32_t seed) {
  constexpr int64_t macs_of_a_small_model = 1'000'000;
  const auto tokens = static_cast<int>(std::clamp<int64_t>(
      wanted_tokens * macs_of_a_small_model / model.sizes.macs(), wanted_tokens / 8, wanted_tokens));
  const int length = std::min(std::max(2 * context, 128), tokens);
  return write_stories(model, context, tokens / length, length, seed);
}

double agreement(ByteView file, const std::vector<Step>& steps) {
  const auto imported = import::load(file);
  reference::Runner runner(imported.graph);
  double agreed = 0;
  for (const Step& step : steps) {
    if (step.position == 0) runner.reset();
    Bytes inputs(8);
    store_integer(graph::Type::int32, inputs, 0, step.token);
    store_integer(graph::Type::int32, inputs, 1, step.position);
    const Bytes logits = runner.run(inputs);
    const auto best = std::ranges::max_element(logits, {}, [](uint8_t x) { return static_cast<int8_t>(x); });
    if (best - logits.begin() == step.first_choice) ++agreed;
  }
  return agreed / static_cast<double>(steps.size());
}

}  // namespace

Quantized quantize(Checkpoint model, std::optional<int> context) {
  constexpr int calibration_tokens = 4096;
  constexpr double good_agreement = 0.9;
  const int window = context.value_or(std::min(usual_context, model.sizes.positions));
  if (window > model.sizes.positions) {
    throw Error(
        "--context is {0}, but this checkpoint was trained on {1} positions\n  help: use --context {1}",
        window, model.sizes.positions);
  }
  const std::vector<Step> unseen = stories_for(model, window, calibration_tokens / 4, 2).steps;
  rotate_stream(model, stories_for(model, window, calibration_tokens / 8, 0));
  const Record record = stories_for(model, window, calibration_tokens, 1);
  Quantized result{.context = window,
                   .calibration_tokens = static_cast<int>(record.steps.size()),
                   .compared_tokens = static_cast<int>(unseen.size())};
  for (const Precision& precision : {coarse, fine}) {
    result.file = quantize::write_tflite(step_graph(model, record, window, precision));
    result.agreement = agreement(result.file, unseen);
    if (result.agreement >= good_agreement) break;
  }
  return result;
}

}  // namespace nnc64::llama
