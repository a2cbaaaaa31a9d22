#include "compiler/lower/float_pairs.h"

#include <algorithm>
#include <set>

#include "compiler/graph/floats.h"
#include "compiler/lower/corrections.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

constexpr int line_fraction_bits = 20;
constexpr int64_t steepest_line = int64_t{256} << line_fraction_bits;
constexpr size_t most_line_corrections = 1024;

// `last` and the operators that make its floats, in the order in which they run.
std::vector<const Operator*> float_operators(const graph::Graph& graph, const Operator& last) {
  std::set<const Operator*> found{&last};
  for (auto next = found.end(); next != found.begin();) {
    for (const int input : (*--next)->inputs) {
      const Tensor& tensor = graph.tensors[input];
      if (tensor.type == Type::float32 && !tensor.is_constant()) found.insert(graph.producer(input));
    }
  }
  return {found.begin(), found.end()};
}

// Every result, as [across][along]. Both indices count up from their type's lowest value.
std::vector<Numbers> pair_results(const graph::Graph& graph, const Operator& last, int across, int along) {
  const std::vector<const Operator*> operators = float_operators(graph, last);
  Numbers values(graph.tensors.size());
  for (const Operator* op : operators) {
    for (const int input : op->inputs) {
      if (graph.tensors[input].is_constant()) values[input] = graph.tensors[input].integers()[0];
    }
  }
  std::vector<Numbers> rows(256);
  for (int pair = 0; pair < 256 * 256; ++pair) {
    values[across] = lowest(graph.tensors[across].type) + pair / 256;
    values[along] = lowest(graph.tensors[along].type) + pair % 256;
    for (const Operator* op : operators)
      values[op->outputs[0]] =
          float_result(graph, *op, values[op->inputs.front()], values[op->inputs.back()]);
    rows[pair / 256].push_back(values[last.outputs[0]]);
  }
  return rows;
}

// A line for each value of `across`, over `along` less its zero point.
class Lines {
 public:
  Lines(const graph::Graph& graph, const Operator& last, int across, int along)
      : across_(across),
        along_(along),
        first_x_(lowest(graph.tensors[along].type) - graph.tensors[along].zero_point()) {
    const std::vector<Numbers> rows = pair_results(graph, last, across, along);
    for (const Numbers& row : rows) {
      low_ = std::min(low_, std::ranges::min(row));
      high_ = std::max(high_, std::ranges::max(row));
    }
    for (const Numbers& row : rows) add_line(row);
  }

  [[nodiscard]] size_t correction_count() const { return corrections_.size(); }

  void store(Lowering& lowering, const Operator& last) const {
    const Shape& shape = lowering.graph.output(last).shape;
    const auto index_of = [&](int source) {
      const Tensor& tensor = lowering.graph.tensors[source];
      return load(broadcast(lowering.place(source), tensor.shape, shape)) - lowest(tensor.type);
    };
    const Value row = index_of(across_);
    const Value column = index_of(along_);
    const Value estimate = height(lowering.look_up("slopes", slopes_, row),
                                  lowering.look_up("intercepts", intercepts_, row), column);
    map_corrected(lowering, shape, lowering.output(last), estimate, (row << 8) + column, corrections_);
  }

 private:
  [[nodiscard]] Value height(const Value& slope, const Value& intercept, const Value& column) const {
    return clamp((slope * (column + first_x_) + intercept) >> line_fraction_bits, low_, high_);
  }

  // The least and the greatest intercept that suit the row. They cross if no line of this slope does.
  [[nodiscard]] std::pair<int64_t, int64_t> intercepts_for(const Numbers& row, int64_t slope) const {
    int64_t least = INT64_MIN / 4;
    int64_t greatest = INT64_MAX / 4;
    int64_t x = first_x_;
    for (const int64_t result : row) {
      const int64_t step = (result << line_fraction_bits) - slope * x++;
      if (result > low_) least = std::max(least, step);
      if (result < high_) greatest = std::min(greatest, step + (1 << line_fraction_bits) - 1);
    }
    return {least, greatest};
  }

  // The misfit is convex in the slope, so halving finds the gentlest of the best.
  void add_line(const Numbers& row) {
    const auto misfit = [&](int64_t slope) {
      const auto [least, greatest] = intercepts_for(row, slope);
      return std::pair(std::max<int64_t>(least - greatest, 0), std::abs(slope));
    };
    int64_t slope = -steepest_line;
    for (int64_t stride = steepest_line; stride > 0; stride /= 2) {
      if (misfit(slope + stride) < misfit(slope + stride - 1)) slope += stride;
    }
    const auto [least, greatest] = intercepts_for(row, slope);
    const int64_t intercept = std::max(least, std::min<int64_t>(greatest, 0));
    for (int column = 0; column < 256; ++column) {
      const int64_t error = row[column] - height(slope, intercept, column).constant();
      if (error != 0) corrections_[std::ssize(slopes_) * 256 + column] = error;
    }
    slopes_.push_back(slope);
    intercepts_.push_back(intercept);
  }

  int across_;
  int along_;
  int64_t first_x_;
  int64_t low_ = INT64_MAX;
  int64_t high_ = INT64_MIN;
  Numbers slopes_;
  Numbers intercepts_;
  Corrections corrections_;
};

}  // namespace

std::vector<int> float_sources(const graph::Graph& graph, const Operator& last) {
  std::set<int> sources;
  for (const Operator* op : float_operators(graph, last)) {
    if (!takes_floats(graph, *op)) sources.insert(op->inputs[0]);
  }
  return {sources.begin(), sources.end()};
}

void lower_float_pair(Lowering& lowering, const Operator& last) {
  const std::vector<int> sources = float_sources(lowering.graph, last);
  const Lines one(lowering.graph, last, sources.front(), sources.back());
  const Lines other(lowering.graph, last, sources.back(), sources.front());
  const Lines& best = one.correction_count() <= other.correction_count() ? one : other;
  if (best.correction_count() > most_line_corrections) {
    throw Error(
        "its floats follow from two tensors, and along neither in a straight line\n"
        "  help: quantize one of the two operands just before the float operator that joins them");
  }
  best.store(lowering, last);
}

}  // namespace nnc64::lower
