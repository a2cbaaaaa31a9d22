#include "compiler/coarsen/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace nnc64::coarsen {
namespace {

using Floats = std::vector<float>;

// The integers that a weight may be, at their prices.
class Grid {
 public:
  Grid(int largest, float price) : prices_(largest + 1) {
    constexpr float further_digit = 0.5F;
    for (unsigned weight = 1; weight < prices_.size(); ++weight) {
      const int signed_digits = std::popcount(weight ^ 3 * weight);
      prices_[weight] = price * (1 + further_digit * static_cast<float>(signed_digits - 1));
    }
  }

  [[nodiscard]] int largest() const { return static_cast<int>(prices_.size()) - 1; }
  [[nodiscard]] float price(int weight) const { return prices_[std::abs(weight)]; }

  // The weight with the least stiffness * (weight - wanted)^2 + price.
  [[nodiscard]] int best(float wanted, float stiffness) const {
    const float size = std::abs(wanted);
    const auto below = static_cast<int>(std::min(static_cast<float>(largest()), size));
    int best = 0;
    float least = stiffness * size * size;
    for (int weight = std::max(below - 1, 1); weight <= std::min(below + 2, largest()); ++weight) {
      const float miss = size - static_cast<float>(weight);
      if (const float cost = stiffness * miss * miss + prices_[weight]; cost < least) {
        least = cost;
        best = weight;
      }
    }
    return wanted < 0 ? -best : best;
  }

 private:
  Floats prices_;
};

// The inputs that are worth their price, the most useful first. Choosing them one by one, each for what it
// adds to those before it, is a Cholesky factorization with pivots. It turns the error into a sum of squares,
// (targets[i] - the sum over j >= i of factor[j][i] * weight[j])^2, in which the weights can be rounded from
// the last to the first, each making up for the rounding of those before it.
class Selection {
 public:
  Selection(const Quadratic& part, float price, int most) : size_(part.correlation.size()) {
    Floats left(part.correlation.begin(), part.correlation.end());
    Floats variances(size_);
    for (size_t i = 0; i < size_; ++i) variances[i] = (*part.covariance)[i][i];
    std::vector<Floats> columns;
    while (std::ssize(inputs_) < most) {
      size_t best = size_;
      float gain = price;
      for (size_t i = 0; i < size_; ++i) {
        if (variances[i] <= 0 || left[i] * left[i] <= gain * variances[i]) continue;
        gain = left[i] * left[i] / variances[i];
        best = i;
      }
      if (best == size_) break;
      const float deviation = std::sqrt(variances[best]);
      Floats column((*part.covariance)[best].begin(), (*part.covariance)[best].end());
      Floats& row = factor_.emplace_back();
      for (const Floats& earlier : columns) {
        subtract_multiple(column, earlier[best], earlier);
        row.push_back(earlier[best]);
      }
      row.push_back(deviation);
      for (float& x : column) x /= deviation;
      targets_.push_back(left[best] / deviation);
      subtract_multiple(left, targets_.back(), column);
      for (size_t i = 0; i < size_; ++i) variances[i] -= column[i] * column[i];
      variances[best] = 0;
      inputs_.push_back(best);
      columns.push_back(std::move(column));
    }
  }

  [[nodiscard]] float largest_real_weight() const {
    float largest = 0;
    walk([&](size_t, float wanted, float) {
      largest = std::max(largest, std::abs(wanted));
      return wanted;
    });
    return largest;
  }

  // Appends the weights of all inputs, and returns their error and price.
  float round(const Grid& grid, float scale, std::vector<int>& weights) const {
    const size_t first = weights.size();
    weights.resize(first + size_);
    float cost = 0;
    walk([&](size_t input, float wanted, float stiffness) {
      const int weight = weights[first + input] = grid.best(wanted / scale, stiffness * scale * scale);
      const float value = scale * static_cast<float>(weight);
      cost += stiffness * (wanted - value) * (wanted - value) + grid.price(weight);
      return value;
    });
    return cost;
  }

 private:
  // `choose` gets an input, its best real weight and how dearly a miss is paid for. It returns the weight.
  template <typename Choose>
  void walk(Choose choose) const {
    Floats targets = targets_;
    for (size_t i = inputs_.size(); i-- > 0;) {
      const float deviation = factor_[i][i];
      const float weight = choose(inputs_[i], targets[i] / deviation, deviation * deviation);
      if (weight != 0) subtract_multiple(std::span(targets).first(i), weight, factor_[i]);
    }
  }

  size_t size_;
  std::vector<size_t> inputs_;
  std::vector<Floats> factor_;
  Floats targets_;
};

// Changes one weight at a time for as long as that helps, and moves the scale to suit them.
void polish(std::span<const Quadratic> parts, const Grid& grid, RoundedRow& row) {
  constexpr int sweeps = 4;
  Floats pulls(row.weights.size());  // minus the covariance times the integer weights
  const auto for_each_weight = [&](auto visit) {
    size_t first = 0;
    for (const Quadratic& part : parts) {
      const std::span own_pulls = std::span(pulls).subspan(first, part.correlation.size());
      for (size_t i = 0; i < own_pulls.size(); ++i) visit(row.weights[first + i], part, i, own_pulls);
      first += own_pulls.size();
    }
  };
  for_each_weight([](int weight, const Quadratic& part, size_t i, std::span<float> own_pulls) {
    if (weight != 0) subtract_multiple(own_pulls, static_cast<float>(weight), (*part.covariance)[i]);
  });
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    double correlation = 0;
    double variance = 0;
    for_each_weight([&](int& weight, const Quadratic& part, size_t i, std::span<float> own_pulls) {
      const float stiffness = (*part.covariance)[i][i];
      const float wanted =
          static_cast<float>(weight) + (part.correlation[i] / row.scale + own_pulls[i]) / stiffness;
      const int best = grid.best(wanted, stiffness * row.scale * row.scale);
      if (best != weight)
        subtract_multiple(own_pulls, static_cast<float>(best - weight), (*part.covariance)[i]);
      weight = best;
    });
    for_each_weight([&](int weight, const Quadratic& part, size_t i, std::span<float> own_pulls) {
      correlation += weight * double{part.correlation[i]};
      variance -= weight * double{own_pulls[i]};
    });
    if (correlation > 0 && variance > 0) row.scale = static_cast<float>(correlation / variance);
  }
}

}  // namespace

RoundedRow round_row(std::span<const Quadratic> parts, int largest, float price, int most_selected) {
  constexpr int scales_tried = 16;
  constexpr float coarsest = 2;  // times the scale at which the largest weight just fits
  constexpr float finer = 0.89F;
  const Grid grid(largest, price);
  std::vector<Selection> selections;
  float largest_real = 0;
  RoundedRow best;
  for (const Quadratic& part : parts) {
    largest_real =
        std::max(largest_real, selections.emplace_back(part, price, most_selected).largest_real_weight());
    best.weights.resize(best.weights.size() + part.correlation.size());
  }
  if (largest_real == 0) return best;

  float least = INFINITY;
  for (int i = 0; i < scales_tried; ++i) {
    RoundedRow row{.scale = largest_real / static_cast<float>(largest) * coarsest *
                            std::pow(finer, static_cast<float>(i))};
    float cost = 0;
    for (const Selection& selection : selections) cost += selection.round(grid, row.scale, row.weights);
    if (i > 0 && cost >= least) continue;
    least = cost;
    best = std::move(row);
  }
  polish(parts, grid, best);
  return best;
}

}  // namespace nnc64::coarsen
