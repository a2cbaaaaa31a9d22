#pragma once

#include <fmt/core.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include <string>

#include "compiler/support/bytes.h"

namespace nnc64::onnx {

// A model from x, which is [1, 2] unless `axes` says otherwise, to y. `graph` is in protobuf's text format.
inline Bytes model_of(const std::string& graph,
                      const std::string& axes = "dim {dim_value: 1} dim {dim_value: 2}") {
  ::onnx::ModelProto model;
  EXPECT_TRUE(
      google::protobuf::TextFormat::ParseFromString("ir_version: 8 opset_import {version: 17} graph {input "
                                                    "{name: 'x' type {tensor_type {elem_type: 1 shape {" +
                                                        axes + "}}}} output {name: 'y'} " + graph + "}",
                                                    &model));
  const std::string file = model.SerializeAsString();
  return {file.begin(), file.end()};
}

inline std::string node(std::string_view type, std::string_view inputs, std::string_view output,
                        std::string_view more = "") {
  return fmt::format("node {{op_type: '{}' input: [{}] output: '{}' {}}} ", type, inputs, output, more);
}

}  // namespace nnc64::onnx
