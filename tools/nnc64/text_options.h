#pragma once

// What `generate` and `build --app text` share.

#include "compiler/apps/apps.h"
#include "tools/nnc64/loading.h"

namespace nnc64::command {

struct TextOptions : text::Settings {
  Path vocabulary;
};

// load_model(), less a last softmax: the sampler wants logits.
graph::Graph load_language_model(const Path& path, CodeOptions options);

// Throws unless the model, the vocabulary and the prompt suit each other.
apps::TextRequest text_request(const Path& model, const graph::Graph& graph, const TextOptions& options);

}  // namespace nnc64::command
