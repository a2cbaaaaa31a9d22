#include "tools/nnc64/text_options.h"

#include "tools/nnc64/common.h"
#include "tools/samples/vocabulary.h"

namespace nnc64::command {

graph::Graph load_language_model(const Path& path, CodeOptions options) {
  if (options.edges.head == import::Head::argmax)
    throw UsageError("text is drawn from logits: use --temperature 0 in place of --head argmax");
  options.edges.head = import::Head::logits;
  return load_model(path, options);
}

apps::TextRequest text_request(const Path& model, const graph::Graph& graph, const TextOptions& options) {
  const int logits = about_file(model, [&] { return text::Roles(graph).tokens(); });
  const Bytes file = read_file(options.vocabulary);
  apps::TextRequest request{
      about_file(options.vocabulary, [&] { return samples::read_vocabulary(file, logits); }), options};
  tokenize(request.vocabulary, options.prompt);
  return request;
}

}  // namespace nnc64::command
