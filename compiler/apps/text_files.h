#pragma once

// What the C and assembly in runtime6502/text know about the model and the vocabulary at hand.

#include "compiler/apps/apps.h"

namespace nnc64::apps {

// Adds text_settings.h, and the tables that go with it.
void add_text_settings(Application& application, const graph::Graph& graph, const TextRequest& request);

}  // namespace nnc64::apps
