#pragma once

// A parcel is what runtime6502/boot/unpack.s takes: a header, which that file describes, and a stream.

#include "compiler/media/media.h"

namespace nnc64::media {

inline constexpr size_t parcel_header_bytes = 68;

// For a parcel that lies clear of the part's own place.
Bytes parcel_apart(const Part& part, Packing packing);

// For a parcel that ends where the part does, and is overwritten by it. It is never longer than the part and
// the header together.
Bytes parcel_in_place(const Part& part, Packing packing);

}  // namespace nnc64::media
