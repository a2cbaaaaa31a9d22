#include "compiler/coarsen/regression.h"

#include <numeric>
#include <random>

#include "compiler/coarsen/importance.h"
#include "compiler/coarsen/rounding.h"
#include "compiler/real/windows.h"

namespace nnc64::coarsen {
namespace {

using graph::Graph;
using graph::Operator;
using quantize::Layer;

constexpr int longest_part = 1024;

// Windows of a layer's input, drawn at random from all samples. A fixed stride would alias with the picture.
class DrawnWindows {
 public:
  DrawnWindows(const Graph& graph, const Operator& op, size_t samples) : layer_(graph, op) {
    constexpr int for_each_term = 40;
    const size_t wanted = std::clamp(for_each_term * layer_.row_length(), 3000, 6000);
    const size_t positions = graph.output(op).elements() / layer_.channels;
    std::optional<real::Windows> windows;
    if (op.opcode != graph::Opcode::fully_connected)
      windows.emplace(op.options, graph.input(op).shape, graph.output(op).shape);
    std::mt19937 random;
    const size_t all = samples * positions;
    for (size_t i = 0; i < std::min(all, wanted); ++i) {
      const size_t drawn = all <= wanted ? i : random() % all;
      const auto position = static_cast<int>(drawn % positions);
      Window& window = windows_.emplace_back(Window{drawn / positions, {position * layer_.depth}});
      if (windows) windows->find_pixels(position, window.pixels);
    }
  }

  // A row for each window, with some of the terms of one group.
  [[nodiscard]] Matrix gather(const std::vector<Values>& samples, int group, int first_term,
                              int terms) const {
    Matrix rows(static_cast<int>(windows_.size()), terms);
    for (int row = 0; row < rows.rows; ++row) {
      const Window& window = windows_[row];
      for (int i = 0; i < terms; ++i) {
        const int pixel = window.pixels[(first_term + i) / layer_.depth];
        if (pixel != real::in_padding)
          rows[row][i] =
              samples[window.sample][pixel + group * layer_.depth + (first_term + i) % layer_.depth];
      }
    }
    return rows;
  }

 private:
  struct Window {
    size_t sample;
    std::vector<int> pixels;
  };

  Layer layer_;
  std::vector<Window> windows_;
};

Matrix weights_of(const Layer& layer, const Values& weights, int group, int first_term, int terms) {
  Matrix rows(layer.channels_per_group(), terms);
  for (int row = 0; row < rows.rows; ++row) {
    for (int i = 0; i < terms; ++i)
      rows[row][i] = weights[layer.index(group * rows.rows + row, first_term + i)];
  }
  return rows;
}

Matrix turned(const Matrix& matrix) {
  Matrix result(matrix.columns, matrix.rows);
  for (int row = 0; row < matrix.rows; ++row) {
    for (int column = 0; column < matrix.columns; ++column) result[column][row] = matrix[row][column];
  }
  return result;
}

// Takes each row's mean off it, and scales it so that products of rows are covariances. Returns the means.
Values centre(Matrix& matrix) {
  Values means;
  const float factor = 1 / std::sqrt(static_cast<float>(matrix.columns));
  for (int row = 0; row < matrix.rows; ++row) {
    means.push_back(
        static_cast<float>(std::accumulate(matrix[row].begin(), matrix[row].end(), 0.0) / matrix.columns));
    for (float& x : matrix[row]) x = (x - means.back()) * factor;
  }
  return means;
}

}  // namespace

Regression::Regression(const Stage& original, const Stage& current, const Site& site)
    : layer_(current.draft.graph, current.draft.graph.operators[site.layer]),
      groups_(layer_.groups),
      means_(real::values_of(original.draft.graph.tensors[layer_.bias])),
      variances_(layer_.channels),
      importance_(importance_of(original.draft.graph, original.batch, site.layer)) {
  const Operator& op = current.draft.graph.operators[site.layer];
  const std::vector<Values>& inputs = current.batch[op.inputs[0]];
  for (const Values& values : inputs)
    largest_input_ = std::max(largest_input_, quantize::range_of(values).magnitude());
  const DrawnWindows windows(current.draft.graph, op, inputs.size());
  const Values old_weights = real::values_of(original.draft.graph.tensors[layer_.weights]);
  const Values prior = real::values_of(current.draft.graph.tensors[layer_.weights]);
  const int parts = (layer_.row_length() + longest_part - 1) / longest_part;
  for (int group = 0; group < layer_.groups; ++group) {
    for (int part = 0; part < parts; ++part) {
      const int first = part * layer_.row_length() / parts;
      const int terms = (part + 1) * layer_.row_length() / parts - first;
      add_part(turned(windows.gather(inputs, group, first, terms)),
               row_products(weights_of(layer_, old_weights, group, first, terms),
                            windows.gather(original.batch[op.inputs[0]], group, first, terms)),
               weights_of(layer_, prior, group, first, terms), group, first);
    }
  }
}

// With few windows for each term, chance correlations would be fitted. So the covariance gets a ridge, which
// pulls towards the weights that the layer has.
void Regression::add_part(Matrix inputs, Matrix sums, const Matrix& prior, int group, int first_term) {
  Part& part = groups_[group].emplace_back(Part{first_term, centre(inputs)});
  const Values means = centre(sums);
  for (int row = 0; row < sums.rows; ++row) {
    means_[group * sums.rows + row] += means[row];
    variances_[group * sums.rows + row] +=
        std::inner_product(sums[row].begin(), sums[row].end(), sums[row].begin(), 0.0F);
  }
  part.covariance = row_products(inputs, inputs);
  part.correlations = row_products(sums, inputs);

  const auto terms = static_cast<float>(inputs.rows);
  const float scarcity = terms / static_cast<float>(inputs.columns);
  constexpr float own_ridge = 0.1F;      // times an input's own variance
  constexpr float common_ridge = 0.05F;  // times the mean of all
  const float own_share = std::clamp(own_ridge * scarcity, 0.001F, 1.0F);
  const float common_share = std::clamp(common_ridge * scarcity, 0.001F, 1.0F);
  float mean_variance = 0;
  for (int i = 0; i < inputs.rows; ++i) mean_variance += part.covariance[i][i] / terms;
  mean_variance = std::max({mean_variance, 1e-8F * largest_input_ * largest_input_, 1e-20F});
  for (int i = 0; i < inputs.rows; ++i) {
    const float ridge = own_share * part.covariance[i][i] + common_share * mean_variance;
    part.covariance[i][i] += ridge;
    for (int row = 0; row < sums.rows; ++row) part.correlations[row][i] += ridge * prior[row][i];
  }
}

Values Regression::real_weights() const {
  Values weights(static_cast<size_t>(layer_.channels) * layer_.row_length());
  for (int group = 0; group < layer_.groups; ++group) {
    for (const Part& part : groups_[group]) {
      const Matrix rows = solve(part.covariance, part.correlations);
      for (int row = 0; row < rows.rows; ++row) {
        for (int i = 0; i < rows.columns; ++i)
          weights[layer_.index(group * rows.rows + row, part.first_term + i)] = rows[row][i];
      }
    }
  }
  return weights;
}

// Each row is rounded in turn, towards its own sum and what it can make up of the errors of the others.
std::vector<RoundedRow> Regression::rounded_rows(int group, const Coarseness& coarseness) const {
  constexpr double most_work = 2e9;
  const int passes = layer_.channels_per_group() == 1 ? 1 : 2;
  constexpr float trust = 0.9F;  // in errors that cancel, which on other samples they do less well
  const int terms = layer_.row_length();
  const auto most_selected = static_cast<int>(std::sqrt(most_work / layer_.channels / terms));
  float error_per_term = 0;
  for (int channel = 0; channel < layer_.channels; ++channel)
    error_per_term +=
        variances_[channel] * importance_[channel][channel] / static_cast<float>(layer_.channels * terms);

  const int first = group * layer_.channels_per_group();
  std::vector<RoundedRow> rows(layer_.channels_per_group());
  Matrix missed(layer_.channels_per_group(), terms);  // the correlation of each row's error with each input
  for (int turn = 0; turn < passes * missed.rows; ++turn) {
    const int row = turn % missed.rows;
    const std::span<const float> importances = importance_[first + row].subspan(first);
    Values correlations;
    for (const Part& part : groups_[group])
      correlations.insert(correlations.end(), part.correlations[row].begin(), part.correlations[row].end());
    std::ranges::copy(correlations, missed[row].begin());
    for (int other = 0; other < missed.rows && importances[row] > 0; ++other) {
      if (other != row)
        subtract_multiple(correlations, -trust * importances[other] / importances[row], missed[other]);
    }
    std::vector<Quadratic> parts;
    for (const Part& part : groups_[group])
      parts.push_back(
          {&part.covariance, std::span(correlations).subspan(part.first_term, part.means.size())});
    const float price =
        importances[row] > 0 ? coarseness.price * error_per_term / importances[row] : INFINITY;
    rows[row] = round_row(parts, coarseness.largest_weight, price, most_selected);
    for (const Part& part : groups_[group]) {
      for (int i = 0; i < part.covariance.rows; ++i) {
        const auto weight = static_cast<float>(rows[row].weights[part.first_term + i]);
        if (weight != 0)
          subtract_multiple(missed[row].subspan(part.first_term, part.means.size()), weight * rows[row].scale,
                            part.covariance[i]);
      }
    }
  }
  return rows;
}

graph::Tensor Regression::rounded_weights(const graph::Tensor& like, const Coarseness& coarseness) const {
  std::vector<RoundedRow> rows;
  for (int group = 0; group < layer_.groups; ++group)
    std::ranges::move(rounded_rows(group, coarseness), std::back_inserter(rows));
  graph::Tensor weights{.name = like.name, .type = graph::Type::int8, .shape = like.shape};
  weights.data.resize(like.elements());
  weights.zero_points.resize(layer_.channels);
  for (int channel = 0; channel < layer_.channels; ++channel) {
    const RoundedRow& row = rows[channel];
    for (int term = 0; term < layer_.row_length(); ++term)
      weights.data[layer_.index(channel, term)] = static_cast<uint8_t>(row.weights[term]);
    // A channel with no weights still needs a scale that suits its bias.
    const float for_bias = std::max(std::abs(means_[channel]), 1e-6F) / std::max(8 * largest_input_, 1e-6F);
    weights.scales.push_back(std::ranges::any_of(row.weights, std::identity()) ? row.scale : for_bias);
  }
  return weights;
}

void Regression::apply(Graph& graph, const Coarseness& coarseness) const {
  graph::Tensor& tensor = graph.tensors[layer_.weights];
  if (coarseness.largest_weight == largest_int8_weight && coarseness.price == 0) {
    quantize::set_values(tensor, real_weights());
  } else {
    tensor = rounded_weights(tensor, coarseness);
  }
  // The bias makes up for the mean of whatever error is left.
  const Values weights = real::values_of(tensor);
  Values bias = means_;
  for (int channel = 0; channel < layer_.channels; ++channel) {
    for (const Part& part : groups_[channel / layer_.channels_per_group()]) {
      for (size_t i = 0; i < part.means.size(); ++i)
        bias[channel] -= weights[layer_.index(channel, part.first_term + i)] * part.means[i];
    }
  }
  quantize::set_values(graph.tensors[layer_.bias], bias);
}

void make_coarse(Stage& stage, const Stage& original, const Site& site, const Coarseness& coarseness) {
  coarsen_input(stage.draft, site, coarseness.levels, stage.batch);
  Regression(original, stage, site).apply(stage.draft.graph, coarseness);
}

}  // namespace nnc64::coarsen
