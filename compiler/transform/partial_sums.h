#pragma once

// Cuts the long sums of dense layers into parts. A kernel pays for reading its inputs once for each group
// of channels, so when few of a layer's weights can be seen at a time, short and wide pieces beat long and
// narrow ones.
// Leaves: each such Dot as several that store int32 sums, and a Map that adds and requantizes those.
// Exact:  the parts wrap as the whole sum does, and only the total is rounded.

#include <optional>

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Nothing comes back if no layer has too many weights for `room_bytes`.
std::optional<fixed::Program> with_partial_sums(const fixed::Program& program, int room_bytes);

}  // namespace nnc64::transform
