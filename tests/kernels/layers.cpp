#include "tests/kernels/layers.h"

#include <fmt/core.h>

#include "compiler/fixed/overlap.h"

namespace nnc64::testing {

using fixed::Element;

Case convolution(Shape shape, int input_zero_point, int output_bytes) {
  const int row_bytes =
      ((shape.columns - 1) * shape.stride + 1 + (shape.filter_columns - 1) * shape.dilation) * shape.depth;
  const int pixel_bytes = shape.channels * output_bytes;
  const fixed::Dot dot{.positions = {shape.rows, shape.columns},
                       .window = {shape.filter_rows, shape.filter_columns, shape.depth},
                       .channels = shape.channels,
                       .input = {input_buffer,
                                 Element::int8,
                                 0,
                                 {shape.stride * row_bytes, shape.stride * shape.depth, row_bytes,
                                  shape.depth * shape.dilation, 1}},
                       .input_zero_point = input_zero_point,
                       .output = {output_buffer,
                                  output_bytes == 1 ? Element::int8 : Element::int32,
                                  0,
                                  {shape.columns * pixel_bytes, pixel_bytes}}};
  return {{.buffers = {{"input", ((shape.rows - 1) * shape.stride + shape.filter_rows) * row_bytes},
                       {"output", shape.rows * shape.columns * pixel_bytes}},
           .steps = {{dot}}},
          input_zero_point};
}

Case depthwise_case(const fixed::Depthwise& layer) {
  const int input_bytes =
      layer.rows.input_size * layer.columns.input_size * layer.channels / layer.depth_multiplier;
  const int output_bytes = layer.rows.output_size * layer.columns.output_size * layer.channels;
  return {{.buffers = {{"input", input_bytes}, {"output", output_bytes}}, .steps = {{layer}}},
          layer.input_zero_point};
}

namespace {

Bytes data_for(const Case& tested, Maker& make, Data kind) {
  const fixed::Primitive& primitive = tested.program.steps.front().primitive;
  const auto* dot = std::get_if<fixed::Dot>(&primitive);
  fixed::InputBounds bounds = dot ? dot->input_bounds : std::get<fixed::Depthwise>(primitive).input_bounds;
  if (dot && !dot->input_table.empty()) bounds = {};
  if (kind != Data::extremes) bounds.high = std::min(bounds.high, tested.largest_input);
  Bytes bytes = make.data(kind, tested.program.buffers.front().bytes, tested.input_zero_point);
  for (uint8_t& byte : bytes) {
    const int value = static_cast<int8_t>(byte);
    if (value >= bounds.low && value <= bounds.high) continue;
    const bool is_random = kind == Data::uniform || kind == Data::after_relu;
    byte = is_random ? make.between(bounds.low, bounds.high) : std::clamp(value, bounds.low, bounds.high);
  }
  // Half of the picture is then blank.
  if (kind == Data::after_relu && make.one_in(2))
    std::fill_n(bytes.begin(), bytes.size() / 2, tested.input_zero_point);
  return bytes;
}

// The output lies as far over the input as the planner may put it.
std::optional<select::InPlace> closest_overlap(const Case& tested) {
  const fixed::Clash clash =
      fixed::overlap_of(tested.program, tested.program.steps.front(), input_buffer).forwards;
  for (int step = 0; step < 4000; ++step) {
    const int distance = step % 2 == 0 ? step / 2 : -step / 2;
    if (!clash.at(distance)) return select::InPlace{input_buffer, distance};
  }
  return std::nullopt;
}

}  // namespace

std::set<std::string> check_random_cases(unsigned count, Case (*random_case)(Maker&)) {
  std::set<std::string> names;
  for (unsigned seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    Maker make(seed);
    Case tested = random_case(make);
    tested.options = {.zero_page_bytes = make.one_of({32, 38, 110, 110}),
                      .reu_bytes = make.one_in(3) ? 1 << 20 : 0};
    const bool compact_runtime = make.one_in(4);
    const std::optional<select::InPlace> in_place = make.one_in(2) ? closest_overlap(tested) : std::nullopt;
    for (const kernels::Kernel& kernel : tested.kernels()) {
      SCOPED_TRACE(fmt::format("seed {}, {}{}", seed, kernel.method, in_place ? ", in place" : ""));
      Bench bench(tested.task(), kernel, compact_runtime, in_place);
      if (!bench.fits()) continue;
      names.emplace(kernel.method);
      EXPECT_TRUE(bench.worst_case().cycles) << bench.worst_case().obstacle;
      EXPECT_LE(kernel.zero_page_bytes, tested.options.zero_page_bytes);
      for (const Data kind :
           {Data::uniform, Data::after_relu, Data::lowest, Data::highest, Data::zero_point, Data::extremes}) {
        EXPECT_TRUE(bench.matches_interpreter({{input_buffer, data_for(tested, make, kind)}}))
            << "data " << static_cast<int>(kind);
      }
    }
  }
  return names;
}

}  // namespace nnc64::testing
