// Turns a Value into a tensor, with the fewest operators that move and scale its elements.

#include <algorithm>
#include <numeric>

#include "compiler/onnx/builder.h"

namespace nnc64::onnx {
namespace {

constexpr size_t most_joined = 10;      // TFLM's CONCATENATION takes no more
constexpr size_t most_sliced_axes = 5;  // nor do its SLICE and TRANSPOSE

// `count` indices that lie `stride` apart.
struct Run {
  int count = 1;
  int stride = 1;
};

// The nested loops that visit `indices`, outermost first, if there are any that only go forwards.
std::optional<std::vector<Run>> loops_over(const std::vector<int>& indices) {
  const int size = static_cast<int>(indices.size());
  std::vector<Run> loops;
  for (int step = 1; step < size; step *= loops.front().count) {
    Run run{2, indices[step] - indices[0]};
    while (run.count * step < size &&
           indices[run.count * step] - indices[(run.count - 1) * step] == run.stride) {
      ++run.count;
    }
    if (run.stride <= 0 || size % (run.count * step) != 0) return {};
    for (int at = step; at < run.count * step; ++at) {
      if (indices[at] != indices[at - step] + run.stride) return {};
    }
    loops.insert(loops.begin(), run);
  }
  return loops;
}

// The shortest length, of those that divide the list, after which it repeats.
int period_of(const std::vector<int>& list) {
  const int size = static_cast<int>(list.size());
  int period = 1;
  while (size % period != 0 || !std::equal(list.begin() + period, list.end(), list.begin())) ++period;
  return period;
}

}  // namespace

int Builder::tensor_of(const Value& value) {
  return value.is_constant() ? weights(value) : reshape(elements_of(value), value.shape);
}

int Builder::elements_of(const Value& value) {
  if (value.is_constant()) return weights(reshaped(value, compact(value.shape)));
  count_work(value.size());
  const int tensor = arranged(factored(value).bare);
  const Factored parts = factored(reshaped(value, compact(graph_.tensors[tensor].shape)));
  return scaled(tensor, parts.scale, parts.offset);
}

int Builder::arranged(const Value& bare) {
  if (bare.is_constant()) return weights(bare);
  const std::optional<int> source = sole_source(bare);
  if (!source) return concatenated(bare);
  std::vector<int> indices;
  for (const Element& element : bare.elements)
    indices.push_back(element.place - records_[*source].first_place);
  const std::optional<int> regular = sliced_and_transposed(*source, indices);
  if (regular == source) return *source;
  return reshape(regular ? *regular : gathered(*source, indices), compact(bare.shape));
}

// The value is cut into equal rows, each of which runs through the same tensors.
int Builder::concatenated(const Value& bare) {
  std::vector<int> sources;
  for (const Element& element : bare.elements) sources.push_back(tensor_at(element.place));
  const int period = period_of(sources);
  const Value rows = reshaped(bare, {bare.size() / period, period});
  std::vector<int> starts;
  for (int at = 0; at < period; ++at) {
    if (at == 0 || sources[at] != sources[at - 1]) starts.push_back(at);
  }
  limit::operators.check(std::ssize(starts));
  // With too many parts, each of these is joined from several in its turn.
  const size_t group = (starts.size() + most_joined - 1) / most_joined;

  // Where a row is the last axis, the parts keep the others, and so most likely their own shapes.
  Shape shape = compact(bare.shape).back() == period ? compact(bare.shape) : rows.shape;
  std::vector<int> parts;
  for (size_t part = 0; part < starts.size(); part += group) {
    shape.back() = (part + group < starts.size() ? starts[part + group] : period) - starts[part];
    parts.push_back(tensor_of(reshaped(sliced(rows, 1, starts[part], shape.back()), shape)));
  }
  shape.back() = period;
  const int whole = emit(Opcode::concatenation, parts, shape, {.axis = static_cast<int>(shape.size()) - 1});
  return reshape(whole, compact(bare.shape));
}

// Looks for a shape of the source in which the indices are a box, with its axes in any order.
std::optional<int> Builder::sliced_and_transposed(int source, const std::vector<int>& indices) {
  std::optional<std::vector<Run>> loops = loops_over(indices);
  if (!loops) return {};
  if (std::ranges::count(*loops, 1, &Run::stride) == 0) loops->push_back({});
  if (loops->size() > most_sliced_axes) return {};
  Axes stored = all_axes(static_cast<int>(loops->size()));
  std::ranges::sort(stored, std::greater(), [&](int loop) { return (*loops)[loop].stride; });

  Shape whole;
  Shape box;
  std::vector<int> corner;
  int span = graph_.tensors[source].elements();
  for (const int loop : stored) {
    const Run run = (*loops)[loop];
    whole.push_back(span / run.stride);
    box.push_back(run.count);
    corner.push_back(indices[0] % span / run.stride);
    if (span % run.stride != 0 || corner.back() + box.back() > whole.back()) return {};
    span = run.stride;
  }
  int tensor = source;
  if (box != whole) {
    tensor = emit(Opcode::slice, {reshape(tensor, whole), parameters(corner), parameters(box)}, box);
  }
  if (std::ranges::is_sorted(stored)) return tensor;
  Shape shape;
  for (const Run& run : *loops) shape.push_back(run.count);
  return emit(Opcode::transpose, {reshape(tensor, box), parameters(inverse(stored))}, shape);
}

// Any order at all, by a table of the longest runs that stay together.
int Builder::gathered(int source, const std::vector<int>& indices) {
  const int elements = graph_.tensors[source].elements();
  int run = std::gcd(std::gcd(elements, indices[0]), static_cast<int>(indices.size()));
  for (size_t at = 1; at < indices.size(); ++at) {
    if (indices[at] != indices[at - 1] + 1) run = std::gcd(run, std::gcd(static_cast<int>(at), indices[at]));
  }
  std::vector<int> rows;
  for (size_t at = 0; at < indices.size(); at += run) rows.push_back(indices[at] / run);
  return emit(Opcode::gather, {reshape(source, {elements / run, run}), parameters(rows)},
              {static_cast<int>(rows.size()), run});
}

int Builder::scaled(int tensor, const Value& scale, const Value& offset) {
  if (is_all(scale, 1) && is_all(offset, 0)) return tensor;
  const Shape shape = compact(graph_.tensors[tensor].shape);
  const int channels = shape.back();
  const auto is_by_channel = [](const Value& value) { return value.size() == value.shape.back(); };
  const Opcode layer = origin(tensor).value_or(Opcode::custom);
  const bool may_fold = is_linear_layer(layer);
  if (scale.size() > 1 && is_by_channel(scale) && is_by_channel(offset) && !may_fold) {
    // One operator in place of two, and one whose weights have a scale for each channel.
    const Shape picture = with_rank(zeros(shape), 4).shape;
    const std::vector<int> inputs{reshape(tensor, picture), weights(reshaped(scale, {1, 1, 1, channels})),
                                  weights(broadcast(reshaped(offset, {offset.size()}), {channels}))};
    return reshape(emit(Opcode::depthwise_conv_2d, inputs, picture), shape);
  }
  tensor = reshape(tensor, shape);
  if (!is_all(scale, 1)) tensor = emit(Opcode::mul, {tensor, weights(scale)}, shape);
  if (!is_all(offset, 0)) tensor = emit(Opcode::add, {tensor, weights(offset)}, shape);
  // These are likely to fold into the layer, which is then still open to the next.
  if (may_fold && is_by_channel(scale) && is_by_channel(offset)) records_[tensor].origin = layer;
  return tensor;
}

}  // namespace nnc64::onnx
