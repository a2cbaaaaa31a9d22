// The linked assembly that switches banks and fetches steps.

#include "compiler/emit/parts.h"
#include "compiler/support/pages.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

using plan::Memory;

// What reu_check computes.
uint32_t reu_sum(const Bytes& image) {
  constexpr int rows = 32;
  unsigned running = 0;
  unsigned sum = 0;
  unsigned sum_of_sums = 0;
  for (size_t page = 0; page < image.size(); page += page_bytes) {
    for (int row = rows - 1; row >= 0; --row) {
      for (int at = row; at < page_bytes; at += rows) running ^= image[page + at];
      running = (running << 1 | running >> 7) & 0xff;
    }
    sum += running;
    sum_of_sums = (sum_of_sums + (sum & 0xff) + (sum >> 8)) & 0xff;
    sum &= 0xff;
  }
  return running | sum << 8 | sum_of_sums << 16;
}

class Gateways {
 public:
  Gateways(const plan::Plan& plan, const Settings& settings)
      : plan_(plan), layout_(plan.layout), settings_(settings) {}

  void brackets() {
    const bool banks = plan_.memory != Memory::ram;
    const bool cartridge = plan_.memory == Memory::easyflash;
    if (banks) text_("running_port = ${:02x}", layout_.cartridge_stays_visible ? 0x37 : 0x34);
    subroutine("enter");
    if (settings_.save_zero_page) copy_zero_page("zero_page", "saved_zero_page");
    if (cartridge) text_("        lda #easyflash_16k\n        sta easyflash_control");
    text_("        {}", banks ? "jmp enter_banks" : "rts");
    subroutine("leave");
    if (banks) text_("        jsr leave_banks");
    if (cartridge) text_("        lda #easyflash_off\n        sta easyflash_control");
    if (settings_.save_zero_page) copy_zero_page("saved_zero_page", "zero_page");
    text_("        rts");
    if (settings_.save_zero_page) text_(".segment \"BSS\"\nsaved_zero_page: .res {}", plan_.zero_page_bytes);
  }

  void start(const Bytes& image) {
    subroutine("start");
    if (plan_.memory == Memory::reu) check_reu(image);
    fetch(layout_.code_address.value_or(0), 0, layout_.code_bytes);
    for (const plan::PlannedStep& step : plan_.steps) {
      if (step.overlay && step.overlay->stays) fetch(*step.overlay);
    }
    text_("        lda #0\n@done:  ldx #0\n        rts");
  }

  // Runs once only, since the arena has other contents afterwards.
  void start_in_screen() {
    subroutine("start");
    text_("        ldx #0\n@byte:");
    for (int offset = 0; offset < layout_.screen_code_bytes; offset += page_bytes) {
      text_("        lda ${:04x},x\n        sta ${:04x},x", layout_.arena_address.value_or(0) + offset,
            plan::screen_start + offset);
    }
    text_(
        "        inx\n        bne @byte\n        lda #$8a ; TXA\n        sta @byte\n        lda #$60 ; RTS\n "
        "       sta @byte+1");
    text_("        txa\n        rts");
  }

  void step(int index, const std::map<std::string, int>& symbols) {
    const plan::PlannedStep& step = plan_.steps[index];
    transfers(fmt::format("load{}", index), "reu_fetch", step.loads);
    transfers(fmt::format("store{}", index), "reu_store", step.stores);
    if (!step.overlay) return;
    subroutine(fmt::format("step{}", index));
    if (!step.overlay->stays) fetch(*step.overlay);
    if (step.overlay->rodata_bytes > 0) {
      text_("        lda #{}\n        sta easyflash_bank", bank_of(step.overlay->rodata_image_offset));
    }
    text_("        jmp ${:04x} ; {}", symbols.at(step.label), step.label);
  }

  void cargo() {
    const int image_start =
        plan_.memory == Memory::reu ? 0 : plan::first_model_bank * plan::cartridge_bank_bytes;
    text_("\ncargo_first_page = {}", (image_start + layout_.cargo_offset) / page_bytes);
    text_("cargo_is_in_reu = {:d}", plan_.memory == Memory::reu);
    for (const char* label : {"cargo", "cargo_page", "fetch_cargo"})
      exports_.push_back({label, settings_.name + "_" + label});
  }

  assembler::Input finish() { return {.sources = {{"gateways", text_.str()}}, .exports = exports_}; }

 private:
  static int bank_of(int image_offset) {
    return plan::first_model_bank + image_offset / plan::cartridge_bank_bytes;
  }

  void subroutine(const std::string& name) {
    text_("\n.segment \"CODE\"\nmodel_{}:", name);
    exports_.push_back({"model_" + name, settings_.name + "_" + name});
  }

  void copy_zero_page(std::string_view from, std::string_view to) {
    text_("        ldx #{}\n@byte:  lda {}-1,x\n        sta {}-1,x\n        dex\n        bne @byte",
          plan_.zero_page_bytes, from, to);
  }

  void check_reu(const Bytes& image) {
    const int page = layout_.arena_address.value_or(0);
    text_("reu_check_page = ${:04x}\nreu_image_pages = {}\nreu_image_sum = ${:06x}", page,
          image.size() / page_bytes % 0x10000, reu_sum(image));
    // An REU too small for the tensors repeats its addresses, so this store spoils the image's first byte.
    if (const int half = plan_.reu_bytes / 2; layout_.spilled_bytes > 0 && half >= layout_.image_bytes) {
      text_("        lda #{}\n        sta reu_check_page", image.front() ^ 0xff);
      dma("reu_store", page, half, 1);
    }
    text_("        jsr reu_check\n        bne @done");
  }

  void dma(std::string_view command, int address, int reu_address, int bytes) {
    text_(
        "        jsr reu_transfer\n        .byte {}\n        .word ${:04x}, ${:04x}\n        .byte {}\n      "
        "  .word {}",
        command, address, reu_address & 0xffff, reu_address >> 16, bytes);
  }

  void fetch(int address, int image_offset, int bytes) {
    if (bytes == 0) return;
    if (plan_.memory == Memory::reu) return dma("reu_fetch", address, image_offset, bytes);
    const int source = plan::cartridge_window + image_offset % plan::cartridge_bank_bytes;
    text_("        jsr easyflash_copy\n        .byte {}, ${:02x}, ${:02x}, {}", bank_of(image_offset),
          source / page_bytes, address / page_bytes, page_up(bytes) / page_bytes);
  }

  void fetch(const plan::Overlay& overlay) { fetch(overlay.address, overlay.image_offset, overlay.bytes); }

  void transfers(const std::string& name, std::string_view command, const std::vector<plan::Transfer>& list) {
    if (list.empty()) return;
    subroutine(name);
    for (const plan::Transfer& transfer : list) {
      const int address = layout_.arena_address.value_or(0) + layout_.offsets[transfer.buffer].value_or(0);
      dma(command, address, layout_.image_bytes + transfer.offset, transfer.bytes);
    }
    text_("        rts");
  }

  const plan::Plan& plan_;
  const plan::Layout& layout_;
  const Settings& settings_;
  Text text_;
  std::vector<assembler::Export> exports_;
};

}  // namespace

bool has_brackets(const plan::Plan& plan, const Settings& settings) {
  return plan.memory != Memory::ram || settings.save_zero_page;
}

bool has_start(const plan::Plan& plan) {
  return is_streamed(plan.memory) || plan.layout.screen_code_bytes > 0;
}

assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const std::map<std::string, int>& symbols) {
  Gateways writer(plan, settings);
  if (has_brackets(plan, settings)) writer.brackets();
  if (is_streamed(plan.memory)) writer.start(image);
  if (plan.layout.screen_code_bytes > 0) writer.start_in_screen();
  if (!settings.cargo.empty()) writer.cargo();
  for (int step = 0; step < std::ssize(plan.steps); ++step) writer.step(step, symbols);
  return writer.finish();
}

}  // namespace nnc64::emit
