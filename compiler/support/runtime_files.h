#pragma once

#include <map>
#include <string_view>

namespace nnc64 {

// The text of every file in runtime6502/, by its path below that folder. They are built into nnc64 so
// that an installed copy needs nothing from the checkout.
const std::map<std::string_view, std::string_view>& runtime_files();

}  // namespace nnc64
