#include "compiler/onnx/onnx.h"

#include "compiler/onnx/checks.h"
#include "compiler/onnx/convert.h"
#include "compiler/onnx/fuse.h"
#include "compiler/onnx/idioms.h"

namespace nnc64::onnx {

bool is_model(const Path& path, ByteView file) {
  constexpr size_t signature_at = 4;
  constexpr uint8_t version_field = 0x08;
  constexpr uint8_t newest_version = 0x20;
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  if (text.size() > signature_at && text.substr(signature_at).starts_with("TFL3")) return false;
  return lower_case_extension(path) == ".onnx" || (file.size() > 2 && file[0] == version_field &&
                                                   file[1] > 0 && file[1] < newest_version && file[2] != 0);
}

graph::Graph load(ByteView file, const Path& folder) {
  Source source = read_source(file, folder);
  drop_labels(source.body);
  recognize_idioms(source.body);
  drop_unused_nodes(source.body);
  graph::Graph graph = convert(source);
  fuse(graph);
  limit::operators.check(std::ssize(graph.operators));
  return graph;
}

}  // namespace nnc64::onnx
