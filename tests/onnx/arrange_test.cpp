// Random moves and scalings of an input must become operators that do what they do to a constant.

#include <gmock/gmock.h>

#include <random>

#include "compiler/onnx/arithmetic.h"
#include "compiler/onnx/fuse.h"
#include "compiler/real/interpreter.h"

namespace nnc64::onnx {
namespace {

Value changed(Builder& builder, const Value& x, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const int axis = below(x.rank());
  const int size = x.shape[axis];
  Axes order = all_axes(x.rank());
  std::ranges::shuffle(order, random);
  Value ramp = zeros(Shape(x.rank() - axis, 1));
  ramp = taken(ramp, 0, std::vector<int>(size));
  for (Element& element : ramp.elements) element.offset = below(5) - 1.5;
  switch (below(12)) {
    case 0: return transposed(x, order);
    case 1: return reshaped(x, transposed(x, order).shape);
    case 2: return sliced(x, axis, size / 3, size - size / 3 - below(2) * (size / 3));
    case 3: return taken(x, axis, {below(size), below(size), below(size)});
    case 4: return joined({x, clamped(builder, x, -1, 2), sliced(zeros(x.shape), axis, 0, below(2))}, axis);
    case 5: return times(x, ramp);
    case 6: return plus(x, ramp);
    case 7: return clamped(builder, x, 0, INFINITY);
    case 8:
      return subtract(builder, x,
                      reduced(builder, below(2) == 0 ? Opcode::mean : Opcode::reduce_max, x, {axis}));
    case 9: return multiply(builder, x, sliced(x, axis, below(size), 1));
    case 10: return add(builder, x, reshaped(transposed(x, order), x.shape));
    default:
      Value weights = zeros({3, x.shape.back()});
      for (Element& element : weights.elements) element.offset = below(5) / 4.0 - 0.5;
      return builder.settled(dense(builder, x, weights, scalar(0.25)));
  }
}

TEST(Arranging, RandomMovesGiveWhatTheyGiveOnConstants) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    std::mt19937 random(seed);
    Shape shape(1 + random() % 5);
    for (int& size : shape) size = 1 + static_cast<int>(random() % 4);
    real::Values input(graph::element_count(shape));
    for (float& value : input) value = static_cast<float>(random() % 33) / 16 - 1;

    Builder builder;
    Value live = builder.add_input("x", shape, graph::Type::float32);
    Value known = constant(shape, {input.begin(), input.end()});
    for (int step = 0; step < 6; ++step) {
      const unsigned change = random();
      live = changed(builder, live, change);
      known = changed(builder, known, change);
    }
    if (live.is_constant()) continue;
    builder.add_output("y", live);
    graph::Graph graph = std::move(builder).finish();
    fuse(graph);
    ASSERT_EQ(graph.tensors[graph.outputs[0].tensor].shape, known.shape) << seed;
    const real::Values found = real::Runner(graph).run({input})[0];
    const std::vector<double> wanted = known.numbers();
    for (size_t at = 0; at < found.size(); ++at) {
      ASSERT_NEAR(found[at], wanted[at], 1e-3 * (1 + std::abs(wanted[at]))) << seed;
    }
  }
}

}  // namespace
}  // namespace nnc64::onnx
