#include <tflite_generated.h>

#include <algorithm>

#include "compiler/import/limits.h"
#include "compiler/import/reader.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

using graph::Opcode;
using graph::Type;

template <typename T>
int64_t length(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

template <typename T>
std::vector<T> to_vector(const flatbuffers::Vector<T>* vector, const Limit& limit) {
  limit.check(length(vector));
  return vector == nullptr ? std::vector<T>() : std::vector<T>(vector->begin(), vector->end());
}

template <typename T>
auto element(const flatbuffers::Vector<T>* vector, int64_t index, std::string_view what) {
  if (index < 0 || index >= length(vector))
    throw damaged("it refers to {} {}, but has {}", what, index, length(vector));
  return vector->Get(index);
}

// Any number of tensors can share one string, so copies are cut short.
std::string name_from(const flatbuffers::String* name) {
  constexpr size_t longest = 256;
  return name == nullptr ? "" : std::string(name->string_view().substr(0, longest));
}

// An operator without its options gets the defaults, which a table with no fields gives.
template <typename Table>
const Table& options_of(const tflite::Operator& op) {
  alignas(4) static constexpr uint8_t empty_table[] = {4, 0, 4, 0, 4, 0, 0, 0};
  const Table* table = op.options_as<Table>();
  return table != nullptr ? *table : *reinterpret_cast<const Table*>(empty_table + 4);
}

// Copies each field that `Table` has into the member of the same name.
template <typename Table>
graph::Options read_options(const tflite::Operator& op) {
  const auto& table = options_of<Table>(op);
  graph::Options options;
#define NNC64_READ(field)                    \
  if constexpr (requires { table.field(); }) \
  options.field = static_cast<decltype(options.field)>(table.field())
  NNC64_READ(activation);
  NNC64_READ(padding);
  NNC64_READ(filter_h);
  NNC64_READ(filter_w);
  NNC64_READ(stride_h);
  NNC64_READ(stride_w);
  NNC64_READ(dilation_h);
  NNC64_READ(dilation_w);
  NNC64_READ(depth_multiplier);
  NNC64_READ(axis);
  NNC64_READ(batch_dims);
  NNC64_READ(keep_dims);
  NNC64_READ(begin_mask);
  NNC64_READ(end_mask);
  NNC64_READ(ellipsis_mask);
  NNC64_READ(new_axis_mask);
  NNC64_READ(shrink_axis_mask);
  NNC64_READ(offset);
  NNC64_READ(beta);
  NNC64_READ(alpha);
  NNC64_READ(align_corners);
  NNC64_READ(half_pixel_centers);
  NNC64_READ(adjoint_x);
  NNC64_READ(adjoint_y);
  NNC64_READ(block_size);
  NNC64_READ(repeats_edge);
  NNC64_READ(rank);
  NNC64_READ(cell_clip);
  NNC64_READ(time_major);
#undef NNC64_READ
  return options;
}

graph::Options read_options(Opcode opcode, const tflite::Operator& op) {
  switch (opcode) {
    case Opcode::add: return read_options<tflite::Add>(op);
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return read_options<tflite::Pool>(op);
    case Opcode::batch_matmul: return read_options<tflite::BatchMatMul>(op);
    case Opcode::concatenation: return read_options<tflite::Concatenation>(op);
    case Opcode::conv_2d: return read_options<tflite::Conv>(op);
    case Opcode::depth_to_space: return read_options<tflite::DepthToSpace>(op);
    case Opcode::depthwise_conv_2d: return read_options<tflite::Depthwise>(op);
    case Opcode::div: return read_options<tflite::Div>(op);
    case Opcode::fully_connected: return read_options<tflite::FullyConnected>(op);
    case Opcode::gather: return read_options<tflite::Gather>(op);
    case Opcode::l2_normalization: return read_options<tflite::L2Norm>(op);
    case Opcode::leaky_relu: return read_options<tflite::LeakyRelu>(op);
    case Opcode::mean:
    case Opcode::reduce_max:
    case Opcode::reduce_prod:
    case Opcode::sum: return read_options<tflite::Reducer>(op);
    case Opcode::mirror_pad: return read_options<tflite::MirrorPad>(op);
    case Opcode::mul: return read_options<tflite::Mul>(op);
    case Opcode::pack: return read_options<tflite::Stack>(op);
    case Opcode::resize_bilinear: return read_options<tflite::ResizeBilinear>(op);
    case Opcode::resize_nearest_neighbor: return read_options<tflite::ResizeNearest>(op);
    case Opcode::softmax: return read_options<tflite::Softmax>(op);
    case Opcode::space_to_depth: return read_options<tflite::SpaceToDepth>(op);
    case Opcode::strided_slice: return read_options<tflite::StridedSlice>(op);
    case Opcode::sub: return read_options<tflite::Sub>(op);
    case Opcode::svdf: return read_options<tflite::Svdf>(op);
    case Opcode::transpose_conv: return read_options<tflite::TransposeConv>(op);
    case Opcode::unidirectional_sequence_lstm: return read_options<tflite::Lstm>(op);
    case Opcode::unpack: return read_options<tflite::Unpack>(op);
    default: return {};
  }
}

bool has_known_size(Type type) {
  return size_of(type) > 1 || type == Type::int8 || type == Type::uint8 || type == Type::boolean ||
         type == Type::int4;
}

// The low half of a byte comes first.
Bytes unpack_int4(ByteView packed, int64_t count) {
  Bytes values;
  for (int64_t i = 0; i < count; ++i) values.push_back(((packed[i / 2] >> (i % 2 * 4) & 15) ^ 8) - 8);
  return values;
}

class Reader {
 public:
  Reader(ByteView file, int subgraph)
      : file_(file),
        model_(*tflite::GetModel(file.data())),
        subgraph_(*element(model_.subgraphs(), subgraph, "subgraph")) {
    for (int64_t i = 0; i < length(model_.metadata()); ++i) {
      is_compressed_ |= name_from(model_.metadata()->Get(i)->name()) == "COMPRESSION_METADATA";
    }
  }

  Source read() && {
    if (model_.version() != 3) throw damaged("its format version is {}, not 3", model_.version());
    limit::tensors.check(length(subgraph_.tensors()));
    limit::operators.check(length(subgraph_.operators()));
    for (int i = 0; i < length(subgraph_.tensors()); ++i) add_tensor(*subgraph_.tensors()->Get(i));
    for (int i = 0; i < length(subgraph_.operators()); ++i) add_operator(*subgraph_.operators()->Get(i));
    const tflite::Signature* signature = main_signature();
    source_.graph.inputs =
        read_ports(subgraph_.inputs(), signature != nullptr ? signature->inputs() : nullptr);
    source_.graph.outputs =
        read_ports(subgraph_.outputs(), signature != nullptr ? signature->outputs() : nullptr);
    return std::move(source_);
  }

 private:
  using Names = flatbuffers::Vector<flatbuffers::Offset<tflite::NamedTensor>>;

  // Counts bytes before they are copied, since tensors can share them in the file.
  void spend(int64_t bytes) { limit::total_bytes.check(total_bytes_ += bytes); }

  // For names that must stay apart however long they are.
  std::string whole_name(const flatbuffers::String* name) {
    spend(name == nullptr ? 0 : name->size());
    return flatbuffers::GetString(name);
  }

  [[nodiscard]] ByteView buffer(uint32_t index) const {
    if (index == 0 && length(model_.buffers()) == 0) return {};
    const tflite::Buffer& buffer = *element(model_.buffers(), index, "buffer");
    if (length(buffer.data()) > 0) return {buffer.data()->data(), buffer.data()->size()};
    if (buffer.offset() <= 1) return {};
    if (buffer.offset() > file_.size() || buffer.size() > file_.size() - buffer.offset()) {
      throw damaged("buffer {} lies past the end of the file", index);
    }
    return file_.subspan(buffer.offset(), buffer.size());
  }

  static void read_shape(const tflite::Tensor& from, graph::Tensor& tensor, TensorFacts& facts) {
    tensor.shape = to_vector(from.shape(), limit::axes);
    for (const graph::Shape& shape : {tensor.shape, to_vector(from.shape_signature(), limit::axes)}) {
      if (std::ranges::any_of(shape, [](int size) { return size < -1; })) {
        throw damaged("tensor \"{}\" has the shape {}", harmless(tensor.name), graph::to_string(shape));
      }
      if (std::ranges::count(shape, -1) > 0) facts.signature = shape;
    }
    std::ranges::replace(tensor.shape, -1, 1);
  }

  void read_quantization(const tflite::Quantization& from, graph::Tensor& tensor, TensorFacts& facts) {
    if (from.details_type() != 0) facts.unread = "quantized in blocks or by a custom scheme";
    facts.channel_axis = from.channel_axis();
    const int64_t count = length(from.scales());
    const int64_t zero_points = length(from.zero_points());
    if (count == 0 || tensor.type == Type::float32 || tensor.type == Type::boolean) return;
    if (zero_points > 1 && zero_points != count) {
      throw damaged("tensor \"{}\" has {} scales but {} zero points", harmless(tensor.name), count,
                    zero_points);
    }
    spend(8 * count);
    tensor.scales.assign(from.scales()->begin(), from.scales()->end());
    tensor.zero_points.resize(count);
    for (int64_t i = 0; i < count && zero_points > 0; ++i) {
      // Read by bytes, because the verifier doesn't hold 8-byte elements to their alignment.
      const int64_t value =
          load_integer(Type::int64, ByteView(from.zero_points()->Data(), 8 * zero_points), i % zero_points);
      if (value < INT32_MIN || value > INT32_MAX)
        throw damaged("tensor \"{}\" has the zero point {}", harmless(tensor.name), value);
      tensor.zero_points[i] = static_cast<int>(value);
    }
  }

  void add_tensor(const tflite::Tensor& from) {
    graph::Tensor& tensor = source_.graph.tensors.emplace_back();
    TensorFacts& facts = source_.facts.emplace_back();
    tensor.name = name_from(from.name());
    tensor.type = static_cast<Type>(from.type());
    tensor.is_state = from.is_variable();
    read_shape(from, tensor, facts);
    const int64_t bytes = checked_bytes(tensor);
    spend(bytes);
    if (from.quantization() != nullptr) read_quantization(*from.quantization(), tensor, facts);
    if (from.sparsity() != nullptr) facts.unread = "sparse";
    if (from.external_buffer() != 0) facts.unread = "kept in another file";

    const ByteView data = buffer(from.buffer());
    if (data.empty() || tensor.is_state || !facts.unread.empty()) return;
    if (tensor.type == Type::int4 && std::ssize(data) == (bytes + 1) / 2) {
      tensor.type = Type::int8;
      tensor.data = unpack_int4(data, bytes);
    } else if (std::ssize(data) == bytes) {
      tensor.data.assign(data.begin(), data.end());
    } else if (is_compressed_ || !has_known_size(tensor.type)) {
      facts.unread = is_compressed_ ? "compressed" : "packed";
    } else {
      throw damaged("tensor \"{}\" is {} {} and needs {} bytes, but has {}", harmless(tensor.name),
                    name_of(tensor.type), graph::to_string(tensor.shape), bytes, data.size());
    }
  }

  [[nodiscard]] std::vector<int> read_indices(const flatbuffers::Vector<int>* from, const Limit& limit,
                                              bool may_be_absent = false) const {
    std::vector<int> indices = to_vector(from, limit);
    for (const int index : indices) {
      if (index != graph::absent || !may_be_absent) element(subgraph_.tensors(), index, "tensor");
    }
    return indices;
  }

  // Operators can share tensors, so the size of the file doesn't bound the work of checking them.
  void count_inputs(const graph::Operator& op) {
    limit::all_operands.check(all_operands_ += std::ssize(op.inputs));
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.has_input(i))
        limit::all_scales.check(all_scales_ += std::ssize(source_.graph.input(op, i).scales));
    }
  }

  void add_operator(const tflite::Operator& from) {
    const tflite::OperatorCode& code = *element(model_.operator_codes(), from.code_index(), "operator code");
    graph::Operator op{.opcode = static_cast<Opcode>(std::max<int>(code.old_code(), code.code())),
                       .index = static_cast<int>(source_.graph.operators.size()),
                       .inputs = read_indices(from.inputs(), limit::operands, true),
                       .outputs = read_indices(from.outputs(), limit::operands)};
    count_inputs(op);
    op.options = read_options(op.opcode, from);
    if (op.opcode == Opcode::custom) op.custom_name = name_from(code.custom_name());
    if (op.opcode == Opcode::call_once) source_.setup = options_of<tflite::CallOnce>(from).subgraph();
    if (op.opcode == Opcode::var_handle && !op.outputs.empty()) {
      const auto& handle = options_of<tflite::VarHandle>(from);
      source_.facts[op.outputs[0]].variable = {whole_name(handle.container()), whole_name(handle.name())};
    }

    const auto& dense = options_of<tflite::FullyConnected>(from);
    if (dense.weights_format() != 0 && op.has_input(1)) source_.facts[op.inputs[1]].unread = "shuffled";
    const auto bias_type = static_cast<Type>(dense.bias_type() | options_of<tflite::Conv>(from).bias_type());
    if (bias_type == Type::int32) add_missing_bias(op);
    source_.graph.operators.push_back(std::move(op));
  }

  // A 16x8 layer sums in the type of its bias. One with no bias can still ask for int32; zeros say the same.
  void add_missing_bias(graph::Operator& op) {
    graph::Graph& graph = source_.graph;
    if (!op.has_input(0) || !op.has_input(1) || op.has_input(2) || op.inputs.size() > 3) return;
    if (graph.input(op).type != Type::int16 || graph.input(op, 1).shape.empty()) return;
    graph::Tensor zeros{.type = Type::int32, .shape = {graph.input(op, 1).shape[0]}};
    spend(checked_bytes(zeros));
    zeros.data.resize(zeros.bytes());
    op.inputs = {op.inputs[0], op.inputs[1], static_cast<int>(graph.tensors.size())};
    graph.tensors.push_back(std::move(zeros));
    source_.facts.emplace_back();
  }

  [[nodiscard]] const tflite::Signature* main_signature() const {
    for (int64_t i = 0; i < length(model_.signatures()); ++i) {
      if (model_.signatures()->Get(i)->subgraph() == 0) return model_.signatures()->Get(i);
    }
    return nullptr;
  }

  [[nodiscard]] std::vector<graph::Port> read_ports(const flatbuffers::Vector<int>* tensors,
                                                    const Names* names) const {
    limit::ports.check(length(names));
    std::vector<graph::Port> ports;
    for (const int tensor : read_indices(tensors, limit::ports)) {
      graph::Port& port = ports.emplace_back(graph::Port{tensor, source_.graph.tensors[tensor].name});
      for (int64_t i = 0; i < length(names); ++i) {
        if (std::cmp_equal(names->Get(i)->tensor(), tensor)) port.name = name_from(names->Get(i)->name());
      }
    }
    return ports;
  }

  ByteView file_;
  const tflite::Model& model_;
  const tflite::Subgraph& subgraph_;
  bool is_compressed_ = false;
  int64_t total_bytes_ = 0;
  int64_t all_operands_ = 0;
  int64_t all_scales_ = 0;
  Source source_;
};

}  // namespace

void Limit::check(int64_t count) const {
  if (count > most) throw Error("the model is too large to read: it has more than {} {}", most, what);
}

int64_t checked_bytes(const graph::Tensor& tensor) {
  // A size of 0 doesn't excuse the others.
  int64_t bound = size_of(tensor.type);
  for (const int size : tensor.shape) limit::tensor_bytes.check(bound *= std::max(size, 1));
  return tensor.bytes();
}

bool is_flatbuffer(ByteView file) {
  return file.size() >= 8 && tflite::ModelBufferHasIdentifier(file.data());
}

Source read_flatbuffer(ByteView file, int subgraph) {
  flatbuffers::Verifier verifier(file.data(), file.size());
  if (!tflite::VerifyModelBuffer(verifier))
    throw damaged("its tables are cut short or point outside the file");
  return Reader(file, subgraph).read();
}

}  // namespace nnc64::import
