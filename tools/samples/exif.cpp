// The one EXIF tag that changes a picture: cameras store the sensor's pixels, and say how to turn them.

#include <libexif/exif-data.h>

#include <memory>

#include "tools/samples/formats.h"

namespace nnc64::samples {

int exif_orientation(ByteView jpeg) {
  constexpr int upright = 1;
  // libexif's own search for the block gives up at a comment or a table that comes before it.
  const std::string_view text(reinterpret_cast<const char*>(jpeg.data()), jpeg.size());
  const size_t start = text.find(std::string_view("Exif\0\0", 6));
  if (!text.starts_with("\xff\xd8") || start == std::string_view::npos) return upright;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(&jpeg[start], jpeg.size() - start), exif_data_unref);
  const ExifEntry* entry =
      data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->size < 2) return upright;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : upright;
}

}  // namespace nnc64::samples
