#pragma once

#include "compiler/text/writer.h"
#include "tools/runner/runner.h"

namespace nnc64::runner {

// Lets an unattended text application tokenize its prompt and write, and throws unless each token is as in
// the host's `story`. The results are those of the drawn tokens.
Results retell(const Target& target, Engine engine, const text::Story& story,
               const simulator::Progress& progress = {});

}  // namespace nnc64::runner
