// The nodes of the domain ai.onnx.ml that skl2onnx writes for scalers and linear models.

#include <algorithm>
#include <cmath>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

Value attribute_or(const Site& site, std::string_view name, double fallback) {
  return site.node.attribute(name).array.numbers.empty() ? scalar(fallback) : site.attribute(name);
}

Value scaler(const Site& site) {
  Value result =
      times(plus(site.input(), times(attribute_or(site, "offset", 0), -1)), attribute_or(site, "scale", 1));
  result.is_integer = false;
  return result;
}

void check_imputer(const Node& node) {
  if (node.has("imputed_value_int64s") || !std::isnan(node.number("replaced_value_float", 0))) {
    throw blocker("replaces a number that marks a missing value", "fill in missing values before the model");
  }
}

Value normalizer(const Site& site) {
  const Value& x = site.input();
  const int last = x.axis(-1);
  const std::string norm = site.node.text("norm", "MAX");
  if (norm == "L2") return along(site.builder, Opcode::l2_normalization, x, last);
  if (norm != "L1") return divide(site.builder, x, reduced(site.builder, Opcode::reduce_max, x, {last}));
  return comes_from(site.builder, x, Opcode::softmax) ? x : as_shares(site.builder, x, last);
}

Value pick_features(const Site& site) {
  const Value x = with_rank(site.input(), 2);
  return taken(x, x.rank() - 1, site.input(1).ints());
}

Value join_features(const Site& site) {
  Values parts;
  for (size_t at = 0; at < std::max<size_t>(site.inputs.size(), 1); ++at)
    parts.push_back(with_rank(site.input(at), 2));
  return joined(parts, 1);
}

void check_post_transform(const Node& node) {
  const std::string transform = node.text("post_transform", "NONE");
  if (transform != "NONE" && transform != "SOFTMAX" && transform != "LOGISTIC") {
    throw blocker("has a post_transform other than SOFTMAX or LOGISTIC",
                  R"(export with options={"raw_scores": True})");
  }
}

// With `as_two`, a lone score becomes one for each of two classes.
Value linear_model(const Site& site, bool as_two) {
  const Value x = with_rank(site.input(), 2);
  const Value all = site.attribute("coefficients");
  const int features = std::max(x.shape.back(), 1);
  Value weights = reshaped(all, {all.size() / features, features});
  Value bias = attribute_or(site, "intercepts", 0);
  if (as_two && weights.shape[0] == 1) {
    weights = times(weights, constant({2, 1}, {-1, 1}));
    bias = times(bias, constant({2}, {-1, 1}));
  }
  Value scores = dense(site.builder, x, weights, bias);
  const std::string transform = site.node.text("post_transform", "NONE");
  if (transform == "SOFTMAX") return along(site.builder, Opcode::softmax, scores, scores.rank() - 1);
  return transform == "LOGISTIC" ? unary(site.builder, Opcode::logistic, scores) : scores;
}

Value two_classes(const Site& site) {
  if (site.input().axis(site.node.integer("axis", -1)) != site.input().axis(-1)) {
    throw blocker("joins two classes along an axis other than the last", "join them along the last");
  }
  const Value weights = times(transposed(site.input(1), {1, 0}), constant({2, 1}, {-1, 1}));
  const Value bias = times(constant({2}, {-1, 1}), site.input(2).number());
  return unary(site.builder, Opcode::logistic, dense(site.builder, site.input(), weights, bias));
}

}  // namespace

Conversions scikit_conversions() {
  return {
      {"Scaler", single(scaler)},
      // Sample files can't hold the NaN that it replaces.
      {"Imputer", single([](const Site& site) { return site.input(); }, check_imputer)},
      {"Normalizer", single(normalizer)},
      {"ArrayFeatureExtractor", single(pick_features)},
      {"FeatureVectorizer", single(join_features)},
      {"ZipMap", single([](const Site& site) { return site.input(); })},
      {"LinearRegressor",
       single([](const Site& site) { return linear_model(site, false); }, check_post_transform)},
      // idioms.cpp has made the scores its only output.
      {"LinearClassifier",
       single([](const Site& site) { return linear_model(site, true); }, check_post_transform)},
      // What idioms.cpp makes of [1 - p, p], and of SGDClassifier's way to share out its probabilities.
      {"nnc64.TwoClasses", single(two_classes)},
      {"nnc64.Shares",
       single([](const Site& site) { return as_shares(site.builder, site.input(), site.input().axis(-1)); })},
  };
}

}  // namespace nnc64::onnx
