#pragma once

#include <string>

#include "tools/nnc64/json.h"

namespace nnc64::command {

// The other formats of `inspect`, made from its JSON so that all three agree.
std::string inspect_text(const Json& model);
std::string inspect_config(const Json& model);

}  // namespace nnc64::command
