#include "compiler/onnx/idioms.h"

#include <algorithm>
#include <set>

namespace nnc64::onnx {
namespace {

// A tensor's name, with a way to ask what makes it. A question that has no answer gives an empty term, so
// that a pattern reads as one expression.
class Term {
 public:
  struct Index {
    const Body& body;
    std::map<std::string, const Node*> makers;

    explicit Index(const Body& indexed) : body(indexed) {
      for (const Node& node : body.nodes) {
        for (const std::string& output : node.outputs) makers.emplace(output, &node);
      }
    }
  };

  Term(const Index& index, std::string name) : index_(&index), name_(std::move(name)) {}

  explicit operator bool() const { return !name_.empty(); }
  bool operator==(const Term& other) const { return !name_.empty() && name_ == other.name_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  // The node that makes it, or one with no type.
  [[nodiscard]] const Node& node() const {
    static const Node none;
    const auto found = index_->makers.find(name_);
    return name_.empty() || found == index_->makers.end() ? none : *found->second;
  }
  // An input of that node, if the node has this type.
  [[nodiscard]] Term of(std::string_view type, size_t position = 0) const {
    return {*index_, node().type == type && position < node().inputs.size() ? node().inputs[position] : ""};
  }
  // The same, or else itself.
  [[nodiscard]] Term past(std::string_view type) const { return of(type) ? of(type) : *this; }
  // Its value, if it is a constant of one element.
  [[nodiscard]] std::optional<double> number() const {
    const auto found = index_->body.constants.find(past("Cast").past("CastLike").name_);
    if (found == index_->body.constants.end() || found->second.numbers.size() != 1) return {};
    return found->second.numbers[0];
  }
  [[nodiscard]] bool is_column() const {
    const auto found = index_->body.constants.find(name_);
    return found != index_->body.constants.end() && found->second.shape.size() == 2 &&
           found->second.shape[1] == 1;
  }
  // The axis of a reduction that keeps it, if it has just one.
  [[nodiscard]] std::optional<double> reduced_axis() const {
    if (node().integer("keepdims", 1) == 0) return {};
    if (node().integers("axes").size() == 1) return node().number("axes", 0);
    return of(node().type, 1).number();
  }

 private:
  const Index* index_;
  std::string name_;
};

Attribute number_attribute(double number) { return {.array = {.numbers = {number}}}; }

Node call(std::string type, const std::vector<Term>& inputs) {
  Node node{.type = std::move(type)};
  for (const Term& input : inputs) node.inputs.push_back(input.name());
  return node;
}

// x / sqrt(mean(x * x) + epsilon), given what is under the root.
std::optional<Node> rms_norm(const Term& x, const Term& radicand) {
  const Term mean = radicand.of("Add");
  const Term square = mean.of("ReduceMean");
  const bool is_square = (square.of("Pow") == x && square.of("Pow", 1).number() == 2) ||
                         (square.of("Mul") == x && square.of("Mul", 1) == x);
  const std::optional<double> epsilon = radicand.of("Add", 1).number();
  const std::optional<double> axis = mean.reduced_axis();
  if (!is_square || !epsilon || !axis) return {};
  Node node = call("nnc64.RmsAlong", {x});
  node.attributes["axis"] = number_attribute(*axis);
  node.attributes["epsilon"] = number_attribute(*epsilon);
  return node;
}

std::optional<Node> division(const Term& dividend, const Term& divisor) {
  constexpr double negligible = 1e-6;
  if (const Term radicand = divisor.of("Sqrt")) {
    return rms_norm(dividend, radicand).value_or(call("nnc64.DivSqrt", {dividend, radicand}));
  }
  // torch.nn.functional.normalize
  const Term guarded = divisor.past("Expand");
  const bool has_guard = guarded.of("Clip", 1).number().value_or(1) <= negligible && !guarded.of("Clip", 2);
  const Term length = has_guard ? guarded.of("Clip") : guarded;
  if (const std::optional<double> axis = length.reduced_axis(); axis && length.of("ReduceL2") == dividend) {
    Node node = call("LpNormalization", {dividend});
    node.attributes["axis"] = number_attribute(*axis);
    return node;
  }
  // SGDClassifier divides by the sum, and adds to both sides where that is 0.
  const Term sum = divisor.of("Add");
  const Term is_zero = dividend.of("Add", 1).of("Cast").of("Not").of("Cast");
  if (sum.of("ReduceSum") == dividend.of("Add") && is_zero == sum)
    return call("nnc64.Shares", {dividend.of("Add")});
  return {};
}

std::optional<Node> reciprocal(const Term& x) {
  if (x.of("Sqrt")) return call("nnc64.Rsqrt", {x.of("Sqrt")});
  for (const size_t side : {0, 1}) {
    const Term exponent = x.of("Add", side).of("Exp");
    if (exponent && x.of("Add", 1 - side).number() == 1) return call("nnc64.FallingSigmoid", {exponent});
  }
  return {};
}

std::optional<Node> idiom_of(const Term& result) {
  const std::string& type = result.node().type;
  const Term first = result.of(type, 0);
  const Term second = result.of(type, 1);
  if (type == "Div")
    return first.number() == 1 && reciprocal(second) ? reciprocal(second) : division(first, second);
  if (type == "Reciprocal") return reciprocal(first);
  if (type == "Mul") return rms_norm(first, second.of("nnc64.Rsqrt"));
  // PyTorch's Softplus goes over to x itself past a threshold, where the two are equal anyway.
  if (type == "Where" && first.of("Greater") == second && result.of(type, 2).of("Softplus") == second &&
      first.of("Greater", 1).number() >= 5) {
    return call("Softplus", {second});
  }
  // scikit-learn's two classes, as [1 - p, p] after a dense layer with one output.
  const Term sum = second.of("Sigmoid");
  if (type == "Concat" && result.node().inputs.size() == 2 && result.node().integer("axis", 0) != 0 &&
      first.of("Sub").number() == 1 && first.of("Sub", 1) == second &&
      sum.of("Add").of("MatMul", 1).is_column() && sum.of("Add", 1).number()) {
    Node node = call("nnc64.TwoClasses",
                     {sum.of("Add").of("MatMul"), sum.of("Add").of("MatMul", 1), sum.of("Add", 1)});
    node.attributes["axis"] = number_attribute(result.node().number("axis", 0));
    return node;
  }
  if (type == "SequenceAt" && first.of("SplitToSequence")) {
    Node node = call("nnc64.SplitAt", {first.of("SplitToSequence"), first.of("SplitToSequence", 1), second});
    node.attributes["axis"] = number_attribute(first.node().number("axis", 0));
    node.attributes["keepdims"] = number_attribute(first.node().number("keepdims", 1));
    return node;
  }
  return {};
}

bool is_classifier(const Node& node) { return node.type.ends_with("Classifier") && node.outputs.size() == 2; }

// The scores whose top class an output names. None if it is no label.
std::optional<std::string> scores_behind(Term label) {
  constexpr int longest_tail = 16;
  const std::set<std::string_view> moves{"Cast",    "Identity",  "Reshape", "Flatten",
                                         "Squeeze", "Unsqueeze", "Concat"};
  for (int step = 0; step < longest_tail && label; ++step) {
    const Node& node = label.node();
    if (node.type == "ArgMax") return label.of("ArgMax").name();
    if (is_classifier(node) && label.name() == node.outputs[0]) return node.outputs[1];
    label = moves.contains(node.type) ? label.of(node.type) : label.of("ArrayFeatureExtractor", 1);
  }
  return {};
}

}  // namespace

void drop_labels(Body& body) {
  const Term::Index index(body);
  std::vector<std::string> kept;
  std::vector<std::string> scores;
  for (const std::string& output : body.outputs) {
    if (const std::optional<std::string> behind = scores_behind({index, output})) {
      scores.push_back(*behind);
    } else {
      kept.push_back(output);
    }
  }
  body.outputs = kept.empty() ? scores : kept;
  for (Node& node : body.nodes) {
    if (is_classifier(node)) node.outputs.erase(node.outputs.begin());
  }
}

void recognize_idioms(Body& body) {
  const Term::Index index(body);
  for (Node& node : body.nodes) {
    if (node.outputs.size() != 1) continue;
    if (std::optional<Node> idiom = idiom_of({index, node.outputs[0]})) {
      node.type = std::move(idiom->type);
      node.inputs = std::move(idiom->inputs);
      node.attributes = std::move(idiom->attributes);
    }
  }
}

void drop_unused_nodes(Body& body) {
  std::set<std::string> needed(body.outputs.begin(), body.outputs.end());
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  std::vector<Node> kept;
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  body.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace nnc64::onnx
