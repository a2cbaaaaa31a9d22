#pragma once

// The stream that runtime6502/boot/unpack.s reads. It is a series of tokens of 1 to 255 bytes each:
//
//   literals  NUMBER, then that many bytes
//   repeat    NUMBER: copies that many bytes from the distance of the last match
//   match     NUMBER h, a byte 2 * l + m, and the rest of a NUMBER n whose first bit was m:
//             copies n + 1 bytes from 128 * (h - 1) + l + 1 bytes back
//
// The first token is literals. A bit before each other one is 1 for a match. A 0 means a repeat after fewer
// than 255 literals, and otherwise literals. A NUMBER starts as 1, and each 1 bit is followed by a further
// binary digit of it; a 0 bit ends it. Bits come highest first, from a byte that stands where the first of
// them is needed.

#include "compiler/media/media.h"

namespace nnc64::media {

struct Stream {
  Bytes bytes;
  // Up to the end of the token where the most has been saved: how much has been read and written by then.
  size_t gainful_stream_bytes = 0;
  size_t gainful_plain_bytes = 0;
};

// Without packing, all tokens are literals.
Stream compress(ByteView plain, Packing packing);

}  // namespace nnc64::media
