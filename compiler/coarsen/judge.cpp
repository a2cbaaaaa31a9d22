#include "compiler/coarsen/judge.h"

#include <algorithm>
#include <cmath>

namespace nnc64::coarsen {
namespace {

using real::Values;

// A colder temperature takes more of the changed answers for losses. That suits a model which has been
// trained on its samples, and so is right on more of its narrow margins than its doubt suggests.
constexpr double caution = 0.7;

// A lone score is the second of two classes.
std::vector<double> probabilities(const Values& logits, double temperature) {
  std::vector<double> result(logits.size() == 1 ? 1 : 0);
  result.insert(result.end(), logits.begin(), logits.end());
  const double largest = std::ranges::max(result);
  double sum = 0;
  for (double& x : result) sum += x = std::exp((x - largest) / temperature);
  for (double& x : result) x /= sum;
  return result;
}

size_t top_class(const Values& logits) {
  if (logits.size() == 1) return logits[0] >= 0 ? 1 : 0;
  return std::ranges::max_element(logits) - logits.begin();
}

// The temperature at which the original expects to be wrong on this share of the samples.
double temperature_for(const std::vector<Values>& logits, double wrong) {
  double low = 1e-9;
  double high = 1e9;
  while (high > 1.01 * low) {
    const double middle = std::sqrt(low * high);
    double doubt = 0;
    for (const Values& sample : logits) doubt += 1 - std::ranges::max(probabilities(sample, middle));
    (doubt < wrong * static_cast<double>(logits.size()) ? low : high) = middle;
  }
  return high;
}

double share_wrong(const std::vector<Values>& logits, std::span<const size_t> classes) {
  // Without labels the temperature only says how near a boundary a sample must be to count.
  constexpr double without_labels = 0.04;
  constexpr double most = 0.25;  // two classes can't be in more doubt than a half
  double wrong = 2;              // a model that has made no mistake yet may still make one
  for (size_t i = 0; i < classes.size(); ++i) wrong += top_class(logits[i]) == classes[i] ? 0 : 1;
  return std::min(std::max(wrong / static_cast<double>(logits.size()), classes.empty() ? without_labels : 0),
                  most);
}

double variance_of(const std::vector<Values>& outputs) {
  const auto count = static_cast<double>(outputs.size());
  double total = 0;
  for (size_t i = 0; i < outputs[0].size(); ++i) {
    double mean = 0;
    for (const Values& sample : outputs) mean += sample[i] / count;
    for (const Values& sample : outputs) total += (sample[i] - mean) * (sample[i] - mean) / count;
  }
  return std::max(total, 1e-30);
}

double sample_loss(Measure measure, double unit, const Values& before, const Values& after) {
  double loss = 0;
  if (measure == Measure::variance) {
    for (size_t i = 0; i < before.size(); ++i)
      loss += double{before[i] - after[i]} * (before[i] - after[i]) / unit;
    return loss;
  }
  const std::vector<double> p = probabilities(before, unit);
  const std::vector<double> q = probabilities(after, unit);
  for (size_t i = 0; i < p.size(); ++i) {
    const double change = std::abs(p[i] - q[i]);
    if (change > 0) loss += (measure == Measure::agreement ? change : change * change / (p[i] + q[i])) / 2;
  }
  return loss;
}

Estimate mean_loss(Measure measure, double unit, const std::vector<Values>& before,
                   const std::vector<Values>& after) {
  const auto count = static_cast<double>(before.size());
  double mean = 0;
  double squares = 0;
  for (size_t i = 0; i < before.size(); ++i) {
    const double loss = sample_loss(measure, unit, before[i], after[i]);
    mean += loss / count;
    squares += loss * loss / count;
  }
  // A few samples bear most of the loss, so a small draw tends to miss them and to understate its own error.
  const double standard_errors = 1.645 * (1 + 20 / count);
  return {mean, mean + standard_errors * std::sqrt(std::max(squares - mean * mean, 0.0) / (count - 1))};
}

}  // namespace

Judge::Judge(Measure measure, const std::vector<Values>& logits, std::span<const size_t> classes)
    : measure_(measure),
      unit_(measure == Measure::variance ? variance_of(logits)
                                         : caution * temperature_for(logits, share_wrong(logits, classes))) {}

Estimate Judge::loss(const std::vector<Values>& before, const std::vector<Values>& after) const {
  return mean_loss(measure_, unit_, before, after);
}

double Judge::counted_loss(const std::vector<Values>& before, const std::vector<Values>& after,
                           std::span<const size_t> classes) const {
  double lost = 0;
  for (size_t i = 0; i < before.size() && measure_ != Measure::variance; ++i) {
    const size_t right = classes.empty() ? top_class(before[i]) : classes[i];
    lost += (top_class(before[i]) == right ? 1 : 0) - (top_class(after[i]) == right ? 1 : 0);
  }
  return lost / static_cast<double>(before.size());
}

double Judge::damage(const std::vector<Values>& before, const std::vector<Values>& after) const {
  if (measure_ == Measure::variance) return loss(before, after).mean;
  constexpr double warmer = 3;  // so that more samples count
  return mean_loss(Measure::accuracy, warmer * unit_, before, after).mean;
}

}  // namespace nnc64::coarsen
