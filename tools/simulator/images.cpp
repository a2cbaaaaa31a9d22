#include "tools/simulator/images.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "compiler/support/error.h"

namespace nnc64::simulator {
namespace {

constexpr size_t sector_bytes = 256;

class Disk {
 public:
  explicit Disk(ByteView image) : image_(image), d81_(is_d81(image)) {
    if (!d81_ && image.size() != 683 * sector_bytes) {
      throw Error("this is not a .d64 (174848 bytes) or a .d81 (819200 bytes): it has {} bytes",
                  image.size());
    }
  }

  [[nodiscard]] std::vector<ByteView> directory() const { return d81_ ? chain(40, 3) : chain(18, 1); }

  // Each sector starts with the track and number of the next.
  [[nodiscard]] std::vector<ByteView> chain(int track, int number) const {
    std::vector<ByteView> sectors;
    while (track != 0) {
      if (sectors.size() * sector_bytes > image_.size())
        throw Error("the disk is damaged: a file never ends");
      sectors.push_back(sector(track, number));
      track = sectors.back()[0];
      number = sectors.back()[1];
    }
    return sectors;
  }

 private:
  [[nodiscard]] int sectors_on(int track) const {
    if (d81_) return 40;
    return track <= 17 ? 21 : track <= 24 ? 19 : track <= 30 ? 18 : 17;
  }

  [[nodiscard]] ByteView sector(int track, int number) const {
    size_t index = number;
    for (int earlier = 1; earlier < track; ++earlier) index += sectors_on(earlier);
    if (number >= sectors_on(track) || index * sector_bytes >= image_.size()) {
      throw Error("the disk is damaged: it has no sector {} on track {}", number, track);
    }
    return image_.subspan(index * sector_bytes, sector_bytes);
  }

  ByteView image_;
  bool d81_;
};

DiskFile read_entry(const Disk& disk, ByteView entry) {
  constexpr uint8_t padding = 0xa0;
  const ByteView name = entry.subspan(5, 16);
  DiskFile file{.name = {name.begin(), std::find(name.begin(), name.end(), padding)}};
  for (const ByteView sector : disk.chain(entry[3], entry[4])) {
    const int end = sector[0] == 0 ? std::max(sector[1] + 1, 2) : static_cast<int>(sector_bytes);
    file.contents.insert(file.contents.end(), sector.begin() + 2, sector.begin() + end);
  }
  return file;
}

size_t big_endian(ByteView file, size_t offset, size_t count) {
  if (offset + count > file.size()) throw Error("the cartridge file is cut short");
  size_t number = 0;
  for (const uint8_t byte : file.subspan(offset, count)) number = number << 8 | byte;
  return number;
}

bool starts_with(ByteView bytes, std::string_view text) {
  return bytes.size() >= text.size() && std::equal(text.begin(), text.end(), bytes.begin());
}

}  // namespace

bool is_d81(ByteView image) { return image.size() == 3200 * sector_bytes; }

std::vector<DiskFile> read_disk(ByteView image) {
  constexpr size_t entry_bytes = 32, most_files = 296;
  constexpr uint8_t closed = 0x80, type_bits = 0x07;
  const Disk disk(image);
  std::vector<DiskFile> files;
  for (const ByteView sector : disk.directory()) {
    for (size_t offset = 0; offset < sector_bytes && files.size() < most_files; offset += entry_bytes) {
      const ByteView entry = sector.subspan(offset, entry_bytes);
      if ((entry[2] & closed) && (entry[2] & type_bits)) files.push_back(read_entry(disk, entry));
    }
  }
  if (files.empty()) throw Error("the disk is empty");
  return files;
}

Bytes read_cartridge(ByteView file) {
  constexpr size_t easyflash = 32, half_bytes = 0x2000, banks = 64, packet_header_bytes = 16;
  if (!starts_with(file, "C64 CARTRIDGE")) throw Error("this is not a .crt cartridge file");
  if (const size_t type = big_endian(file, 0x16, 2); type != easyflash) {
    throw Error("the cartridge is of type {}, and only EasyFlash ({}) is supported", type, easyflash);
  }
  Bytes flash(banks * 2 * half_bytes, 0xff);
  for (size_t at = big_endian(file, 0x10, 4); at < file.size();) {
    const size_t bank = big_endian(file, at + 10, 2);
    const size_t start = (bank * 2 + (big_endian(file, at + 12, 2) == 0x8000 ? 0 : 1)) * half_bytes;
    const size_t size = big_endian(file, at + 14, 2);
    if (!starts_with(file.subspan(at), "CHIP") || start + size > flash.size()) {
      throw Error("the cartridge file is damaged at byte {}", at);
    }
    at += packet_header_bytes;
    if (at + size > file.size()) throw Error("the cartridge file is cut short");
    std::copy_n(file.data() + at, size, flash.data() + start);
    at += size;
  }
  return flash;
}

void check_reu_size(size_t bytes) {
  if (!std::has_single_bit(bytes) || bytes < (size_t{128} << 10) || bytes > (size_t{16} << 20)) {
    throw Error("an REU image has 128 KB, 256 KB, 512 KB and so on up to 16 MB, not {} bytes", bytes);
  }
}

}  // namespace nnc64::simulator
