#pragma once

// The models that the quantizer reads. Errors leave out the file's name, and list all blockers as import
// does.

#include "compiler/import/import.h"
#include "compiler/quantize/ranges.h"
#include "compiler/support/files.h"

namespace nnc64::quantize {

enum class Kind : uint8_t {
  onnx,
  float32,
  float16,
  dynamic_range,
  partly_float,
  legacy_uint8,
  integers,  // nothing about it needs quantizing
};

// "a float16 model"
std::string_view name_of(Kind kind);

// Throws if the file is no model, or a damaged one.
Kind kind_of(const Path& path, ByteView file);

struct Original : real::Model {
  Kind kind = Kind::float32;
  Ranges ranges;  // as far as the file's own scales tell them
};

Original load_original(const Path& path, ByteView file);
Original load_original(const Path& path);

// What --state does to an integer model.
real::Model with_state(real::Model model, const std::vector<import::Feedback>& pairs);

}  // namespace nnc64::quantize
