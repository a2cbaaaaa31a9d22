#include "compiler/emit/fetches.h"

#include "compiler/support/pages.h"

namespace nnc64::emit {
namespace {

int bank_of(int image_offset) {
  return place::first_model_bank + image_offset / place::cartridge_window.bytes();
}

}  // namespace

void write_transfer(kernels::Writer& code, std::string_view command, std::string_view address,
                    int reu_address, int bytes) {
  code(".given dma_most_bytes = {} / jsr reu_transfer / .byte {} / .word {}, ${:04x} / .byte {} / .word {}",
       bytes, command, address, reu_address & 0xffff, reu_address >> 16, bytes);
}

void write_fetch(kernels::Writer& code, const place::Target& target, int address, int image_offset,
                 int bytes) {
  if (bytes == 0) return;
  if (target.has_reu())
    return write_transfer(code, "reu_fetch", fmt::format("${:04x}", address), image_offset, bytes);
  const int source = place::cartridge_window.start + image_offset % place::cartridge_window.bytes();
  code(".given easyflash_most_pages = {3} / jsr easyflash_copy / .byte {0}, ${1:02x}, ${2:02x}, {3}",
       bank_of(image_offset), source / page_bytes, address / page_bytes, page_up(bytes) / page_bytes);
}

void write_step_fetch(kernels::Writer& code, const plan::Plan& plan, const plan::PlannedStep& step) {
  if (!step.overlay) return;
  const plan::Overlay& overlay = plan.layout.overlays[*step.overlay];
  if (!overlay.stays) write_fetch(code, plan.target, overlay.address, overlay.image_offset, overlay.bytes);
  if (overlay.rodata_bytes > 0) code("lda #{} / sta easyflash_bank", bank_of(overlay.rodata_image_offset));
}

}  // namespace nnc64::emit
