#include "compiler/kernels/dot/dot_kernels.h"

#include <algorithm>
#include <functional>

#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels {
namespace {

using dot::Group;
using GroupMethod = std::function<std::optional<Kernel>(const Group&)>;

constexpr bool roomy = false;
constexpr bool lean = true;

// Runs the method on each group of channels in turn.
std::optional<Kernel> in_groups(const Task& task, const dot::Channels& channels, bool is_lean,
                                const GroupMethod& method) {
  if (channels.count() <= Group::most_channels)
    return method({0, channels, task.label, task.options, is_lean});
  Writer code;
  code("{}:", task.label);
  for (int first = 0; first < channels.count(); first += Group::most_channels) {
    const int count = std::min(Group::most_channels, channels.count() - first);
    const Group group{first, channels.slice(first, count), fmt::format("{}_from{}", task.label, first),
                      task.options, is_lean};
    std::optional<Kernel> part = method(group);
    if (!part) return std::nullopt;
    code("jsr {}", group.label);
    code.include(std::move(*part));
  }
  code("rts");
  return code.finish();
}

Method for_dot(std::string_view name, bool is_lean, auto write, auto... settings) {
  return {name, [=](const Task& task) {
            const auto& dot = std::get<fixed::Dot>(task.step.primitive);
            return in_groups(task, dot::channels_of(dot), is_lean, [&](const Group& group) {
              return write({group, dot}, settings...);
            });
          }};
}

Method for_depthwise(std::string_view name, bool is_lean, auto write) {
  return {name, [=](const Task& task) {
            const auto& layer = std::get<fixed::Depthwise>(task.step.primitive);
            return in_groups(task, dot::channels_of(layer), is_lean,
                             [&](const Group& group) { return write(group, layer); });
          }};
}

}  // namespace

const std::vector<Method>& dot_methods() {
  static const std::vector<Method> methods{
      for_dot("input buckets", roomy, dot::input_buckets_kernel),
      for_dot("input buckets", lean, dot::input_buckets_kernel),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 64),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 16),
      for_dot("weight buckets", roomy, dot::planar_kernel),
      for_dot("weight buckets", lean, dot::planar_kernel),
      for_dot("unrolled", roomy, dot::unrolled_kernel),
      for_dot("unrolled", lean, dot::unrolled_kernel),
      for_dot("fully unrolled", roomy, dot::inlined_kernel),
      for_dot("lookup", roomy, dot::lookup_kernel)};
  return methods;
}

const std::vector<Method>& depthwise_methods() {
  static const std::vector<Method> methods{
      for_depthwise("depthwise Horner", roomy, dot::depthwise_horner_kernel),
      for_depthwise("depthwise Horner", lean, dot::depthwise_horner_kernel),
      for_depthwise("depthwise squares", roomy, dot::depthwise_squares_kernel)};
  return methods;
}

}  // namespace nnc64::kernels
