#include "compiler/kernels/map/map_kernels.h"

#include <array>

#include "compiler/kernels/map/generator.h"

namespace nnc64::kernels {

std::vector<Kernel> map_kernels(const Task& task) {
  using map::Effort;
  constexpr std::array<std::pair<Effort, const char*>, 3> methods = {
      {{Effort::small, "map"}, {Effort::quick, "map in line"}, {Effort::tables, "map by tables"}}};
  constexpr double worthwhile_share = 0.95;  // of the last kernel's cycles

  const map::Formula arranged = map::arrange_loops(std::get<fixed::Map>(task.step.primitive));
  std::vector<Kernel> kernels;
  for (const auto& [effort, name] : methods) {
    const map::Formula reshaped = map::reshape(task.program, arranged, effort);
    const map::Formula expanded = map::expand(task.program, reshaped, effort);
    Kernel kernel = map::generate(task, expanded, effort);
    kernel.name = name;
    if (kernels.empty() ||
        static_cast<double>(kernel.cycles) < worthwhile_share * static_cast<double>(kernels.back().cycles)) {
      kernels.push_back(std::move(kernel));
    }
  }
  return kernels;
}

}  // namespace nnc64::kernels
