#pragma once

// `quantize --max-loss`, and its table of what each layer costs before and after.

#include "compiler/quantize/comparison.h"
#include "compiler/quantize/original.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/json.h"

namespace nnc64::command {

// The keys that both kinds of quantizing report.
Json comparison_json(const quantize::Comparison& comparison);

int quantize_within_loss(const QuantizeArguments& arguments, ByteView file,
                         const quantize::Original& original, const samples::Labelled& labelled);

}  // namespace nnc64::command
