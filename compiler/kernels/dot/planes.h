#pragma once

// Shared by the kernels that work one channel at a time. They copy their input to planes of unsigned bytes,
// so that X can run through the positions.

#include <functional>
#include <string>
#include <vector>

#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

// The pointers of such a kernel's Walk. The source and the target last only for one copy or fill.
enum PlanePointer { weight_pointer, source_pointer, target_pointer, output_pointer };
inline constexpr const char* source_place = "math_a";
inline constexpr const char* target_place = "math_b";

struct CopyLoop {
  int count = 1;
  int source_stride = 0;
  int target_stride = 0;
};

// Copies int8 values from the source pointer to the target pointer, adding 128. Keeps X.
void emit_plane_copy(Writer& code, Walk& walk, const std::vector<CopyLoop>& loops, bool compact);

// No loop may step back: each goes at least as far as those inside it.
struct ScanLoop {
  int count = 1;
  int plane_stride = 0;
  int output_stride = 0;
};

// Runs `body` at each position, with its place in the plane in X. Whenever X wraps it calls the subroutine
// `next_page`, which is empty if X never has to.
void emit_plane_scan(Writer& code, Walk& walk, const std::vector<ScanLoop>& loops, std::string_view next_page,
                     const std::function<void()>& body);

}  // namespace nnc64::kernels::dot
