#pragma once

// Packs a linked program into the things that a C64 starts from: disks, cartridges and REU images.

#include <string>
#include <vector>

#include "compiler/support/bytes.h"

namespace nnc64::media {

// Bytes that must be at `address` when the program starts, anywhere from its end up to $FFF9.
struct Part {
  int address = 0;
  Bytes bytes;
};

enum class Packing : uint8_t { none, packed };

// A .prg that unpacks into `program`, itself a .prg, and starts it. If that would be no shorter, `program`.
Bytes pack_program(const Bytes& program);

// How long a stock 1541 takes to find and load a file.
double seconds_to_load(size_t file_bytes);

struct DiskContents {
  std::string title;  // any text; what a C64 can show of it names the disk and the program
  Bytes program;      // a .prg that starts with a SYS line
  std::vector<Part> parts;
  Bytes reu;             // what to put in an REU from address 0, not padded
  size_t reu_bytes = 0;  // how much of the REU the program uses, if that is more than `reu`
  Packing packing = Packing::none;
};

enum class DiskType : uint8_t { d64, d81 };

// A disk that starts with LOAD"*",8 and RUN. With parts or REU contents, its first file is a loader.
// Needs the program cc1541. Throws if the contents do not fit.
Bytes make_disk(DiskType type, const DiskContents& contents);

// How many bytes of REU contents surely fit on a disk beside `ram_bytes` of program and parts. Packing may
// make room for more.
size_t reu_bytes_on_disk(DiskType type, size_t ram_bytes);

// The cartridge's first two banks of 16 KB hold its start-up code and the program.
inline constexpr size_t boot_banks = 2;

// An EasyFlash .crt that holds `data` from bank `boot_banks` on. At power-on it initialises the KERNAL,
// copies `program` (a .prg) to RAM, switches itself off and starts the program.
Bytes make_cartridge(const std::string& title, ByteView program, ByteView data);

// The size of the smallest REU ever made that holds `bytes`: 128 KB, 256 KB and so on up to 16 MB.
size_t reu_size_for(size_t bytes);

// `contents` padded to reu_size_for(the larger of its size and `used_bytes`).
Bytes make_reu_image(Bytes contents, size_t used_bytes = 0);

}  // namespace nnc64::media
