#pragma once

// What tells other languages about a blob.

#include <string>
#include <string_view>

#include "compiler/link/library.h"

namespace nnc64::link {

// Equates, each after `keyword`, with comments that start with `comment`.
std::string assembler_include(const Blob& blob, std::string_view comment, std::string_view keyword,
                              bool takes_reals = true);

// Makes a blob look like the model's source, to oscar64 or another C compiler.
std::string c_include(const Blob& blob);

bool leaves_room_for_basic(const Blob& blob);
// A program that loads the blob, asks for its inputs and prints its outputs. In petcat's lower case.
std::string basic_listing(const Blob& blob);

}  // namespace nnc64::link
