#pragma once

#include <optional>
#include <vector>

#include "compiler/support/bytes.h"

// Reads the file formats that programs come in. A damaged file is an Error.
namespace nnc64::simulator {

struct DiskFile {
  Bytes name;  // PETSCII
  Bytes contents;
};

bool is_d81(ByteView image);

// The files of a .d64 or .d81, in the directory's order.
std::vector<DiskFile> read_disk(ByteView image);

// The flash memory of an EasyFlash .crt: 16 KB a bank, low half first.
Bytes read_cartridge(ByteView file);

// Throws unless an REU of this size was ever made.
void check_reu_size(size_t bytes);

}  // namespace nnc64::simulator
