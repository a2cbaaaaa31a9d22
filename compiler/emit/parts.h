#pragma once

// The three texts of a model, and the names that tie them together.

#include <string>
#include <vector>

#include "compiler/emit/emit.h"

namespace nnc64::emit {

std::string header(const plan::Plan& plan, const Settings& settings);
std::string c_source(const plan::Plan& plan, const Settings& settings);

// Whether the C brackets its work with NAME_enter() and NAME_leave().
bool has_brackets(const plan::Plan& plan, const Settings& settings);
// Whether steps are fetched, and NAME_start() fetches what they share.
bool is_streamed(const plan::Plan& plan);

// The labels of the model's assembly that its C kernels use. C knows each as NAME_label.
std::vector<std::string> labels_for_c(const plan::Plan& plan);

// The subroutines `enter`, `leave` and `start`; and `run3`, `load3` and `store3` for the steps that need
// them. Each is exported.
assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const std::map<std::string, int>& symbols);

}  // namespace nnc64::emit
