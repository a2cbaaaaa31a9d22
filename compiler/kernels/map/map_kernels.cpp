#include "compiler/kernels/map/map_kernels.h"

#include "compiler/kernels/map/generator.h"
#include "compiler/kernels/products/product_sums.h"

namespace nnc64::kernels {
namespace {

template <map::Effort effort>
Kernel compiled_map(const Task& task) {
  const map::Formula arranged = map::arrange_loops(std::get<fixed::Map>(task.step.primitive));
  const map::Formula reshaped = map::reshape(task.program, arranged, effort);
  return map::generate(task, map::expand(task.program, reshaped, effort), effort);
}

}  // namespace

const std::vector<Method>& map_methods() {
  static const std::vector<Method> methods{{"map", compiled_map<map::Effort::small>},
                                           {"map in line", compiled_map<map::Effort::quick>},
                                           {"map by tables", compiled_map<map::Effort::tables>},
                                           {"triangular sums", product_sums_kernel}};
  return methods;
}

}  // namespace nnc64::kernels
