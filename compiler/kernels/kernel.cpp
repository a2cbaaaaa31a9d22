#include "compiler/kernels/kernel.h"

#include "compiler/kernels/dot/dot_kernels.h"
#include "compiler/kernels/map/map_kernels.h"
#include "compiler/kernels/products/product_sums.h"

namespace nnc64::kernels {

std::vector<Kernel> tuned_kernels(const Task& task) {
  const fixed::Primitive& primitive = task.step.primitive;
  if (const auto* dot = std::get_if<fixed::Dot>(&primitive)) return dot_kernels(task, *dot);
  if (const auto* depthwise = std::get_if<fixed::Depthwise>(&primitive))
    return depthwise_kernels(task, *depthwise);
  std::vector<Kernel> kernels = map_kernels(task);
  if (auto sums = product_sums_kernel(task, std::get<fixed::Map>(primitive)))
    kernels.push_back(std::move(*sums));
  return kernels;
}

}  // namespace nnc64::kernels
