// The baseline: each primitive as the plain loops of its definition.

#include <fmt/ranges.h>

#include <functional>
#include <numeric>

#include "compiler/kernels/c/c_map.h"
#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {
namespace {

using c::Function;
using fixed::Element;

// Rough figures for cc65.
constexpr int64_t mac_cycles = 700;
constexpr int64_t output_cycles = 1800;

template <typename Values>
std::vector<int64_t> widened(const Values& values) {
  return {values.begin(), values.end()};
}

int64_t product(const std::vector<int>& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{1}, std::multiplies<>());
}

// Each factor has at most 9 bits and the product 16. Sums wrap, so they are unsigned.
void accumulate(Function& c, std::string_view weight, std::string_view input, int zero_point) {
  c.line("sum += (uint32_t)(int32_t)({} * ({} - {}));", weight, input, c::literal(zero_point));
}

// Stores `sum` plus the bias of `channel0`, requantized if there is a requantization.
void finish_sum(Function& c, const std::vector<int32_t>& bias, const fixed::Requantization* requantization,
                const std::string& address) {
  c.line("{} = (int32_t)sum;", c.cell("math_a"));
  c.line("{} = {}[channel0];", c.cell("math_b"), c.table("int32_t", "bias", widened(bias)));
  c.call("add_bias");
  if (requantization == nullptr)
    return c.line("{} = {};", c::element(Element::int32, address), c.cell("math_a"));

  std::vector<int64_t> mantissas;
  std::vector<int64_t> shifts;
  for (const fixed::Multiplier& multiplier : requantization->multipliers) {
    mantissas.push_back(multiplier.mantissa);
    shifts.push_back(multiplier.shift);
  }
  c.line("{} = {}[channel0];", c.cell("math_b"), c.table("int32_t", "mantissas", mantissas));
  c.line("{} = {}[channel0];", c.cell("math_shift", "int8_t"), c.table("int8_t", "shifts", shifts));
  c.call("requantize_by_math_shift");
  c.line("{} = {};", c.cell("math_b"), c::literal(requantization->low - requantization->zero_point));
  c.line("{} = {};", c.cell("math_work"), c::literal(requantization->high - requantization->zero_point));
  c.call("clamp");
  c.line("{} = (int8_t)({} + {});", c::element(Element::int8, address), c.cell("math_a", "int16_t"),
         c::literal(requantization->zero_point));
}

int64_t write_dot(Function& c, const fixed::Dot& dot) {
  c.declare("uint32_t", "sum");
  c.declare("const int8_t", "*input");
  const std::vector<std::string> positions = c.open_loops("position", dot.positions);
  const bool pools = !dot.pool.empty();
  if (!dot.variable_weights) {
    c.declare("const int8_t", "*weight");
    c.line("weight = {};", c.table("int8_t", "weights", widened(dot.weights)));
  }
  c.open_loops("channel", {dot.channels});
  if (pools) {
    c.declare("int32_t", "pooled");
    c.line("pooled = {};", dot.pools_by_mean ? "0" : "INT32_MIN");
  }
  const std::vector<std::string> pool = c.open_loops("pool", dot.pool);
  if (dot.variable_weights) {
    c.declare("const uint8_t", "*weight");
    c.line("weight = {};", c::address(*dot.variable_weights, {}, "channel0"));
  } else if (pools) {
    c.line("if ({}) weight -= {}U;", fmt::join(pool, " || "), product(dot.window));
  }
  c.line("sum = 0;");

  // The innermost loop steps a pointer.
  std::vector<int> outer = dot.window.empty() ? std::vector{1} : dot.window;
  const int run = outer.back();
  outer.pop_back();
  std::vector<std::string> counters = positions;
  for (std::string& counter : c.open_loops("row", outer)) counters.push_back(std::move(counter));
  const size_t run_loop = counters.size();
  fixed::Access row = dot.input;
  if (pools && !dot.window.empty()) row.strides.erase(row.strides.begin() + std::ssize(counters));
  counters.insert(counters.end(), pool.begin(), pool.end());
  c.line("input = (const int8_t *)({});", c::address(row, counters));
  c.open_loops("tap", {run});
  accumulate(c, dot.variable_weights ? "((int16_t)*weight - 128)" : "*weight",
             dot.input_table.empty()
                 ? "*input"
                 : c.table("int8_t", "inputs", widened(dot.input_table)) + "[(uint8_t)*input]",
             dot.input_zero_point);
  c.line("weight += {};", dot.variable_weights ? dot.channels : 1);
  c.line("input += {};", c::literal(run_loop < dot.input.strides.size() ? dot.input.strides[run_loop] : 0));
  c.close(outer.size() + 1);
  if (pools && !dot.pools_by_mean) {
    c.line("if ((int32_t)sum > pooled) pooled = (int32_t)sum;");
    c.close(pool.size());
    c.line("sum = (uint32_t)pooled;");
  }

  const std::string output =
      c::address(dot.output, positions, dot.requantization ? "channel0" : "channel0 * 4U");
  finish_sum(c, dot.bias, dot.requantization ? &*dot.requantization : nullptr, output);
  if (dot.pools_by_mean) {
    c.line("pooled += {};", c::element(Element::int8, output));
    c.close(pool.size());
    // Unsigned, because cc65 2.19 rounds down where it divides a negative number by a power of two.
    const int64_t size = product(dot.pool);
    c.line("if (pooled < 0) --pooled;");
    c.line("{} = (int8_t)((uint16_t)(pooled + {}) / {}U - 128);", c::element(Element::int8, output),
           128 * size + size / 2, size);
  }
  c.close(positions.size() + 1);
  return product(dot.positions) * dot.channels *
         (product(dot.pool) * product(dot.window) * mac_cycles + output_cycles);
}

// Opens the loop over one direction of the filter, and in it a block for the taps that are not padding.
// Positions before the picture wrap round to large ones.
void open_slide(Function& c, std::string_view axis, const fixed::Slide& slide) {
  c.declare("uint16_t", axis);
  c.open_loops(fmt::format("filter_{}", axis), {slide.filter_size});
  c.line("{0} = output_{0}0 * {1}U + filter_{0}0 * {2}U - {3}U;", axis, slide.stride, slide.dilation,
         slide.padding_before);
  c.open(fmt::format("if ({} < {}U)", axis, slide.input_size));
}

int64_t write_depthwise(Function& c, const fixed::Depthwise& depthwise) {
  const fixed::Slide& rows = depthwise.rows;
  const fixed::Slide& columns = depthwise.columns;
  const int taps = rows.filter_size * columns.filter_size;
  const int input_channels = depthwise.channels / depthwise.depth_multiplier;
  fixed::Access input = depthwise.input;
  input.strides = {columns.input_size * input_channels, input_channels};
  fixed::Access output = depthwise.output;
  output.strides = {columns.output_size * depthwise.channels, depthwise.channels};

  c.declare("uint32_t", "sum");
  c.declare("uint16_t", "input_channel");
  c.declare("const int8_t", "*weights");
  c.open_loops("channel", {depthwise.channels});
  c.line("input_channel = channel0 / {}U;", depthwise.depth_multiplier);
  c.line("weights = {} + channel0 * {}U;", c.table("int8_t", "weights", widened(depthwise.weights)), taps);
  c.open_loops("output_row", {rows.output_size});
  c.open_loops("output_column", {columns.output_size});
  c.line("sum = 0;");
  open_slide(c, "row", rows);
  open_slide(c, "column", columns);
  accumulate(c, fmt::format("weights[filter_row0 * {}U + filter_column0]", columns.filter_size),
             c::element(Element::int8, c::address(input, {"row", "column"}, "input_channel")),
             depthwise.input_zero_point);
  c.close(4);
  finish_sum(c, depthwise.bias, &depthwise.requantization,
             c::address(output, {"output_row0", "output_column0"}, "channel0"));
  c.close(3);
  return int64_t{depthwise.channels} * rows.output_size * columns.output_size *
         (taps * 2 * mac_cycles + output_cycles);
}

int64_t write_copy(Function& c, const fixed::Copy& copy) {
  constexpr int byte_cycles = 150;
  const std::vector<std::string> run = c.open_loops("run", copy.loops);
  c.open_loops("byte", {copy.bytes});
  const auto byte_at = [&](const fixed::Access& access, const std::optional<fixed::Access>& displacement) {
    const std::string further =
        displacement ? " + " + c::element(Element::uint16, c::address(*displacement, run)) : "";
    return c::element(Element::uint8, c::address(access, run, "byte0" + further));
  };
  c.line("{} = {};", byte_at(copy.output, copy.output_displacement),
         byte_at(copy.input, copy.input_displacement));
  c.close(run.size() + 1);
  return int64_t{byte_cycles} * copy.bytes * (run.empty() ? 1 : copy.loops.front());
}

}  // namespace

Kernel c_kernel(const Task& task) {
  Function function(task.label);
  const fixed::Primitive& primitive = task.step.primitive;
  int64_t cycles = 0;
  if (const auto* dot = std::get_if<fixed::Dot>(&primitive)) {
    cycles = write_dot(function, *dot);
  } else if (const auto* depthwise = std::get_if<fixed::Depthwise>(&primitive)) {
    cycles = write_depthwise(function, *depthwise);
  } else if (const auto* copy = std::get_if<fixed::Copy>(&primitive)) {
    cycles = write_copy(function, *copy);
  } else {
    cycles = c::write_map(function, task.program, std::get<fixed::Map>(primitive));
  }
  return {.method = "plain C", .c = function.finish(cycles)};
}

}  // namespace nnc64::kernels
