#pragma once

#include "tools/nnc64/commands.h"

namespace nnc64::command {

// `nnc64 quantize` of a llama2.c checkpoint, whose contents are `file`.
int quantize_checkpoint(const QuantizeArguments& arguments, ByteView file);

}  // namespace nnc64::command
