#pragma once

// How right a model's answers are, and how near to another model's.

#include <functional>
#include <map>

#include "tools/evaluate/layers.h"
#include "tools/samples/samples.h"

namespace nnc64::evaluate {

// How far values are from those that they should be.
class Errors {
 public:
  void add(const real::Values& found, const std::vector<double>& wanted);

  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] double mean_absolute() const { return absolute_ / count_; }
  [[nodiscard]] double root_mean_square() const;
  [[nodiscard]] double largest() const { return largest_; }
  // The share of the wanted values' variance that is explained. None if they don't vary.
  [[nodiscard]] std::optional<double> r_squared() const;

 private:
  double count_ = 0;
  double absolute_ = 0;
  double squares_ = 0;
  double largest_ = 0;
  std::vector<double> means_;  // of each wanted value
  double spread_ = 0;
};

// A model against the labels: one of the two, or neither if there are none.
struct Score {
  std::optional<double> accuracy;
  std::optional<Errors> errors;
};

struct Contrast {
  Score score;                      // the other model's
  std::optional<double> agreement;  // on the top class, if the models are classifiers
  Errors differences;               // of the first outputs
  std::vector<LayerDifference> layers;

  // The first layer where the two part, or null.
  [[nodiscard]] const LayerDifference* parting() const;
};

struct Evaluation {
  size_t samples = 0;
  Score score;
  size_t classes = 0;
  std::map<std::pair<size_t, size_t>, size_t> confusion;  // samples by their label and their answer
  std::optional<Contrast> contrast;
};

// Throws unless two models take the same samples, and their first outputs can be compared.
void check_comparable(const Subject& model, const Subject& other);

// `edges` say how the samples are stored. `other` may be null.
Evaluation evaluate(Subject& model, Subject* other, const samples::Edges& edges,
                    const samples::Labelled& data, const std::function<void(size_t finished)>& progress);

// For people. Many classes get a list of the commonest mistakes in place of a matrix.
std::string confusion_text(const Evaluation& evaluation, const std::vector<std::string>& class_names);

}  // namespace nnc64::evaluate
