#include "tests/kernels/layers.h"

#include <fmt/core.h>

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

std::set<std::string> check_random_cases(unsigned count, Case (*random_case)(Maker&)) {
  std::set<std::string> names;
  for (unsigned seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    Maker make(seed);
    Case tested = random_case(make);
    tested.options = {.zero_page_bytes = make.one_of({32, 38, 116}),
                      .reu_bytes = make.one_in(3) ? 1 << 20 : 0};
    const bool compact_runtime = make.one_in(4);
    for (const kernels::Kernel& kernel : tested.kernels()) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, kernel.method));
      Bench bench(tested.task(), kernel, compact_runtime);
      if (!bench.fits()) continue;
      names.emplace(kernel.method);
      EXPECT_LE(kernel.zero_page_bytes, tested.options.zero_page_bytes);
      for (const Data kind :
           {Data::uniform, Data::after_relu, Data::lowest, Data::highest, Data::zero_point, Data::extremes}) {
        const Bytes input = make.data(kind, tested.program.buffers.front().bytes, tested.input_zero_point);
        EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << "data " << static_cast<int>(kind);
      }
    }
  }
  return names;
}

}  // namespace nnc64::testing
