#include "compiler/transform/simplify.h"

#include "compiler/fixed/steps.h"
#include "compiler/transform/fold_lookups.h"
#include "compiler/transform/fuse_input_tables.h"
#include "compiler/transform/fuse_pools.h"
#include "compiler/transform/input_bounds.h"
#include "compiler/transform/stored_bias.h"

namespace nnc64::transform {

void simplify(fixed::Program& program, bool is_for_size) {
  // About what a fast kernel takes beyond a lean one.
  constexpr int spare_bytes_for_speed = 4096;

  // Later rewrites may compare steps by their buffers.
  share_constants(program);
  fold_lookups(program, is_for_size ? 0 : spare_bytes_for_speed);
  fuse_pools(program);
  fuse_input_tables(program);
  store_biased(program);
  bound_inputs(program);
}

}  // namespace nnc64::transform
