#pragma once

// The three texts of a model, and the names that tie them together.

#include <map>
#include <string>
#include <vector>

#include "compiler/emit/emit.h"

namespace nnc64::emit {

std::string header(const plan::Plan& plan, const Settings& settings);
std::string c_source(const plan::Plan& plan, const Settings& settings);

// Whether the C brackets its work with NAME_enter() and NAME_leave().
bool has_brackets(const plan::Plan& plan, const Settings& settings);

// Whether NAME_init() must put code in its place, with NAME_start().
bool has_start(const plan::Plan& plan);

// The labels of the model's assembly that its C kernels use. C knows each as NAME_label.
std::vector<std::string> labels_for_c(const plan::Plan& plan);

// Those that the plan needs of NAME_enter and NAME_leave; NAME_start, which fetches what all steps share;
// and NAME_step3, NAME_load3 and NAME_store3 for each step. `symbols` are those of the fetched code.
assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const std::map<std::string, int>& symbols);

}  // namespace nnc64::emit
