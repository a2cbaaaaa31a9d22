#include "compiler/llama/stories.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace nnc64::llama {
namespace {

// Turns scores into probabilities, and returns the top score.
float softmax(Values& scores) {
  const float top = std::ranges::max(scores);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - top);
  for (float& score : scores) score /= sum;
  return top;
}

int draw(const Values& probabilities, std::mt19937& random) {
  double rest = std::ldexp(static_cast<double>(random()), -32);
  int token = 0;
  for (; token + 1 < std::ssize(probabilities) && rest >= probabilities[token]; ++token)
    rest -= probabilities[token];
  return token;
}

class Storyteller {
 public:
  Storyteller(const Checkpoint& model, int window, Record& record)
      : model_(model), sizes_(model.sizes), window_(window), record_(record), caches_(sizes_.layers) {}

  // Returns the probabilities of the next token.
  Values step(int token, int position) {
    const Row embedded = model_.embedding.row(token);
    stream_.assign(embedded.begin(), embedded.end());
    for (int i = 0; i < sizes_.layers; ++i) {
      attend(model_.layers[i], record_.layers[i], caches_[i], position);
      feed_forward(model_.layers[i], record_.layers[i]);
    }
    const Values head_in = normalized(stream_);
    record_.head_in.add_row(head_in);
    Values odds = model_.head * head_in;
    const auto first_choice = static_cast<int>(std::ranges::max_element(odds) - odds.begin());
    record_.steps.push_back({token, position, first_choice, softmax(odds)});
    std::ranges::transform(odds, record_.best_odds, record_.best_odds.begin(), std::ranges::max);
    return odds;
  }

 private:
  void turn(Values& rows, int position) const {
    for (int i = 0; i < sizes_.width + sizes_.key_width(); i += 2) {
      const double angle = position * frequency(sizes_, i % sizes_.head_width() / 2);
      const double x = rows[i], y = rows[i + 1];
      rows[i] = static_cast<float>(x * std::cos(angle) - y * std::sin(angle));
      rows[i + 1] = static_cast<float>(x * std::sin(angle) + y * std::cos(angle));
    }
  }

  void attend(const Layer& layer, LayerRecord& record, Matrix& cache, int position) {
    Values now = layer.attention_in * normalized(stream_);
    record.attention_in.add_row(now);
    turn(now, position);
    if (position == 0) cache = {};
    cache.add_row(now);
    const int width = sizes_.head_width();
    const int seen = std::min(position + 1, window_);
    const auto earlier = [&](int age, int first) { return cache.row(position - age).subspan(first, width); };
    Values mixed(sizes_.width), top_scores, odds(seen);
    for (int head = 0; head < sizes_.heads; ++head) {
      const int key = sizes_.width + head / (sizes_.heads / sizes_.key_heads) * width;
      for (int age = 0; age < seen; ++age) odds[age] = dot(earlier(0, head * width), earlier(age, key));
      top_scores.push_back(softmax(odds));
      for (int age = 0; age < seen; ++age) {
        const Row value = earlier(age, key + sizes_.key_width());
        for (int i = 0; i < width; ++i) mixed[head * width + i] += odds[age] * value[i];
      }
    }
    record.top_scores.add_row(top_scores);
    record.mixed.add_row(mixed);
    add(layer.attention_out * mixed, record.attention_out, record.after_attention);
  }

  void feed_forward(const Layer& layer, LayerRecord& record) {
    const Values both = layer.hidden_in * normalized(stream_);
    Values hidden(sizes_.hidden);
    for (int i = 0; i < sizes_.hidden; ++i)
      hidden[i] = both[i] / (1 + std::exp(-both[i])) * both[sizes_.hidden + i];
    record.hidden_in.add_row(both);
    record.hidden.add_row(hidden);
    add(layer.hidden_out * hidden, record.hidden_out, record.after_hidden);
  }

  void add(const Values& change, Matrix& changes, Matrix& sums) {
    std::ranges::transform(stream_, change, stream_.begin(), std::plus());
    changes.add_row(change);
    sums.add_row(stream_);
  }

  const Checkpoint& model_;
  const Sizes& sizes_;
  int window_;
  Record& record_;
  std::vector<Matrix> caches_;
  Values stream_;
};

}  // namespace

Values normalized(Row vector) {
  Values x(vector.begin(), vector.end());
  constexpr float epsilon = 1e-5F;
  const float length = std::sqrt(dot(x, x) + epsilon * static_cast<float>(x.size()));
  for (float& element : x) element /= length;
  return x;
}

double frequency(const Sizes& sizes, int pair) { return std::pow(10000.0, -2.0 * pair / sizes.head_width()); }

Record write_stories(const Checkpoint& model, int window, int count, int length, uint32_t seed) {
  const int start_token = std::min(1, model.sizes.tokens - 1);
  Record record{.layers = std::vector<LayerRecord>(model.sizes.layers),
                .best_odds = Values(model.sizes.tokens)};
  Storyteller storyteller(model, window, record);
  std::mt19937 random(seed);
  for (int story = 0; story < count; ++story) {
    for (int position = 0, token = start_token; position < length; ++position)
      token = draw(storyteller.step(token, position), random);
  }
  return record;
}

}  // namespace nnc64::llama
