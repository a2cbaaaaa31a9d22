#include "compiler/kernels/kernel.h"

#include <fmt/core.h>

#include "compiler/kernels/copy.h"
#include "compiler/kernels/dot/dot_kernels.h"
#include "compiler/kernels/map/map_kernels.h"

namespace nnc64::kernels {

std::optional<Kernel> Method::operator()(const Task& task) const {
  std::optional<Kernel> kernel = write(task);
  if (kernel) kernel->method = name;
  return kernel;
}

const std::vector<Method>& tuned_methods(const fixed::Step& step) {
  if (std::holds_alternative<fixed::Dot>(step.primitive)) return dot_methods();
  if (std::holds_alternative<fixed::Depthwise>(step.primitive)) return depthwise_methods();
  if (std::holds_alternative<fixed::Copy>(step.primitive)) return copy_methods();
  return map_methods();
}

std::vector<Kernel> tuned_kernels(const Task& task) {
  std::vector<Kernel> kernels;
  for (const Method& method : tuned_methods(task.step)) {
    if (std::optional<Kernel> kernel = method(task)) kernels.push_back(std::move(*kernel));
  }
  return kernels;
}

std::string buffer_label(int buffer) { return fmt::format("buffer{}", buffer); }

std::string address_of(const fixed::Access& access) {
  return fmt::format("{}{:+}", buffer_label(access.buffer), access.offset);
}

}  // namespace nnc64::kernels
