#pragma once

// What headers and include files say of the model's inputs and outputs.

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/edges.h"

namespace nnc64::emit {

// For each edge, its own name as a part of an identifier, such as `input_ball_x`. They all differ, and leave
// room for `model_name` and any suffix within the 64 characters of cc65.
std::vector<std::string> edge_aliases(const std::string& model_name, const std::string& side,
                                      const std::vector<graph::Edge>& edges);

struct ScaleSymbol {
  std::string suffix;
  std::variant<int32_t, float> value;
};

// ZERO_POINT, SCALE, SCALE_MANTISSA and SCALE_EXPONENT. If the elements have scales of their own, those of
// each in turn, from ELEMENT0_ZERO_POINT on.
std::vector<ScaleSymbol> scale_symbols(const graph::Edge& edge);

}  // namespace nnc64::emit
