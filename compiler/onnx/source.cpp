#include "compiler/onnx/source.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <set>

#include "compiler/onnx/checks.h"
#include "compiler/onnx/external_data.h"
#include "compiler/real/model.h"
#include "compiler/support/text.h"

namespace nnc64::onnx {
namespace {

using ::onnx::TensorProto;

template <typename... Args>
Error damaged(fmt::format_string<Args...> format, Args&&... args) {
  return Error("the file is damaged: {}\n  help: export or copy the model again",
               fmt::format(format, std::forward<Args>(args)...));
}

// Two bytes of a file can ask for hundreds in memory, so parsing has a budget.
thread_local int64_t arena_bytes = 0;

google::protobuf::ArenaOptions limited_arena() {
  arena_bytes = 0;
  google::protobuf::ArenaOptions options;
  options.block_alloc = [](size_t bytes) {
    limit::parsed_bytes.check(arena_bytes += static_cast<int64_t>(bytes));
    return ::operator new(bytes);
  };
  options.block_dealloc = [](void* block, size_t /*bytes*/) { ::operator delete(block); };
  return options;
}

struct Encoding {
  int bytes = 0;  // 0 for a type that isn't read
  bool is_signed = false;
};

Encoding encoding_of(int type) {
  switch (type) {
    case TensorProto::BOOL:
    case TensorProto::UINT8: return {1};
    case TensorProto::INT8: return {1, true};
    case TensorProto::FLOAT16:
    case TensorProto::BFLOAT16:
    case TensorProto::UINT16: return {2};
    case TensorProto::INT16: return {2, true};
    case TensorProto::FLOAT:
    case TensorProto::UINT32: return {4};
    case TensorProto::INT32: return {4, true};
    case TensorProto::DOUBLE:
    case TensorProto::UINT64: return {8};
    case TensorProto::INT64: return {8, true};
    default: return {};
  }
}

double decoded(int type, uint64_t bits) {
  if (type == TensorProto::DOUBLE) return std::bit_cast<double>(bits);
  if (type == TensorProto::FLOAT) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type == TensorProto::BFLOAT16) return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  if (type == TensorProto::FLOAT16) {
    return real::values_of({.type = graph::Type::float16,
                            .data = {static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8)}})[0];
  }
  const Encoding encoding = encoding_of(type);
  if (!encoding.is_signed) return static_cast<double>(bits);
  const int unused = 64 - 8 * encoding.bytes;
  return static_cast<double>(static_cast<int64_t>(bits << unused) >> unused);
}

std::vector<double> listed_numbers(const TensorProto& tensor) {
  std::vector<double> numbers(tensor.float_data().begin(), tensor.float_data().end());
  numbers.insert(numbers.end(), tensor.double_data().begin(), tensor.double_data().end());
  numbers.insert(numbers.end(), tensor.int64_data().begin(), tensor.int64_data().end());
  numbers.insert(numbers.end(), tensor.uint64_data().begin(), tensor.uint64_data().end());
  for (const int32_t bits : tensor.int32_data()) numbers.push_back(decoded(tensor.data_type(), bits));
  return numbers;
}

std::optional<Shape> shape_in(const ::onnx::ValueInfoProto& info) {
  const auto& tensor = info.type().tensor_type();
  if (!tensor.has_shape() || tensor.elem_type() == TensorProto::STRING) return {};
  Shape shape;
  for (const auto& size : tensor.shape().dim()) {
    shape.push_back(size.dim_value() > 0 ? clamped_to_int(static_cast<double>(size.dim_value())) : -1);
  }
  return shape;
}

// The names that a body takes from the graph around it.
std::set<std::string> captured_by(const Body& body) {
  std::set<std::string> names(body.outputs.begin(), body.outputs.end());
  for (const Node& node : body.nodes) names.insert(node.inputs.begin(), node.inputs.end());
  for (const Node& node : body.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  for (const auto& constant : body.constants) names.erase(constant.first);
  return names;
}

class Decoder {
 public:
  explicit Decoder(const Path& folder) : external_(folder) {}

  Body body_of(const ::onnx::GraphProto& graph) {
    Body body;
    if (graph.sparse_initializer_size() > 0) {
      throw blocker("the model has sparse weights", "make them dense before the export, as with to_dense()");
    }
    limit::ports.check(graph.output_size());
    for (const auto& output : graph.output()) body.outputs.push_back(output.name());
    for (const TensorProto& tensor : graph.initializer()) body.constants[tensor.name()] = array_of(tensor);
    for (int index = 0; index < graph.node_size(); ++index) {
      Node node = node_of(graph.node(index));
      node.index = index;
      if (node.type == "Constant" && node.outputs.size() == 1 && node.attributes.size() == 1 &&
          !node.has("sparse_value")) {
        body.constants[node.outputs[0]] = std::move(node.attributes.begin()->second.array);
      } else {
        body.nodes.push_back(std::move(node));
      }
    }
    return body;
  }

 private:
  Node node_of(const ::onnx::NodeProto& proto) {
    nodes_.add(1);
    const std::string& domain = proto.domain();
    const bool is_standard = domain.empty() || domain == "ai.onnx" || domain == "ai.onnx.ml";
    Node node{.type = is_standard ? proto.op_type() : domain + "." + proto.op_type(),
              .name = proto.name(),
              .inputs = {proto.input().begin(), proto.input().end()},
              .outputs = {proto.output().begin(), proto.output().end()}};
    for (const auto& attribute : proto.attribute()) {
      const Attribute& added = node.attributes[attribute.name()] = attribute_of(attribute);
      // Only an If is looked into, and its branches have no inputs of their own.
      if (node.type != "If" || added.bodies.empty()) continue;
      std::ranges::copy(captured_by(added.bodies[0]), std::back_inserter(node.inputs));
    }
    // A name takes the room of several elements.
    elements_.add(4 * std::ssize(node.inputs) + 4 * std::ssize(node.outputs));
    return node;
  }

  Attribute attribute_of(const ::onnx::AttributeProto& proto) {
    Attribute attribute{.texts = {proto.strings().begin(), proto.strings().end()}};
    Array& array = attribute.array;
    if (proto.has_s()) attribute.texts.push_back(proto.s());
    if (proto.has_g()) attribute.bodies.push_back(body_of(proto.g()));
    if (proto.has_t()) {
      array = array_of(proto.t());
    } else if (proto.has_f() || proto.has_i()) {
      array = {{}, {proto.has_f() ? double{proto.f()} : static_cast<double>(proto.i())}, !proto.has_f()};
    } else {
      array.shape = {proto.floats_size() + proto.ints_size()};
      elements_.add(checked_count(array.shape));
      array.numbers.assign(proto.floats().begin(), proto.floats().end());
      array.numbers.insert(array.numbers.end(), proto.ints().begin(), proto.ints().end());
      array.is_integer = proto.floats().empty();
    }
    return attribute;
  }

  Array array_of(const TensorProto& tensor) {
    const std::string name = printable(tensor.name());
    const int type = tensor.data_type();
    Array array{.is_integer = !is_real(static_cast<DataType>(type))};
    for (const int64_t size : tensor.dims()) {
      if (size < 0) throw damaged("tensor \"{}\" has a negative size", name);
      array.shape.push_back(clamped_to_int(static_cast<double>(size)));
    }
    const size_t count = checked_count(array.shape);
    elements_.add(static_cast<int64_t>(count));
    const size_t width = encoding_of(type).bytes;
    if (type == TensorProto::STRING) {
      array.numbers.resize(count);
    } else if (width == 0) {
      throw blocker(fmt::format("tensor \"{}\" has the element type {}, which is not read", name, type),
                    "export the model in float32, before any quantization");
    } else if (const ByteView bytes = stored_bytes(tensor); bytes.empty()) {
      array.numbers = listed_numbers(tensor);
    } else if (bytes.size() == count * width) {
      array.numbers.reserve(count);
      for (size_t at = 0; at < bytes.size(); at += width) {
        uint64_t bits = 0;
        for (size_t byte = width; byte-- > 0;) bits = bits << 8 | bytes[at + byte];
        array.numbers.push_back(decoded(type, bits));
      }
    }
    if (array.numbers.size() != count) {
      throw damaged("the data of tensor \"{}\" doesn't fit its shape, {}", name,
                    graph::to_string(array.shape));
    }
    return array;
  }

  ByteView stored_bytes(const TensorProto& tensor) {
    const std::string& raw = tensor.raw_data();
    if (tensor.data_location() != TensorProto::EXTERNAL) {
      return {reinterpret_cast<const uint8_t*>(raw.data()), raw.size()};
    }
    std::string location;
    std::map<std::string, std::optional<size_t>> numbers;
    for (const auto& entry : tensor.external_data()) {
      const std::string& text = entry.value();
      if (entry.key() == "location") location = text;
      if (entry.key() != "offset" && entry.key() != "length") continue;
      const auto [end, failure] =
          std::from_chars(text.data(), text.data() + text.size(), numbers[entry.key()].emplace());
      if (failure != std::errc() || end != text.data() + text.size()) {
        throw damaged("the {} of tensor \"{}\" is not a number", entry.key(), printable(tensor.name()));
      }
    }
    return external_.bytes(location, numbers["offset"].value_or(0), numbers["length"]);
  }

  ExternalData external_;
  Tally nodes_{limit::nodes};
  Tally elements_{limit::all_elements};
};

Error not_onnx(ByteView file) {
  const std::string_view start(reinterpret_cast<const char*>(file.data()), file.size());
  if (file.empty()) return Error("this is not an ONNX model: the file is empty");
  if (start.starts_with("version https://git-lfs")) {
    return blocker("this is not an ONNX model, but a Git LFS pointer", "run git lfs pull");
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x80")) {
    return blocker("this is not an ONNX model, but looks like a saved PyTorch or scikit-learn one",
                   "export it with torch.onnx.export or skl2onnx.to_onnx, as docs/exporting.md shows");
  }
  return damaged("it is cut short, or is not an ONNX model");
}

}  // namespace

bool is_real(DataType type) {
  using enum DataType;
  return type == float32 || type == float16 || type == float64 || type == bfloat16;
}

int clamped_to_int(double number) {
  constexpr double far = (1 << 30) - 1;
  return std::isnan(number) ? 0 : static_cast<int>(std::clamp(number, -far, far));
}

bool Node::has(std::string_view attribute) const { return attributes.contains(attribute); }

const Attribute& Node::attribute(std::string_view attribute) const {
  static const Attribute missing{.array = {.shape = {0}}};
  const auto found = attributes.find(attribute);
  return found == attributes.end() ? missing : found->second;
}

double Node::number(std::string_view attribute, double fallback) const {
  const std::vector<double>& numbers = this->attribute(attribute).array.numbers;
  return numbers.empty() ? fallback : numbers[0];
}

int Node::integer(std::string_view attribute, int fallback) const {
  return clamped_to_int(number(attribute, fallback));
}

std::vector<int> Node::integers(std::string_view attribute, std::vector<int> fallback) const {
  if (!has(attribute)) return fallback;
  std::vector<int> result;
  for (const double number : this->attribute(attribute).array.numbers)
    result.push_back(clamped_to_int(number));
  return result;
}

std::string Node::text(std::string_view attribute, std::string_view fallback) const {
  const std::vector<std::string>& texts = this->attribute(attribute).texts;
  return texts.empty() ? std::string(fallback) : texts[0];
}

Source read_source(ByteView file, const Path& folder) {
  const google::protobuf::LogSilencer silencer;
  google::protobuf::Arena arena(limited_arena());
  auto& model = *google::protobuf::Arena::CreateMessage<::onnx::ModelProto>(&arena);
  if (!model.ParseFromArray(file.data(), static_cast<int>(file.size())) || !model.has_graph() ||
      model.opset_import().empty()) {
    throw not_onnx(file);
  }
  const ::onnx::GraphProto& graph = model.graph();
  Source source{.body = Decoder(folder).body_of(graph)};
  for (const auto& opset : model.opset_import()) {
    if (!opset.domain().empty() && opset.domain() != "ai.onnx") continue;
    source.opset = clamped_to_int(static_cast<double>(opset.version()));
  }
  for (const auto& info : graph.input()) {
    // Old files list their weights among the inputs.
    if (source.body.constants.contains(info.name())) continue;
    Input& input = source.inputs.emplace_back(Input{info.name(), shape_in(info)});
    for (const auto& size : info.type().tensor_type().shape().dim())
      input.open_axes.push_back(size.dim_param());
    limit::ports.check(std::ssize(source.inputs));
  }
  for (const auto& info : graph.value_info()) {
    if (const std::optional<Shape> shape = shape_in(info)) source.declared_shapes[info.name()] = *shape;
  }
  return source;
}

}  // namespace nnc64::onnx
