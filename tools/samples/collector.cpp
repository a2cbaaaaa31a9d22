#include <bit>
#include <cfloat>
#include <cmath>

#include "compiler/support/error.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {

Collector::Collector(const Edges& edges, bool takes_labels) : wants_labels(takes_labels), edges_(edges) {
  for (const graph::Edge& edge : edges) {
    values_per_sample_ += edge.elements();
    std::vector<graph::Edge>& elements = element_edges_.emplace_back();
    for (int at = 0; at < std::ssize(edge.gains); ++at) elements.push_back(edge.element(at));
  }
}

const graph::Edge& Collector::next_element() const {
  return element_edges_[edge_].empty() ? next_edge() : element_edges_[edge_][element_];
}

void Collector::add_real(double value) {
  const graph::Edge& edge = next_element();
  if (!(std::abs(value) <= FLT_MAX)) throw Error("{} is not a finite float32", value);
  const auto real = static_cast<float>(value);
  if (edge.type == graph::Type::float32) return store(graph::Type::int32, std::bit_cast<int32_t>(real));
  const double low = edge.dequantize(lowest(edge.type));
  const double high = edge.dequantize(highest(edge.type));
  if (edge.scale == 0) {
    const auto least = static_cast<double>(lowest(edge.type));
    if (value != std::trunc(value) || value < least || value >= static_cast<double>(highest(edge.type)) + 1) {
      throw Error("{} is not a whole number that fits {}", value, name_of(edge.type));
    }
    return add_quantized(static_cast<int64_t>(value));
  }
  if (!has_clamped_ && (value < low - edge.scale || value > high + edge.scale)) {
    has_clamped_ = true;
    warnings.push_back(
        fmt::format("sample {} has the value {:g}; this and any other outside the model's range, {:g} to "
                    "{:g}, is clamped",
                    samples.size() + (edge_ == 0 && element_ == 0 ? 1 : 0), value, low, high));
  }
  if (edge.is_float) return store(graph::Type::int32, std::bit_cast<int32_t>(real));
  add_quantized(edge.quantize(real));
}

void Collector::add_quantized(int64_t value) {
  const graph::Edge& edge = next_element();
  if (edge.is_float) return store(graph::Type::int32, std::bit_cast<int32_t>(edge.dequantize(value)));
  store(edge.type, value);
}

void Collector::store(graph::Type type, int64_t bits) {
  if (edge_ == 0 && element_ == 0) {
    if (samples.size() == most_samples) throw Error("the limit is {} samples in a file", most_samples);
    if (samples.size() * sample_bytes(edges_) > most_sample_bytes) {
      throw Error("the limit is {} MB of samples", most_sample_bytes >> 20);
    }
    samples.emplace_back().reserve(sample_bytes(edges_));
  }
  Bytes& sample = samples.back();
  sample.resize(sample.size() + size_of(type));
  store_integer(type, std::span(sample).last(size_of(type)), 0, bits);
  if (++element_ < next_edge().elements()) return;
  element_ = 0;
  edge_ = (edge_ + 1) % edges_.size();
}

}  // namespace nnc64::samples
