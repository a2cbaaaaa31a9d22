#include "compiler/text/writer.h"

#include <algorithm>

#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "compiler/text/sampler.h"

namespace nnc64::text {
namespace {

bool is_index(const graph::Edge& edge) { return edge.elements() == 1 && edge.scale == 0; }

std::string described(const graph::Edge& edge) {
  return fmt::format("\"{}\" is {} {}", harmless(edge.name), name_of(edge.type),
                     graph::to_string(edge.shape));
}

void check_logits(const graph::Edge& edge) {
  if (edge.elements() > 1 && std::ranges::max(edge.shape) == edge.elements() && edge.scale != 0 &&
      size_of(edge.type) <= 2 && std::cmp_less_equal(edge.elements(), most_tokens)) {
    return;
  }
  throw Error(
      "to write text, a model's first output must be one row of 2 to {} logits, but {}\n"
      "  help: export one step of the model, from a token to a score for each next token",
      most_tokens, described(edge));
}

std::vector<Bytes> inputs_for(const Roles& roles, int token, int position) {
  std::vector<Bytes> tensors;
  for (const graph::Edge& edge : roles.inputs) {
    const int index = tensors.size() == roles.token ? token : position;
    Bytes& tensor = tensors.emplace_back(edge.bytes);
    for (int i = 0; i < edge.elements(); ++i)
      store_integer(edge.type, tensor, i, is_index(edge) ? index : edge.quantize(i == token ? 1 : 0));
  }
  return tensors;
}

}  // namespace

Roles::Roles(const graph::Graph& graph) : inputs(input_edges(graph)), logits(output_edges(graph).at(0)) {
  check_logits(logits);
  if (inputs.size() == 2 && is_index(inputs[0]) &&
      lower_case(inputs[0].name).find("pos") != std::string::npos)
    token = 1;
  if (inputs.size() == 2 && is_index(inputs[1 - token])) position = 1 - token;
  if (inputs.size() != (position ? 2 : 1)) {
    throw Error(
        "to write text, a model must take a token and perhaps its position, but this one has {} inputs\n"
        "  help: if some are a recurrent model's memory, feed each back with --state OUTPUT=INPUT",
        inputs.size());
  }
  const graph::Edge& edge = inputs[token];
  const bool is_row = edge.elements() == tokens() && edge.scale != 0 && edge.gains.empty();
  if (!is_row && !(is_index(edge) && highest(edge.type) >= tokens() - 1)) {
    throw Error(
        "to write text, a model must take a token as one integer or as a one-hot row of {}, but {}\n"
        "  help: export one step of the model, with an int32 token",
        tokens(), described(edge));
  }
}

Story write(const graph::Graph& graph, const Vocabulary& vocabulary, const Settings& settings) {
  const Roles roles(graph);
  reference::Runner runner(graph);
  Sampler sampler(roles.logits, settings.temperature, settings.seed);
  Story story{tokenize(vocabulary, settings.prompt)};
  int position = 0;
  const auto read = [&](int token) { return runner.run_edges(inputs_for(roles, token, position++))[0]; };
  for (size_t i = 0; i + 1 < story.prompt.size(); ++i) read(story.prompt[i]);
  int token = story.prompt.back();
  do {
    token = sampler.draw(read(token));
    story.drawn.push_back(token);
  } while (std::ssize(story.drawn) < settings.tokens && !vocabulary.ends_text(token));
  return story;
}

}  // namespace nnc64::text
