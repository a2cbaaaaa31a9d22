#include "compiler/kernels/dot/dot_kernels.h"

#include <algorithm>
#include <functional>

#include "compiler/kernels/dot/depthwise.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels {
namespace {

using dot::Group;
using GroupMethod = std::function<std::optional<Kernel>(const Group&)>;

using dot::Requantizing;

constexpr Requantizing roomy = Requantizing::fast;
constexpr Requantizing lean = Requantizing::lean;
constexpr Requantizing tables = Requantizing::tables;
constexpr Requantizing likely_tables = Requantizing::likely_tables;
constexpr Requantizing fetched = Requantizing::fetched;

// With fewer outputs a channel, tables of its staircase are not worth their room.
constexpr int least_positions_for_tables = 16;
// Tables of the likely outputs are for where room is short, so they must save more.
constexpr int least_positions_for_likely_tables = 128;

// Runs the method on each group of channels in turn.
std::optional<Kernel> in_groups(const Task& task, const dot::Channels& channels, int positions,
                                Requantizing way, const GroupMethod& any_method) {
  if (way >= tables && positions < least_positions_for_tables) return std::nullopt;
  if (way == likely_tables && positions < least_positions_for_likely_tables) return std::nullopt;
  const auto method = [&](const Group& group) {
    return suits_requantizing(group) ? any_method(group) : std::nullopt;
  };
  if (channels.count() <= Group::most_channels)
    return method({0, channels, task.label, task.options, way == lean, way});
  Writer code;
  code("{}:", task.label);
  for (int first = 0; first < channels.count(); first += Group::most_channels) {
    const int count = std::min(Group::most_channels, channels.count() - first);
    const Group group{first,
                      channels.slice(first, count),
                      fmt::format("{}_from{}", task.label, first),
                      task.options,
                      way == lean,
                      way};
    std::optional<Kernel> part = method(group);
    if (!part) return std::nullopt;
    code("jsr {}", group.label);
    code.include(std::move(*part));
  }
  code("rts");
  return code.finish();
}

Method for_any_dot(std::string_view name, Requantizing way, auto write, auto... settings) {
  return {name, [=](const Task& task) {
            const auto& dot = std::get<fixed::Dot>(task.step.primitive);
            return in_groups(task, dot::channels_of(dot), dot::iterations(dot::position_loops(dot)), way,
                             [&](const Group& group) {
                               return write({group, dot}, settings...);
                             });
          }};
}

// For the kernels that take no table for their inputs.
Method for_dot(std::string_view name, Requantizing way, auto write, auto... settings) {
  return {name, [method = for_any_dot(name, way, write, settings...)](const Task& task) {
            return std::get<fixed::Dot>(task.step.primitive).input_table.empty() ? method.write(task)
                                                                                 : std::nullopt;
          }};
}

Method for_depthwise(std::string_view name, Requantizing way, dot::DepthwiseSum sum, dot::PlaneMoves moves) {
  return {name, [=](const Task& task) {
            const auto& layer = std::get<fixed::Depthwise>(task.step.primitive);
            return in_groups(task, dot::channels_of(layer),
                             layer.rows.output_size * layer.columns.output_size, way,
                             [&](const Group& group) { return depthwise_kernel(group, layer, sum, moves); });
          }};
}

}  // namespace

const std::vector<Method>& dot_methods() {
  static const std::vector<Method> methods{
      for_dot("input buckets", roomy, dot::input_buckets_kernel),
      for_dot("input buckets", tables, dot::input_buckets_kernel),
      for_dot("input buckets", likely_tables, dot::input_buckets_kernel),
      for_dot("input buckets", fetched, dot::input_buckets_kernel),
      for_dot("input buckets", lean, dot::input_buckets_kernel),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 7),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 5),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 4),
      for_dot("input buckets", lean, dot::small_input_buckets_kernel, 0),
      for_dot("packed buckets", lean, dot::packed_input_buckets_kernel),
      for_dot("input templates", roomy, dot::input_templates_kernel, dot::DigitSet::natural),
      for_dot("input templates", tables, dot::input_templates_kernel, dot::DigitSet::natural),
      for_dot("input templates", likely_tables, dot::input_templates_kernel, dot::DigitSet::natural),
      for_dot("input templates", fetched, dot::input_templates_kernel, dot::DigitSet::natural),
      for_dot("input templates", roomy, dot::input_templates_kernel, dot::DigitSet::balanced),
      for_dot("input templates", tables, dot::input_templates_kernel, dot::DigitSet::balanced),
      for_dot("input templates", fetched, dot::input_templates_kernel, dot::DigitSet::balanced),
      for_dot("product slots", roomy, dot::product_slots_kernel, dot::Zeros::multiplied),
      for_dot("product slots", likely_tables, dot::product_slots_kernel, dot::Zeros::multiplied),
      for_dot("product slots", lean, dot::product_slots_kernel, dot::Zeros::multiplied),
      for_dot("product slots", roomy, dot::product_slots_kernel, dot::Zeros::skipped),
      for_any_dot("tap lists", roomy, dot::tap_lists_kernel),
      for_any_dot("tap lists", lean, dot::tap_lists_kernel),
      for_any_dot("small inputs", roomy, dot::small_inputs_kernel),
      for_any_dot("small inputs", tables, dot::small_inputs_kernel),
      for_any_dot("small inputs", lean, dot::small_inputs_kernel),
      for_dot("weight buckets", roomy, dot::weight_buckets_kernel),
      for_dot("weight buckets", tables, dot::weight_buckets_kernel),
      for_dot("weight buckets", lean, dot::weight_buckets_kernel),
      for_any_dot("unrolled", roomy, dot::unrolled_kernel),
      for_any_dot("unrolled", tables, dot::unrolled_kernel),
      for_any_dot("unrolled", likely_tables, dot::unrolled_kernel),
      for_any_dot("unrolled", lean, dot::unrolled_kernel),
      for_any_dot("fully unrolled", roomy, dot::inlined_kernel),
      for_any_dot("fully unrolled", tables, dot::inlined_kernel),
      for_any_dot("fully unrolled", likely_tables, dot::inlined_kernel),
      for_dot("fetched weights", roomy, dot::fetched_weights_kernel),
      for_dot("product rows", roomy, dot::product_rows_kernel, dot::all_rows),
      for_dot("product rows", tables, dot::product_rows_kernel, dot::all_rows),
      for_dot("product rows", likely_tables, dot::product_rows_kernel, dot::all_rows),
      for_dot("product rows", fetched, dot::product_rows_kernel, dot::all_rows),
      for_dot("product rows", roomy, dot::product_rows_kernel, 64),
      for_dot("product rows", tables, dot::product_rows_kernel, 64),
      for_dot("product rows", likely_tables, dot::product_rows_kernel, 64),
      for_dot("product rows", fetched, dot::product_rows_kernel, 64),
      for_dot("product rows", fetched, dot::product_rows_kernel, 128),
      for_dot("product rows", tables, dot::product_rows_kernel, 32),
      for_dot("lookup", roomy, dot::lookup_kernel)};
  return methods;
}

const std::vector<Method>& depthwise_methods() {
  using enum dot::DepthwiseSum;
  using enum dot::PlaneMoves;
  static const std::vector<Method> methods{
      for_depthwise("depthwise Horner", lean, horner, looped),
      for_depthwise("depthwise Horner", roomy, horner, looped),
      for_depthwise("depthwise Horner", roomy, horner, straight),
      for_depthwise("depthwise Horner", tables, horner, straight_if_small),
      for_depthwise("depthwise Horner", likely_tables, horner, straight_if_small),
      for_depthwise("depthwise squares", lean, squares, looped),
      for_depthwise("depthwise squares", roomy, squares, looped),
      for_depthwise("depthwise squares", roomy, squares, straight),
      for_depthwise("depthwise squares", tables, squares, straight_if_small),
      for_depthwise("depthwise squares", likely_tables, squares, straight_if_small),
      for_depthwise("depthwise byte tables", roomy, byte_tables, straight_if_small),
      for_depthwise("depthwise byte tables", tables, byte_tables, straight_if_small),
      for_depthwise("depthwise tap tables", roomy, built_tap_tables, straight_if_small),
      for_depthwise("depthwise tap tables", tables, built_tap_tables, straight_if_small),
      for_depthwise("depthwise fetched taps", roomy, fetched_tap_tables, straight_if_small),
      for_depthwise("depthwise fetched taps", tables, fetched_tap_tables, straight_if_small),
      for_depthwise("depthwise fetched taps", likely_tables, fetched_tap_tables, straight_if_small),
      for_depthwise("depthwise fetched taps", fetched, fetched_tap_tables, straight_if_small)};
  return methods;
}

}  // namespace nnc64::kernels
