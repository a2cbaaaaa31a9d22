#include "compiler/llama/step_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "compiler/llama/builder.h"
#include "compiler/llama/projection.h"
#include "compiler/llama/ranges.h"

namespace nnc64::llama {
namespace {

// How far below the top score a softmax must still tell scores apart.
constexpr float attention_depth = 6;
constexpr float logit_depth = 7;
// TFLM fixes these two.
constexpr Steps unit_vector{1.0F / 128, 0};
constexpr Steps probability{1.0F / 256, -128};
constexpr Steps within_one{1.0F / 127, 0};

Steps symmetric(const Matrix& seen, float largest = INT8_MAX) { return {peak(seen.values) / largest, 0}; }

// Steps for a softmax's input, whose top score is all that must never be clamped.
Steps around_tops(const Values& tops, float depth) {
  return Steps::spanning(
      {std::min(quantile(tops, 0.002) - depth, 0.0F), std::max(quantile(tops, 0.999), 0.0F)});
}

// The record in units of its columns.
Matrix divided(Matrix seen, Values units) {
  for (float& unit : units) unit = 1 / unit;
  seen.scale_columns(units);
  return seen;
}

// The top logit as a linear function of the head's input, by least squares.
struct TopLogit {
  explicit TopLogit(const Record& record) : slopes(record.head_in.columns) {
    constexpr int sweeps = 20;
    for (const Step& step : record.steps) errors.push_back(step.top_logit);
    const auto fit = [&](const Values& feature, float& slope) {
      const float change = dot(feature, errors) / (dot(feature, feature) + 1);
      for (size_t i = 0; i < errors.size(); ++i) errors[i] -= change * feature[i];
      slope += change;
    };
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      fit(Values(errors.size(), 1), offset);
      for (int i = 0; i < record.head_in.columns; ++i) fit(record.head_in.column(i), slopes[i]);
    }
  }

  Values slopes;
  float offset = 0;
  Values errors;
};

class StepWriter : Builder {
 public:
  StepWriter(const Checkpoint& model, int window, const Precision& precision)
      : model_(model),
        sizes_(model.sizes),
        window_(window),
        precision_(precision),
        turning_(sizes_, window) {}

  graph::Graph write(const Record& record) && {
    token_ = add(plain("token", {1}));
    const int position = add(plain("position", {1}));
    graph.inputs = {{token_, "token"}, {position, "position"}};
    locate(position);
    stream_ = look_up("embedding", model_.embedding, symmetric(model_.embedding));
    for (int i = 0; i < sizes_.layers; ++i) {
      scope = fmt::format("layer{}_", i);
      attend(model_.layers[i], record.layers[i]);
      feed_forward(model_.layers[i], record.layers[i]);
    }
    scope.clear();
    graph.outputs = {{logits(record), "logits"}};
    return std::move(graph);
  }

 private:
  void locate(int position) {
    const int slot = remainder(position, window_);
    key_corner_ = apply(Opcode::mul, {slot, integers({0, 0, 1})}, plain("key_corner", {3}));
    value_corner_ = apply(Opcode::mul, {slot, integers({0, 1, 0})}, plain("value_corner", {3}));
    std::vector<int> slots(window_);
    std::iota(slots.begin(), slots.end(), 0);
    is_filled_ = apply(Opcode::less_equal, {integers(slots), position},
                       plain("is_filled", {window_}, graph::Type::boolean));
    find_angles(position);
  }

  // RoPE's matrix for each pair, and the clock's hands. Angles are whole parts of a turn, so they wrap
  // exactly at any position.
  void find_angles(int position) {
    constexpr int turn = 1 << 16, entries = 1 << 10, entry = turn / entries;
    constexpr int sine = 0, cosine = turn / 4, negated = turn / 2;
    constexpr double radians = 2 * std::numbers::pi / turn;
    std::vector<int> speeds, phases;
    const auto add_waves = [&](double frequency, std::initializer_list<int> waves) {
      for (const int phase : waves) {
        speeds.push_back(static_cast<int>(std::lround(frequency / radians)));
        phases.push_back(phase + entry / 2);
      }
    };
    for (int pair = 0; pair < turning_.pairs; ++pair)
      add_waves(frequency(sizes_, pair), {cosine, sine, negated + sine, cosine});
    if (turning_.has_clock) add_waves(turning_.clock_frequency, {sine, negated + cosine, cosine, sine});
    Values sines;
    for (int i = 0; i < entries; ++i) sines.push_back(static_cast<float>(std::sin(i * entry * radians)));

    const Shape shape{static_cast<int>(speeds.size())};
    int angles = apply(Opcode::mul, {remainder(position, turn), integers(speeds)}, plain("angles", shape));
    angles = apply(Opcode::add, {angles, integers(phases)}, plain("phases", shape));
    angles = apply(Opcode::div, {angles, integers({entry})}, plain("entries", shape));
    const int table = constant("sines", {entries}, within_one, sines);
    const int waves =
        reshape(apply(Opcode::gather, {table, remainder(angles, entries)}, int8("waves", shape, within_one)),
                {1, shape[0]});
    rotations_ = part(waves, 0, {turning_.pairs, 2, 2});
    if (!turning_.has_clock) return;
    query_clock_ = part(waves, 4 * turning_.pairs, {1, 2});
    const Shape clocks{sizes_.key_heads, 2};
    key_clocks_ = apply(Opcode::broadcast_to, {part(waves, 4 * turning_.pairs + 2, {1, 2}), integers(clocks)},
                        int8("clocks", clocks, within_one));
  }

  // The token's row.
  int look_up(const std::string& name, const Matrix& rows, Steps steps) {
    const int table = constant(name + "/rows", {rows.rows(), rows.columns}, steps, rows.values);
    return apply(Opcode::gather, {table, token_}, int8(name, {1, rows.columns}, steps));
  }

  // `typical` is the root mean square of the integers that come out.
  int norm(float typical) {
    const Shape shape{1, sizes_.width};
    const int unit = apply(Opcode::l2_normalization, {stream_}, int8("norm", shape, unit_vector));
    const float scale = 1 / (typical * std::sqrt(static_cast<float>(sizes_.width)));
    return scale <= unit_vector.scale ? unit
                                      : apply(Opcode::quantize, {unit}, int8("coarse", shape, {scale, 0}));
  }

  // The first layer's projection depends on the token alone. It becomes a table if that is a small part of
  // the model.
  int project(const Projection& projection, bool is_first) {
    const int64_t added_bytes = int64_t{sizes_.tokens - sizes_.width} * projection.weights.rows();
    if (!is_first || 4 * added_bytes > sizes_.macs())
      return dense("attention_in", norm(precision_.for_attention), projection.weights, within_one,
                   projection.biases);
    Matrix rows;
    for (int token = 0; token < sizes_.tokens; ++token) {
      Values row = projection.weights * normalized(model_.embedding.row(token));
      std::ranges::transform(row, projection.biases, row.begin(), std::plus());
      rows.add_row(row);
    }
    return look_up("attention_in", rows, within_one);
  }

  struct Attention {
    int queries;
    int keys;
    int values;
  };

  // Takes a Projection's outputs apart, turns what RoPE must, and brings the two caches up to date.
  Attention remember(int projected) {
    const int heads = sizes_.heads, groups = sizes_.key_heads, width = sizes_.head_width();
    const int others = width - 2 * turning_.pairs, terms = turning_.has_clock ? width + 2 : width;
    int first = 0;
    const auto next = [&](const Shape& shape) {
      return part(projected, std::exchange(first, first + graph::element_count(shape)), shape);
    };
    const Shape by_pair{turning_.pairs, heads + groups, 2};
    int turned = apply(Opcode::batch_matmul, {next(by_pair), rotations_}, int8("rope", by_pair, within_one));
    turned = apply(Opcode::transpose, {turned, integers({1, 0, 2})},
                   int8("by_head", {heads + groups, turning_.pairs, 2}, within_one));
    turned = reshape(turned, {1, graph::element_count(by_pair)});
    int queries = part(turned, 0, {heads, 2 * turning_.pairs});
    int key = part(turned, heads * 2 * turning_.pairs, {groups, 2 * turning_.pairs});
    if (turning_.has_clock) {
      const int other_queries = next({heads, others});
      key = join({key, next({groups, others}), key_clocks_});
      const int clocks =
          apply(Opcode::mul, {next({heads, 1}), query_clock_}, int8("clocks", {heads, 2}, within_one));
      queries = join({queries, other_queries, clocks});
    }
    return {reshape(queries, {groups, heads / groups, terms}),
            cache("keys", {groups, terms, window_}, reshape(key, {groups, terms, 1}), key_corner_),
            cache("values", {groups, window_, width}, next({groups, 1, width}), value_corner_)};
  }

  void add_to_stream(int change, const Matrix& sums) {
    stream_ = apply(Opcode::add, {stream_, change}, int8("stream", {1, sizes_.width}, symmetric(sums)));
  }

  // Empty slots get the lowest score.
  int mask(Steps score) {
    const auto filled_with = [&](int8_t value) {
      graph::Tensor limits = int8("limits", {window_}, score);
      limits.data.assign(window_, value);
      return add(std::move(limits));
    };
    return apply(Opcode::select_v2, {is_filled_, filled_with(INT8_MAX), filled_with(INT8_MIN)},
                 int8("mask", {window_}, score));
  }

  void attend(const Layer& layer, const LayerRecord& seen) {
    const int groups = sizes_.key_heads, members = sizes_.heads / groups, width = sizes_.head_width();
    const Projection projection(sizes_, turning_, layer.attention_in, seen);
    const auto [queries, keys, values] = remember(project(projection, &layer == model_.layers.data()));
    Steps score = around_tops(projection.top_scores, attention_depth);
    score.scale /= projection.score_unit;
    const int limits = mask(score);  // first, so that the product can skip what it hides
    const int scores =
        apply(Opcode::batch_matmul, {queries, keys}, int8("scores", {groups, members, window_}, score));
    const int masked =
        apply(Opcode::minimum, {scores, limits}, int8("masked", {groups, members, window_}, score));
    const int odds = apply(Opcode::softmax, {masked}, int8("odds", {groups, members, window_}, probability),
                           {.beta = projection.score_unit});
    const int mixed =
        apply(Opcode::batch_matmul, {odds, values},
              int8("mixed", {groups, members, width},
                   symmetric(divided(seen.mixed, projection.mixed_units), precision_.largest_mixed)));
    Matrix weights = layer.attention_out;
    weights.scale_columns(projection.mixed_units);
    add_to_stream(
        dense("attention_out", reshape(mixed, {1, sizes_.width}), weights, symmetric(seen.attention_out)),
        seen.after_attention);
  }

  void feed_forward(const Layer& layer, const LayerRecord& seen) {
    const int count = sizes_.hidden;
    const Shape shape{1, count};
    Matrix gates;
    for (int i = 0; i < seen.hidden_in.rows(); ++i) gates.add_row(seen.hidden_in.row(i).first(count));
    const float top = peak(gates.values);
    // What the gates let through may have any unit, so each channel fills the gates' range.
    Values units;
    Matrix weights = layer.hidden_in;
    for (int i = 0; i < count; ++i) {
      units.push_back(peak(seen.hidden_in.column(count + i)) / top);
      for (float& weight : weights.row(count + i)) weight /= units.back();
    }
    const int both = dense("hidden_in", norm(precision_.for_hidden), weights, {top / INT8_MAX, 0});
    const int gate = part(both, 0, shape);
    const int sigmoid = apply(Opcode::logistic, {gate}, int8("sigmoid", shape, probability));
    constexpr float least_silu = -0.28F;
    const int silu = apply(Opcode::mul, {gate, sigmoid},
                           int8("silu", shape, Steps::spanning({std::max(least_silu, -top), top})));
    const int hidden = apply(Opcode::mul, {silu, part(both, count, shape)},
                             int8("hidden", shape, symmetric(divided(seen.hidden, units))));
    weights = layer.hidden_out;
    weights.scale_columns(units);
    add_to_stream(dense("hidden_out", hidden, weights, symmetric(seen.hidden_out)), seen.after_hidden);
  }

  // Taking the same amount off all logits changes no probability. Taking off the expected top one leaves a
  // narrow range, and so fine steps.
  int logits(const Record& record) {
    const TopLogit top(record);
    // A token that a long record never comes near, such as most of a tokenizer's 256 bytes, gets no row.
    constexpr float negligible_odds = 1e-5F;
    const bool is_long = std::ssize(record.steps) >= 4 * sizes_.tokens;
    Matrix weights;
    std::vector<int> places;
    for (int token = 0; token < sizes_.tokens; ++token) {
      const bool has_row = !is_long || record.best_odds[token] > negligible_odds;
      if (has_row) weights.add_row(model_.head.row(token));
      places.push_back(has_row ? weights.rows() : 0);
    }
    for (size_t i = 0; i < weights.values.size(); ++i) weights.values[i] -= top.slopes[i % sizes_.width];
    const Steps logit = around_tops(top.errors, logit_depth);
    const int computed =
        dense("head", norm(precision_.for_logits), weights, logit, Values(weights.rows(), -top.offset));
    if (weights.rows() == sizes_.tokens) return computed;
    const int lowest = constant("lowest", {1, 1}, logit, Values{-256 * logit.scale});
    return apply(Opcode::gather, {join({lowest, computed}), integers(places)},
                 int8("logits", {1, sizes_.tokens}, logit), {.axis = 1});
  }

  const Checkpoint& model_;
  const Sizes& sizes_;
  int window_;
  Precision precision_;
  Turning turning_;
  // Tensors that all layers use.
  int token_ = 0;
  int key_corner_ = 0;
  int value_corner_ = 0;
  int query_clock_ = 0;
  int key_clocks_ = 0;
  int is_filled_ = 0;
  int rotations_ = 0;
  int stream_ = 0;
};

}  // namespace

graph::Graph step_graph(const Checkpoint& model, const Record& record, int window,
                        const Precision& precision) {
  return StepWriter(model, window, precision).write(record);
}

}  // namespace nnc64::llama
