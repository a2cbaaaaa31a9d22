#include "compiler/kernels/dot/dot_kernels.h"

#include <algorithm>
#include <functional>

#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels {
namespace {

using dot::Group;
using Generator = std::function<std::optional<Kernel>(const Group&)>;

// Runs the method on each group of channels in turn.
std::optional<Kernel> in_groups(const Task& task, const dot::Channels& channels, const Generator& method) {
  if (channels.count() <= Group::most_channels) return method({0, channels, task.label, task.options});
  Kernel whole;
  dot::Code calls;
  calls(".segment \"CODE\" / {}:", task.label);
  for (int first = 0; first < channels.count(); first += Group::most_channels) {
    const int count = std::min(Group::most_channels, channels.count() - first);
    const Group group{first, channels.slice(first, count), fmt::format("{}_from{}", task.label, first),
                      task.options};
    const std::optional<Kernel> part = method(group);
    if (!part) return std::nullopt;
    calls("jsr {}", group.label);
    whole.name = part->name;
    whole.assembly += part->assembly;
    whole.cycles += part->cycles;
    whole.workspace_bytes = std::max(whole.workspace_bytes, part->workspace_bytes);
    whole.zero_page_bytes = std::max(whole.zero_page_bytes, part->zero_page_bytes);
  }
  calls("rts");
  whole.assembly.insert(0, calls.str());
  return whole;
}

std::vector<Kernel> all_that_apply(const Task& task, const dot::Channels& channels,
                                   const std::vector<Generator>& methods) {
  std::vector<Kernel> kernels;
  for (const Generator& method : methods) {
    if (std::optional<Kernel> kernel = in_groups(task, channels, method))
      kernels.push_back(std::move(*kernel));
  }
  return kernels;
}

}  // namespace

std::vector<Kernel> dot_kernels(const Task& task, const fixed::Dot& dot) {
  const auto bound = [&](auto method, auto... settings) {
    return [=, &dot](const Group& group) { return method({group, dot}, settings...); };
  };
  return all_that_apply(task, dot::channels_of(dot),
                        {bound(dot::input_buckets_kernel), bound(dot::small_input_buckets_kernel, 64),
                         bound(dot::small_input_buckets_kernel, 16), bound(dot::planar_kernel),
                         bound(dot::unrolled_kernel), bound(dot::inlined_kernel), bound(dot::lookup_kernel)});
}

std::vector<Kernel> depthwise_kernels(const Task& task, const fixed::Depthwise& depthwise) {
  return all_that_apply(
      task, dot::channels_of(depthwise),
      {[&](const Group& group) { return dot::depthwise_horner_kernel(group, depthwise); },
       [&](const Group& group) { return dot::depthwise_squares_kernel(group, depthwise); }});
}

}  // namespace nnc64::kernels
