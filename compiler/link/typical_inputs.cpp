#include "compiler/link/typical_inputs.h"

#include <algorithm>
#include <random>

#include "compiler/graph/edges.h"
#include "compiler/kernels/dot/dot_kernels.h"
#include "compiler/lower/lower.h"
#include "compiler/transform/simplify.h"

namespace nnc64::link {
namespace {

// Plain integers are indices, and nearly all large ones would be clamped to the same.
constexpr int usual_indices = 16;

bool is_colour_picture(const graph::Edge& edge) {
  return edge.type == graph::Type::int8 && edge.shape.size() == 4 && edge.shape.back() == 3 &&
         edge.shape[2] > 1;
}

// Like a photograph, it has no blank parts, and each byte is near those to its left and above it.
Bytes seeded_photograph(const graph::Edge& edge, std::mt19937& random) {
  constexpr int colours = 3;
  constexpr int roughness = 24;
  const int row = edge.shape[2] * colours;
  std::vector<int> levels(edge.bytes);
  Bytes tensor(edge.bytes);
  for (int index = 0; index < edge.bytes; ++index) {
    const int left = index % row < colours ? 0 : levels[index - colours];
    const int above = index < row ? left : levels[index - row];
    const int noise = static_cast<int>(random() % (2 * roughness + 1)) - roughness;
    levels[index] = std::clamp((left + above) / 2 + noise, INT8_MIN, INT8_MAX);
    tensor[index] = static_cast<uint8_t>(levels[index]);
  }
  return tensor;
}

// Like drawings and signals, it changes slowly and stays about the zero point. Where that is the lowest
// value, half of it is blank.
Bytes seeded_signal(const graph::Edge& edge, int swing_in_256ths, std::mt19937& random) {
  Bytes tensor(edge.bytes);
  const bool is_index = edge.scale == 0 && size_of(edge.type) > 2;
  const int64_t low = is_index ? 0 : lowest(edge.type);
  const int64_t high = is_index ? usual_indices - 1 : highest(edge.type);
  const int64_t swing = std::max(high - edge.zero_point, edge.zero_point - low) * swing_in_256ths / 256;
  const auto noise = [&] { return static_cast<int64_t>(random() % 2001) - 1000; };
  int64_t level = noise();  // in thousandths of the swing
  for (int index = 0; index < edge.elements(); ++index) {
    level = (3 * level + 2 * noise()) / 4;
    store_integer(edge.type, tensor, index, std::clamp(edge.zero_point + level * swing / 1000, low, high));
  }
  return tensor;
}

// Whether the model was quantized for an input of which only the lowest few values occur.
bool expects_coarse_input(const graph::Graph& graph, const std::vector<graph::Edge>& edges) {
  if (edges.size() != 1 || edges.front().zero_point != INT8_MIN) return false;
  fixed::Program program = lower::lower(graph);
  transform::simplify(program);
  for (const fixed::Step& step : program.steps) {
    if (const auto* dot = std::get_if<fixed::Dot>(&step.primitive))
      return kernels::expects_small_inputs(*dot);
    if (std::holds_alternative<fixed::Depthwise>(step.primitive)) break;
  }
  return false;
}

}  // namespace

select::Samples typical_inputs(const graph::Graph& graph, const std::vector<Bytes>& calibration) {
  int64_t macs = 1;
  for (const graph::Operator& op : graph.operators) macs += graph::macs(graph, op);
  const std::vector<graph::Edge> edges = input_edges(graph);
  select::Samples samples;
  if (!calibration.empty()) {
    const size_t count = std::min<size_t>(calibration.size(), std::clamp<int64_t>(150'000'000 / macs, 4, 32));
    for (size_t taken = 0; taken < count; ++taken)
      samples.push_back(from_sample(edges, calibration[(2 * taken + 1) * calibration.size() / (2 * count)]));
    return samples;
  }
  std::mt19937 random(64);
  const bool is_coarse = expects_coarse_input(graph, edges);
  // A signal stays within twice its swing.
  const int widest = is_coarse ? kernels::largest_likely_input / 2 : 256;
  for (const int swing : {200, 100, 20}) {
    std::vector<Bytes>& sample = samples.emplace_back();
    for (const graph::Edge& edge : edges) {
      sample.push_back(is_colour_picture(edge) && !is_coarse
                           ? seeded_photograph(edge, random)
                           : seeded_signal(edge, std::min(swing, widest), random));
    }
    if (macs > 2'000'000) break;
  }
  return samples;
}

}  // namespace nnc64::link
