// TFLM's own compression. Each constant is a string of indices and a second tensor, which has a header and
// then a table of values for each channel.

#include <algorithm>

#include "compiler/import/operator_check.h"
#include "compiler/import/rewrites.h"
#include "compiler/import/rules.h"

namespace nnc64::import {
namespace {

struct DecodeHeader {
  static constexpr size_t bytes = 16;

  explicit DecodeHeader(ByteView data)
      : is_table(data[0] == 0 && data[1] == 1 && data[4] == 1), index_bits(data[5] & 7), entries(data[6]) {}

  bool is_table;  // of the first version, rather than a Huffman code or pruning
  size_t index_bits;
  size_t entries;  // for each channel
};

// Indices are packed from the top bit down.
size_t packed_index(ByteView indices, size_t position, size_t bits) {
  size_t index = 0;
  for (size_t bit = position * bits; bit < (position + 1) * bits; ++bit)
    index = index << 1 | (indices[bit / 8] >> (7 - bit % 8) & 1);
  return index;
}

// Returns false for a scheme other than tables.
bool decode(ByteView indices, ByteView tables, int channel_axis, Tensor& output) {
  const auto cut_short = [&] {
    return damaged("a compressed tensor of {} bytes is cut short", output.bytes());
  };
  if (tables.size() < DecodeHeader::bytes) throw cut_short();
  const DecodeHeader header(tables);
  const size_t channels = std::max<size_t>(output.scales.size(), 1);
  const bool are_last = channel_axis == output.rank() - 1;
  if (!header.is_table || (channels > 1 && channel_axis != 0 && !are_last)) return false;
  const size_t count = output.elements();
  const size_t size = size_of(output.type);
  if (header.index_bits == 0 || count * header.index_bits > 8 * indices.size()) throw cut_short();
  for (size_t i = 0; i < count; ++i) {
    const size_t channel = are_last ? i % channels : i * channels / count;
    const size_t entry = channel * header.entries + packed_index(indices, i, header.index_bits);
    const size_t start = DecodeHeader::bytes + entry * size;
    if (start + size > tables.size()) throw cut_short();
    std::ranges::copy(tables.subspan(start, size), std::back_inserter(output.data));
  }
  return true;
}

}  // namespace

std::vector<Finding> decode_constants(Source& source) {
  graph::Graph& graph = source.graph;
  const auto is_decode = [](const graph::Operator& op) { return op.custom_name == "TFLM_DECODE"; };
  std::vector<Finding> blockers;
  for (const graph::Operator& op : graph.operators) {
    if (!is_decode(op)) continue;
    if (op.inputs.size() != 2 * op.outputs.size() || std::ranges::count(op.inputs, graph::absent) > 0)
      throw damaged("{} needs two inputs for each output", label(graph, op));
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      TensorFacts& facts = source.facts[op.outputs[i]];
      if (decode(graph.input(op, 2 * i).data, graph.input(op, 2 * i + 1).data, facts.channel_axis,
                 graph.tensors[op.outputs[i]])) {
        continue;
      }
      facts.unread = "compressed";
      blockers.push_back(
          breach_of(rule::dense_tensors, label(graph, op) + " does not use a table", op.index));
    }
  }
  std::erase_if(graph.operators, is_decode);
  return blockers;
}

}  // namespace nnc64::import
