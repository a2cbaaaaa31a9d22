#include "compiler/lower/lower.h"

#include <set>

#include "compiler/graph/edges.h"
#include "compiler/lower/elementwise.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rolled.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

void lower_operator(Lowering& lowering, const Operator& op) {
  switch (op.opcode) {
    case Opcode::conv_2d: return lower_conv(lowering, op);
    case Opcode::depthwise_conv_2d: return lower_depthwise_conv(lowering, op);
    case Opcode::transpose_conv: return lower_transpose_conv(lowering, op);
    case Opcode::fully_connected: return lower_fully_connected(lowering, op);
    case Opcode::batch_matmul: return lower_batch_matmul(lowering, op);
    case Opcode::unidirectional_sequence_lstm: return lower_lstm(lowering, op);
    case Opcode::svdf: return lower_svdf(lowering, op);
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return lower_pool(lowering, op);
    case Opcode::mean:
    case Opcode::sum:
    case Opcode::reduce_max: return lower_reduction(lowering, op);
    case Opcode::arg_max:
    case Opcode::arg_min: return lower_arg_extreme(lowering, op);
    case Opcode::softmax: return lower_softmax(lowering, op);
    case Opcode::log_softmax: return lower_log_softmax(lowering, op);
    case Opcode::l2_normalization: return lower_l2_normalization(lowering, op);
    case Opcode::reshape:
    case Opcode::squeeze:
    case Opcode::expand_dims: return lower_reshape(lowering, op);
    case Opcode::reverse_v2:
    case Opcode::slice:
    case Opcode::strided_slice: return lower_slice(lowering, op);
    case Opcode::concatenation:
    case Opcode::pack: return lower_join(lowering, op);
    case Opcode::split:
    case Opcode::split_v:
    case Opcode::unpack: return lower_split(lowering, op);
    case Opcode::pad:
    case Opcode::padv2: return lower_pad(lowering, op);
    case Opcode::transpose: return lower_transpose(lowering, op);
    case Opcode::tile: return lower_tile(lowering, op);
    case Opcode::depth_to_space:
    case Opcode::space_to_depth: return lower_block_shuffle(lowering, op);
    case Opcode::broadcast_to: return lower_broadcast(lowering, op);
    case Opcode::mirror_pad: return lower_mirror_pad(lowering, op);
    case Opcode::select:
    case Opcode::select_v2: return lower_select(lowering, op);
    case Opcode::embedding_lookup:
    case Opcode::gather: return lower_gather(lowering, op);
    case Opcode::dynamic_update_slice: return lower_update_slice(lowering, op);
    case Opcode::resize_nearest_neighbor: return lower_resize_nearest(lowering, op);
    case Opcode::resize_bilinear: return lower_resize_bilinear(lowering, op);
    default: throw Error("this operator has no lowering");
  }
}

}  // namespace

fixed::Program lower(const graph::Graph& graph, Goal goal) {
  Lowering lowering(graph, goal);
  Elementwise elementwise(lowering);
  const auto add_steps = [&](const Operator& op) {
    try {
      if (elementwise.takes(op)) {
        elementwise.lower(op);
      } else {
        lower_operator(lowering, op);
      }
    } catch (const Error& error) {
      throw Error("{}: {}", label(graph, op), error.what());
    }
  };
  std::set<const Operator*> done;
  const auto add_layer = [&](const Operator& op) {
    if (is_edge_conversion(graph, op) || lowering.is_absorbed(op) || !done.insert(&op).second) return;
    lowering.begin_layer(op);
    add_steps(op);
  };

  const std::vector<TimeSteps> loops = find_time_steps(lowering, elementwise);
  for (const TimeSteps& steps : loops) {
    for (const OperatorSeries& series : steps.body) {
      for (const Operator* op : series) lowering.absorb(*op);
    }
  }
  for (const TimeSteps& steps : loops) {
    for (const Operator* op : steps.needs) add_layer(*op);
    lower_rolled(lowering, elementwise, steps, add_steps);
  }
  for (const Operator& op : graph.operators) add_layer(op);
  return lowering.finish();
}

}  // namespace nnc64::lower
