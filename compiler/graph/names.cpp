#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/graph/graph.h"
#include "compiler/support/text.h"

namespace nnc64::graph {
namespace {

// The file format's names in the order of their values, each followed by a space.
constexpr std::string_view type_names =
    "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 "
    "resource variant uint32 uint16 int4 bfloat16 ";
constexpr std::string_view opcode_names =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE "
    "EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D "
    "LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 "
    "RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM "
    "EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND "
    "TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN "
    "EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX "
    "MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV "
    "SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT "
    "REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU "
    "SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU "
    "REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE "
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL "
    "PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS "
    "HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE "
    "READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM "
    "MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
    "UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT ";

template <typename Enum>
std::string word(std::string_view words, Enum value, std::string_view kind) {
  const int index = static_cast<int>(value);
  for (int i = 0; i < index && !words.empty(); ++i) words.remove_prefix(words.find(' ') + 1);
  if (index < 0 || words.empty()) return fmt::format("{}_{}", kind, index);
  return std::string(words.substr(0, words.find(' ')));
}

}  // namespace

std::string name_of(Type type) { return word(type_names, type, "type"); }

std::string name_of(Opcode opcode) { return word(opcode_names, opcode, "BUILTIN"); }

std::string name_of(const Operator& op) {
  return op.custom_name.empty() ? name_of(op.opcode) : harmless(op.custom_name);
}

std::string name_of(Padding padding) { return word("SAME VALID ", padding, "PADDING"); }

std::string name_of(Activation activation) {
  return word("NONE RELU RELU_N1_TO_1 RELU6 TANH SIGN_BIT ", activation, "ACTIVATION");
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

// Converters join the names of fused layers with semicolons. Keras's read model/layer/operation, and the
// part that its user chose is the layer.
std::string layer_name(const Graph& graph, const Operator& op) {
  if (op.outputs.empty()) return "";
  const auto port = std::ranges::find(graph.outputs, op.outputs[0], &Port::tensor);
  std::string_view name = port == graph.outputs.end() ? graph.output(op).name : port->name;
  name = name.substr(0, name.find(';'));
  const size_t first = name.find('/');
  const size_t last = name.rfind('/');
  return harmless(first == last ? name : name.substr(first + 1, last - first - 1));
}

std::string label(const Graph& graph, const Operator& op) {
  const std::string layer = layer_name(graph, op);
  if (layer.empty()) return fmt::format("op {} ({})", op.index, name_of(op));
  return fmt::format("op {} ({} \"{}\")", op.index, name_of(op), layer);
}

}  // namespace nnc64::graph
