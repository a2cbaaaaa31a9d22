#include "compiler/quantize/quantize.h"

#include "compiler/import/import.h"
#include "compiler/quantize/balance.h"
#include "compiler/quantize/convert.h"
#include "compiler/quantize/simplify.h"
#include "compiler/quantize/tflite_writer.h"
#include "compiler/quantize/time_steps.h"
#include "compiler/support/error.h"

namespace nnc64::quantize {
namespace {

Ranges shared_hulls(const graph::Graph& graph, const ElementRanges& observed) {
  Ranges ranges = hulls_of(observed);
  share_ranges_across_time(graph, ranges);
  return ranges;
}

}  // namespace

Calibrated calibrate(const Original& original, const Samples& samples) {
  Calibrated result{.draft = {original.graph}};
  graph::Graph& graph = result.draft.graph;
  normalize(graph);
  if (samples.size() == 0) {
    result.ranges = original.ranges;
    result.ranges.resize(graph.tensors.size());
    return result;
  }
  simplify(graph);
  ElementRanges observed = observe(graph, samples);
  balance(result.draft, samples, observed);
  result.ranges = shared_hulls(graph, observed);
  return result;
}

Ranges ranges_of(const Draft& draft, const Samples& samples) {
  return shared_hulls(draft.graph, observe(draft.graph, samples));
}

Quantized finish(const Calibrated& calibrated, const Original& original) {
  Bytes file = write_tflite(convert(calibrated.draft, calibrated.ranges, original));
  import::Model model = import::examine(file);
  for (import::Finding& blocker : model.blockers) blocker.message.insert(0, "once quantized, ");
  if (!model.blockers.empty()) throw Error("{}", to_string(model.blockers, "\nerror: "));
  return {std::move(file), std::move(model.graph)};
}

Quantized quantize(const Original& original, const Samples& samples) {
  // Its own ranges come from all of its training.
  const bool has_ranges = original.kind == Kind::legacy_uint8;
  return finish(calibrate(original, has_ranges ? samples.first(0) : samples), original);
}

}  // namespace nnc64::quantize
