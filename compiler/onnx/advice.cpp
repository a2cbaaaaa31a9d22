#include "compiler/onnx/advice.h"

#include <algorithm>
#include <map>

#include "compiler/onnx/checks.h"
#include "compiler/support/text.h"

namespace nnc64::onnx {
namespace {

struct Advice {
  std::string_view types;  // each with a space on either side
  std::string_view help;
};

constexpr Advice advice[] = {
    {" TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor ",
     "train an MLPClassifier, an MLPRegressor or a linear model in place of trees"},
    {" SVMClassifier SVMRegressor ",
     "train an SGDClassifier, whose default is a linear SVM, a LinearSVR or an MLP"},
    {" OneHotEncoder LabelEncoder CategoryMapper Binarizer DictVectorizer OneHot TfIdfVectorizer "
     "StringNormalizer ",
     "encode these features before the model, and export the rest of the pipeline"},
    {" QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearConv QLinearMatMul ConvInteger "
     "MatMulInteger ",
     "give nnc64 the float model from before it was quantized"},
    {" Loop Scan SequenceEmpty ConcatFromSequence ",
     "export without torch.jit.script, and write an EmbeddingBag as an Embedding and a mean"},
    {" ArgMax ArgMin TopK NonMaxSuppression NonZero ",
     "end the model at its scores, and choose in your program"},
    {" RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial ",
     "export after model.eval(), and give any noise as an input"},
    {" Einsum ", "write it with matmul and transpose"},
    {" Attention ", "export with opset_version=20, which writes attention as matrix products"},
    {" LRN ", "train with batch normalization in its place"},
    {" Equal Less LessOrEqual Greater GreaterOrEqual Not And Or ",
     "write it with relu, clamp, maximum or minimum"},
    {" Floor Ceil Round Mod ", "apply it to the samples before the model, or to the outputs after it"},
};

}  // namespace

Error unconverted(const Node& node, bool takes_constants) {
  std::string_view help = "replace it with layers that docs/exporting.md lists";
  if (node.type.find('.') != std::string::npos) {
    help = "export with standard operators only; onnx.inliner.inline_local_functions writes out functions";
  }
  for (const Advice& entry : advice) {
    if (entry.types.find(" " + node.type + " ") != std::string_view::npos) help = entry.help;
  }
  return blocker(takes_constants ? "is converted only where its inputs are constant" : "is not converted",
                 help);
}

std::string label(const Node& node) {
  if (node.name.empty()) return fmt::format("node {} ({})", node.index, harmless(node.type));
  return fmt::format("node {} ({} \"{}\")", node.index, harmless(node.type), harmless(node.name));
}

void Blockers::add(std::string subject, const Error& error) {
  const std::string_view text = error.what();
  const size_t end = std::min(text.find('\n'), text.size());
  entries_.push_back(
      {std::move(subject.append(" ").append(text.substr(0, end))), std::string(text.substr(end))});
}

Error Blockers::error() const {
  constexpr size_t most_alike = 10;
  std::vector<std::string_view> helps;
  std::map<std::string_view, std::vector<std::string_view>> lines;
  for (const Entry& entry : entries_) {
    if (!lines.contains(entry.help)) helps.emplace_back(entry.help);
    lines[entry.help].emplace_back(entry.line);
  }
  std::string text;
  for (const std::string_view help : helps) {
    const std::vector<std::string_view>& alike = lines[help];
    for (size_t at = 0; at < std::min(alike.size(), most_alike); ++at) {
      text += fmt::format("{}{}", text.empty() ? "" : "\nerror: ", alike[at]);
    }
    if (alike.size() > most_alike)
      text += fmt::format("\n  note: and {} more like these", alike.size() - most_alike);
    text += help;
  }
  return Error("{}", text);
}

}  // namespace nnc64::onnx
