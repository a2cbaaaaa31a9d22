#pragma once

#include "compiler/support/files.h"
#include "compiler/text/vocabulary.h"

namespace nnc64::samples {

// Reads llama2.c's tokenizer file, or a list of pieces as docs/text.md describes it. It must have one for
// each of a model's `logits`. Errors leave out the file's name.
text::Vocabulary read_vocabulary(ByteView file, int logits);

}  // namespace nnc64::samples
