#include "compiler/kernels/products/product_sums.h"

#include <array>
#include <random>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"
#include "tests/kernels/bench.h"

namespace nnc64 {
namespace {

using fixed::Element;
using Role = fixed::Buffer::Role;

// Mostly uniform, with the ends of the range and of what two signed digits reach.
Bytes random_words(std::mt19937& random, int count, unsigned extreme_in) {
  constexpr std::array extremes{-32768, 32767, 32639, 32640, -1, 0, 127, 128, -128, -129};
  Bytes bytes(size_t{2} * count);
  for (size_t at = 0; at < bytes.size(); at += 2) {
    const bool is_extreme = random() % extreme_in == 0;
    write_element(&bytes[at], Element::int16,
                  is_extreme ? extremes[random() % extremes.size()] : static_cast<int64_t>(random()));
  }
  return bytes;
}

TEST(ProductSums, MatchTheInterpreter) {
  std::mt19937 random(7);
  for (const auto& [rows, terms] : {std::pair{2, 2}, {64, 8}, {32, 32}, {3, 127}, {256, 3}, {257, 2}}) {
    const int bytes = 2 * rows * terms;
    const std::vector<int> strides{2 * terms, 2};
    fixed::Program program;
    program.buffers = {{"values", bytes, Role::state, Bytes(bytes)},
                       {"weights", bytes, Role::constant, random_words(random, rows * terms, 8)},
                       {"sums", 4 * rows}};
    const fixed::Map map = fixed::make_map(
        {rows}, {2, Element::int32, 0, {4}},
        sum_over(fixed::load({0, Element::int16, 0, strides}) * fixed::load({1, Element::int16, 0, strides})),
        {terms});
    program.steps = {{map}};
    const kernels::Task task{program, program.steps[0], "step"};
    const std::optional<kernels::Kernel> kernel = product_sums_kernel(task);
    ASSERT_TRUE(kernel);
    testing::Bench bench(task, *kernel);
    for (const unsigned extreme_in : {1, 2, 100}) {
      EXPECT_TRUE(bench.matches_interpreter({{0, random_words(random, rows * terms, extreme_in)}}));
    }
  }
}

}  // namespace
}  // namespace nnc64
