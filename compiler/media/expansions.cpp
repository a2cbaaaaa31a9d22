#include <algorithm>
#include <bit>

#include "compiler/media/boot.h"
#include "compiler/media/media.h"
#include "compiler/support/error.h"
#include "compiler/support/prg.h"
#include "compiler/support/text.h"

namespace nnc64::media {
namespace {

constexpr size_t kb = 1024;
constexpr size_t page_bytes = 256, chip_bytes = 8 * kb, bank_bytes = 2 * chip_bytes,
                 flash_bytes = 64 * bank_bytes;
constexpr uint8_t erased = 0xff;

// At power-on the last page of bank 0 is seen at $FF00, with the reset vector in it.
Bytes boot_page(ByteView program, size_t program_pages) {
  const Bytes starter = assemble_boot_code(
      "cartridge_start.s", 0x0100,
      fmt::format("cartridge_entry = {}\ncartridge_pages = {}\n", entry_point(program), program_pages));
  Bytes page = assemble_boot_code("cartridge_reset.s", 0xff00,
                                  fmt::format("cartridge_starter_bytes = {}\n", starter.size()),
                                  byte_table("cartridge_starter", starter));
  const Bytes vectors{0x00, 0xff, 0x01, 0xff, 0x00, 0xff};  // NMI, reset, IRQ
  page.resize(page_bytes - vectors.size(), erased);
  page.insert(page.end(), vectors.begin(), vectors.end());
  return page;
}

// The program's pages from $0800 on, with the boot page among them.
Bytes boot_flash(ByteView program) {
  constexpr size_t room = boot_banks * bank_bytes - page_bytes;
  Bytes flash(program.begin() + 1, program.end());
  flash.front() = 0;  // BASIC wants a zero in front of its text
  if (flash.size() > room) {
    throw Error("the program takes {} bytes, and a cartridge can start one of at most {}", flash.size(),
                room);
  }
  const Bytes boot = boot_page(program, (flash.size() + page_bytes - 1) / page_bytes);
  flash.resize(room, erased);
  flash.insert(flash.begin() + (bank_bytes - page_bytes), boot.begin(), boot.end());
  return flash;
}

void put_text(Bytes& file, std::string text, size_t width) {
  text.resize(width);
  file.insert(file.end(), text.begin(), text.end());
}

void put_big_endian(Bytes& file, size_t number, int width) {
  while (width-- > 0) file.push_back(number >> (8 * width));
}

Bytes crt_header(const std::string& title) {
  constexpr size_t header_bytes = 64, version = 0x0100, easyflash = 32, starts_in_ultimax = 0x0100;
  Bytes file;
  put_text(file, "C64 CARTRIDGE   ", 16);
  put_big_endian(file, header_bytes, 4);
  put_big_endian(file, version, 2);
  put_big_endian(file, easyflash, 2);
  put_big_endian(file, starts_in_ultimax, 2);
  put_text(file, "", 6);
  put_text(file, c64_name(title), 32);
  return file;
}

void put_chip(Bytes& file, size_t index, ByteView contents) {
  constexpr size_t header_bytes = 16, flash_memory = 2;
  put_text(file, "CHIP", 4);
  put_big_endian(file, header_bytes + chip_bytes, 4);
  put_big_endian(file, flash_memory, 2);
  put_big_endian(file, index / 2, 2);
  put_big_endian(file, index % 2 == 0 ? 0x8000 : 0xa000, 2);
  put_big_endian(file, chip_bytes, 2);
  file.insert(file.end(), contents.begin(), contents.end());
}

}  // namespace

Bytes make_cartridge(const std::string& title, ByteView program, ByteView data) {
  entry_point(program);
  Bytes flash = boot_flash(program);
  flash.insert(flash.end(), data.begin(), data.end());
  if (flash.size() > flash_bytes) {
    throw Error("the cartridge would take {} bytes, and an EasyFlash holds {}\n  help: use --memory reu",
                flash.size(), flash_bytes);
  }
  const size_t chips = (flash.size() + chip_bytes - 1) / chip_bytes;
  flash.resize(chips * chip_bytes, erased);
  Bytes file = crt_header(title);
  for (size_t chip = 0; chip < chips; ++chip)
    put_chip(file, chip, ByteView(flash).subspan(chip * chip_bytes, chip_bytes));
  return file;
}

size_t reu_size_for(size_t bytes) {
  if (bytes > 16 * kb * kb) throw Error("no REU holds {} bytes: the largest has 16 MB", bytes);
  return std::max(std::bit_ceil(bytes), 128 * kb);
}

Bytes make_reu_image(Bytes contents, size_t used_bytes) {
  contents.resize(reu_size_for(std::max(contents.size(), used_bytes)));
  return contents;
}

}  // namespace nnc64::media
