// The one EXIF tag that changes a picture: cameras store the sensor's pixels, and say how to turn them.

#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr int upright = 1;

// 0 past the end.
size_t number_at(ByteView bytes, size_t at, size_t size, bool is_big_endian = true) {
  if (at + size > bytes.size()) return 0;
  size_t value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | bytes[at + (is_big_endian ? i : size - 1 - i)];
  return value;
}

int orientation_in_tiff(ByteView tiff) {
  constexpr size_t orientation_tag = 0x0112;
  constexpr size_t entry_bytes = 12;
  const bool is_big_endian = number_at(tiff, 0, 1) == 'M';
  const auto number = [&](size_t at, size_t size) { return number_at(tiff, at, size, is_big_endian); };
  const size_t directory = number(4, 4);
  for (size_t entry = 0; entry < number(directory, 2); ++entry) {
    const size_t at = directory + 2 + entry * entry_bytes;
    const size_t value = number(at + 8, 2);
    if (number(at, 2) == orientation_tag && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return upright;
}

}  // namespace

int exif_orientation(ByteView jpeg) {
  constexpr size_t start_of_image = 0xffd8;
  constexpr size_t start_of_scan = 0xffda;
  constexpr size_t application_1 = 0xffe1;
  constexpr size_t exif = 0x45786966;  // "Exif"
  constexpr size_t header_bytes = 10;
  if (number_at(jpeg, 0, 2) != start_of_image) return upright;
  for (size_t at = 2; at + header_bytes < jpeg.size(); at += 2 + number_at(jpeg, at + 2, 2)) {
    const size_t marker = number_at(jpeg, at, 2);
    if (marker == start_of_scan) break;
    if (marker == application_1 && number_at(jpeg, at + 4, 4) == exif)
      return orientation_in_tiff(jpeg.subspan(at + header_bytes));
  }
  return upright;
}

}  // namespace nnc64::samples
