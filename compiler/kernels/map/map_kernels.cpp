#include "compiler/kernels/map/map_kernels.h"

#include <utility>

#include "compiler/kernels/map/generator.h"

namespace nnc64::kernels {
namespace {

Kernel compiled(const Task& task, const map::Formula& arranged, map::Effort effort) {
  const map::Formula reshaped = map::reshape(task.program, arranged, effort);
  return map::generate(task, map::expand(task.program, reshaped, effort), effort);
}

template <map::Effort effort>
Kernel compiled_map(const Task& task) {
  return compiled(task, map::arrange_loops(std::get<fixed::Map>(task.step.primitive)), effort);
}

template <int index_bits>
std::optional<Kernel> map_by_reu_tables(const Task& task) {
  const std::optional<map::Formula> tabulated =
      map::tabulate(task.program, map::arrange_loops(std::get<fixed::Map>(task.step.primitive)), index_bits,
                    task.options.reu_bytes);
  if (!tabulated) return std::nullopt;
  return compiled(task, *tabulated, map::Effort::tables);
}

}  // namespace

const std::vector<Method>& map_methods() {
  static const std::vector<Method> methods{{"map", compiled_map<map::Effort::small>},
                                           {"map in line", compiled_map<map::Effort::quick>},
                                           {"map by tables", compiled_map<map::Effort::tables>},
                                           {"map by REU", map_by_reu_tables<16>},
                                           {"map by REU", map_by_reu_tables<21>}};
  return methods;
}

Kernel copy_as_map(const Task& task) {
  const auto& copy = std::get<fixed::Copy>(task.step.primitive);
  const auto by_bytes = [&](fixed::Access access) {
    access.element = fixed::Element::uint8;
    access.strides.resize(copy.loops.size());
    access.strides.push_back(1);
    return access;
  };
  fixed::Map map{.loops = copy.loops, .output = by_bytes(copy.output)};
  map.loops.push_back(copy.bytes);
  const auto add_load = [&](const fixed::Access& access, std::vector<int> operands) {
    map.nodes.push_back({fixed::Node::Op::load, std::move(operands), 0, access});
    return static_cast<int>(map.nodes.size()) - 1;
  };
  const auto add_displacement = [&](const std::optional<fixed::Access>& access) {
    return access ? std::vector{add_load(*access, {})} : std::vector<int>{};
  };
  const std::vector<int> output_displacement = add_displacement(copy.output_displacement);
  add_load(by_bytes(copy.input), add_displacement(copy.input_displacement));
  map::Formula arranged = map::arrange_loops(std::move(map));
  if (!output_displacement.empty()) arranged.displacement = output_displacement[0];
  return compiled(task, arranged, map::Effort::quick);
}

}  // namespace nnc64::kernels
