#pragma once

// The texts of a model, and the names that tie them together.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "compiler/emit/calls.h"
#include "compiler/emit/emit.h"

namespace nnc64::emit {

inline constexpr int progress_done = 255;

std::string header(const plan::Plan& plan, const Settings& settings, std::optional<int64_t> worst_cycles);
std::string c_source(const plan::Plan& plan, const Settings& settings);

// The kernels, the constants and the symbols that kernels may use. `arena` is the arena's first byte.
assembler::Input model_code(const plan::Plan& plan);
// Adds `slice_root` and `slice_progress` to it, and asks for pauses.
void add_slices(assembler::Input& input, const plan::Plan& plan);

// Whether the call is to `model_` and its name, and not straight to a kernel.
bool has_gateway(const plan::Plan& plan, const Call& call);

// Whether the C brackets its work with NAME_enter() and NAME_leave().
bool has_brackets(const plan::Plan& plan, const Settings& settings);

// The state buffers in RAM, or those in the REU.
std::vector<int> state_buffers(const plan::Plan& plan, bool in_reu);

// The labels of the model's assembly that its C uses. C knows each as NAME_label.
std::set<std::string> labels_for_c(const plan::Plan& plan);

// An expression for the address of a label in the model's code.
using Locator = std::function<std::string(const std::string& label)>;

// The linked assembly: NAME_enter and NAME_leave, NAME_start for an expansion, NAME_reset_reu, and each call
// with its steps.
assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const Locator& locate);

}  // namespace nnc64::emit
