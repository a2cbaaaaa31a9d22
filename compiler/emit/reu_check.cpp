#include "compiler/emit/reu_check.h"

#include "compiler/support/pages.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

// Reading megabytes of tables would take minutes, so from 1 MB on only some of their pages are read:
// about this many, and always fewer than twice as many.
constexpr int most_table_pages_read = 2048;

uint32_t reu_sum(const Bytes& image, int table_pages, int stride) {
  constexpr int rows = 32;
  unsigned running = 0;
  unsigned sum = 0;
  unsigned sum_of_sums = 0;
  for (int page = 0; page * page_bytes < std::ssize(image);) {
    for (int row = rows - 1; row >= 0; --row) {
      for (int at = row; at < page_bytes; at += rows) running ^= image[page * page_bytes + at];
      running = (running << 1 | running >> 7) & 0xff;
    }
    sum += running;
    sum_of_sums = (sum_of_sums + (sum & 0xff) + (sum >> 8)) & 0xff;
    sum &= 0xff;
    page += page < table_pages ? stride : 1;
  }
  return running | sum << 8 | sum_of_sums << 16;
}

}  // namespace

std::string reu_check_equates(const plan::Plan& plan, const Bytes& image) {
  const plan::Layout& layout = plan.layout;
  // An odd stride meets every part of the tables' rows.
  const int stride = layout.code_offset / page_bytes / most_table_pages_read | 1;
  const int table_pages = layout.code_offset / page_bytes / stride * stride;
  // The sum vouches for a unit as large as the image. Beyond that, the first byte of the upper half does.
  const int half = plan.reu_bytes / 2;
  const int probe = half >= layout.image_bytes && layout.image_bytes + layout.spilled_bytes > half ? half : 0;
  Text text;
  text("reu_check_page = ${:04x}", layout.workspace_address.value_or(0));
  text("reu_table_pages = {}\nreu_table_stride = {}", table_pages, stride);
  text("reu_image_pages = {}\nreu_image_sum = ${:06x}", image.size() / page_bytes % 0x10000,
       reu_sum(image, table_pages, stride));
  text("reu_probe = ${:06x}\nreu_probe_byte = {}", probe, image.empty() ? 0 : image.front() ^ 0xff);
  return text.str();
}

}  // namespace nnc64::emit
