#include "compiler/llama/projection.h"

#include "compiler/llama/ranges.h"

namespace nnc64::llama {
namespace {

// One output of the projection, and the values that it took.
struct Element {
  Values weights;
  Values seen;
  float bias = 0;
  float unit = 0;

  void add(const Element& other, float factor) {
    const auto sum = [&](float own, float added) { return own + factor * added; };
    std::ranges::transform(weights, other.weights, weights.begin(), sum);
    std::ranges::transform(seen, other.seen, seen.begin(), sum);
  }

  float take_mean() {
    const float mean = std::accumulate(seen.begin(), seen.end(), 0.0F) / static_cast<float>(seen.size());
    for (float& value : seen) value -= mean;
    bias = -mean;
    return mean;
  }
};

using Head = std::vector<Element>;

std::vector<Head> heads_of(const Matrix& weights, const Matrix& seen, int first_row, int count, int width) {
  std::vector<Head> heads(count);
  for (int i = 0; i < count * width; ++i) {
    const Row row = weights.row(first_row + i);
    heads[i / width].push_back({{row.begin(), row.end()}, seen.column(first_row + i)});
  }
  return heads;
}

// Centres the elements of `key` that are not turned, and gives each of its queries a slope.
void take_out_clock(const Sizes& sizes, const Turning& turning, Head& key, std::span<Head> queries,
                    std::span<Values> tops) {
  const int width = sizes.head_width();
  for (Head& query : queries) query.push_back({Values(sizes.width), Values(key[0].seen.size())});
  for (int i = 2 * turning.pairs; i < width; ++i) {
    const float mean = key[i].take_mean();
    const auto turn =
        static_cast<float>((i % 2 == 0 ? -1 : 1) * frequency(sizes, i / 2) / turning.clock_frequency);
    for (size_t member = 0; member < queries.size(); ++member) {
      Head& query = queries[member];
      query[width].add(query[i ^ 1], turn * mean);
      std::ranges::transform(tops[member], query[i].seen, tops[member].begin(),
                             [&](float top, float element) { return top - element * mean; });
    }
  }
}

// An element that is turned can grow as large as its pair.
float reach(const Head& head, int index, int turned) {
  Values seen = head[index].seen;
  if (index < 2 * turned) {
    std::ranges::transform(seen, head[index ^ 1].seen, seen.begin(),
                           [](float x, float y) { return std::sqrt(x * x + y * y); });
  }
  return peak(seen);
}

// Only the product of a query and a key matters. So each element gets the two units in which both fill int8
// best, with the same product for all. Returns that.
float choose_units(std::vector<Head>& queries, std::vector<Head>& keys, int turned) {
  const size_t members = queries.size() / keys.size();
  const auto width = static_cast<int>(keys[0].size());
  Matrix query_reach{width, Values(keys.size() * width)}, key_reach = query_reach;
  float product = 0;
  for (size_t head = 0; head < queries.size(); ++head) {
    const auto group = static_cast<int>(head / members);
    for (int i = 0; i < width; ++i) {
      float& most = query_reach.row(group)[i];
      most = std::max(most, reach(queries[head], i, turned));
      key_reach.row(group)[i] = reach(keys[group], i, turned);
      product = std::max(product, most * key_reach.row(group)[i]);
    }
    if (std::ssize(queries[head]) > width) product = std::max(product, peak(queries[head][width].seen));
  }
  for (size_t head = 0; head < queries.size(); ++head) {
    const auto group = static_cast<int>(head / members);
    queries[head].back().unit = product;  // if it is a slope
    for (int i = 0; i < width; ++i) {
      queries[head][i].unit = std::sqrt(product * query_reach.row(group)[i] / key_reach.row(group)[i]);
      keys[group][i].unit = product / queries[head][i].unit;
    }
  }
  return product;
}

}  // namespace

Turning::Turning(const Sizes& sizes, int window) : clock_frequency(0.5 / window) {
  constexpr double small_angle = 0.13;
  while (2 * pairs < sizes.head_width() && window * frequency(sizes, pairs) > small_angle) ++pairs;
  has_clock = 2 * pairs < sizes.head_width();
}

Projection::Projection(const Sizes& sizes, const Turning& turning, const Matrix& attention_in,
                       const LayerRecord& seen) {
  const int turned = turning.pairs;
  const int width = sizes.head_width();
  const size_t members = sizes.heads / sizes.key_heads;
  const auto heads_from = [&](int row, int count) {
    return heads_of(attention_in, seen.attention_in, row, count, width);
  };
  std::vector<Head> queries = heads_from(0, sizes.heads);
  std::vector<Head> keys = heads_from(sizes.width, sizes.key_heads);
  std::vector<Head> values = heads_from(sizes.width + sizes.key_width(), sizes.key_heads);
  std::vector<Values> tops(sizes.heads);
  for (int head = 0; head < sizes.heads; ++head) tops[head] = seen.top_scores.column(head);

  for (size_t group = 0; group < keys.size(); ++group) {
    if (turning.has_clock) {
      take_out_clock(sizes, turning, keys[group], std::span(queries).subspan(group * members, members),
                     std::span(tops).subspan(group * members, members));
    }
    for (Element& element : values[group]) element.unit = peak(element.seen);
  }
  score_unit = choose_units(queries, keys, turned);
  for (size_t head = 0; head < queries.size(); ++head) {
    top_scores.insert(top_scores.end(), tops[head].begin(), tops[head].end());
    for (const Element& element : values[head / members]) mixed_units.push_back(element.unit);
  }

  const auto add_rows = [&](const std::vector<Head>& heads, int first, size_t count = std::dynamic_extent) {
    for (const Head& head : heads) {
      for (const Element& element : std::span(head).subspan(first, count)) {
        weights.add_row(element.weights);
        for (float& weight : weights.row(weights.rows() - 1)) weight /= element.unit;
        biases.push_back(element.bias / element.unit);
      }
    }
  };
  for (int pair = 0; pair < turned; ++pair) {
    add_rows(queries, 2 * pair, 2);
    add_rows(keys, 2 * pair, 2);
  }
  add_rows(queries, 2 * turned, width - 2 * turned);
  add_rows(keys, 2 * turned);
  add_rows(queries, width);
  add_rows(values, 0);
}

}  // namespace nnc64::llama
