// The linked assembly that switches banks, and fetches and calls the steps.

#include "compiler/emit/calls.h"
#include "compiler/emit/parts.h"
#include "compiler/emit/reu_check.h"
#include "compiler/kernels/writer.h"
#include "compiler/support/pages.h"

namespace nnc64::emit {
namespace {

constexpr int longest_fill = 0x8000;

class Gateways {
 public:
  Gateways(const plan::Plan& plan, const Settings& settings, const Locator& locate)
      : plan_(plan), target_(plan.target), layout_(plan.layout), settings_(settings), locate_(locate) {}

  void brackets() {
    const bool banks = target_.port != place::port::unchanged;
    const bool cartridge = target_.memory == place::Memory::easyflash;
    subroutine("enter");
    if (settings_.save_zero_page) copy_zero_page("zero_page", "saved_zero_page");
    if (cartridge) code_("lda #easyflash_16k / sta easyflash_control");
    code_("{}", banks ? "jmp enter_banks" : "rts");
    subroutine("leave");
    if (banks) code_("jsr leave_banks");
    if (cartridge) code_("lda #easyflash_off / sta easyflash_control");
    if (settings_.save_zero_page) copy_zero_page("saved_zero_page", "zero_page");
    code_("rts");
    if (settings_.save_zero_page) code_("saved_zero_page: .res {}", plan_.zero_page_bytes);
  }

  // Returns its status in A and X, as C expects.
  void start(const Bytes& image) {
    if (target_.has_reu()) code_("{}", reu_check_equates(plan_, image));
    subroutine("start");
    if (target_.has_reu()) code_("jsr reu_check / bne @done");
    fetch(layout_.code_address.value_or(0), layout_.code_offset, layout_.code_bytes);
    for (const plan::Overlay& overlay : layout_.overlays) {
      if (overlay.stays) fetch(overlay.address, overlay.image_offset, overlay.bytes);
    }
    code_("lda #0 / @done: ldx #0 / rts");
  }

  void reset_reu(const std::vector<int>& buffers) {
    subroutine("reset_reu");
    for (const int index : buffers) {
      const fixed::Buffer& state = plan_.program.buffers[index];
      const std::string value = fmt::format("@value{}", index);
      const int address = layout_.reu_addresses.at(index);
      for (int done = 0; done < state.bytes; done += longest_fill)
        transfer("reu_fill", value, address + done, std::min(state.bytes - done, longest_fill));
      // Kernels expect the REU as a plain transfer leaves it.
      if (index == buffers.back()) transfer("reu_store", value, address, 1);
    }
    code_("rts");
    for (const int index : buffers)
      code_("@value{}: .byte {}", index, plan_.program.buffers[index].contents.front());
  }

  void call(const Call& call) {
    const plan::PlannedStep& first = plan_.steps[call.first];
    if (first.kernel->c) return;
    if (call.first == call.last && !needs_gateway(first)) {
      code_("model_{} = {} ; {}", call.name, locate_(first.label), first.label);
      export_as("model_" + call.name, call.name);
      return export_as("model_" + call.name, fmt::format("step{}", call.first));
    }
    subroutine(call.name);
    for (int index = call.first; index <= call.last; ++index) step(index, index == call.last);
  }

  void cargo() {
    const int image_start = target_.has_reu() ? 0 : place::first_model_bank * bank_bytes;
    code_("cargo_first_page = {}", (image_start + layout_.cargo_offset) / page_bytes);
    code_("cargo_is_in_reu = {:d}", target_.has_reu());
    for (const char* label : {"cargo", "cargo_page", "fetch_cargo"}) export_as(label, label);
  }

  assembler::Input finish() {
    return {.sources = {source_of("gateways", code_.finish())}, .exports = exports_};
  }

 private:
  static constexpr int bank_bytes = place::cartridge_window.bytes();

  static int bank_of(int image_offset) { return place::first_model_bank + image_offset / bank_bytes; }

  void export_as(const std::string& label, const std::string& name) {
    exports_.push_back({label, settings_.name + "_" + name});
  }

  void subroutine(const std::string& name) {
    code_.start_code();
    code_("model_{}:", name);
    export_as("model_" + name, name);
  }

  void copy_zero_page(std::string_view from, std::string_view to) {
    code_("ldx #{0} / @byte: .passes {0} / lda {1}-1,x / sta {2}-1,x / dex / bne @byte",
          plan_.zero_page_bytes, from, to);
  }

  [[nodiscard]] bool needs_gateway(const plan::PlannedStep& step) const {
    return step.overlay && target_.loading == place::Loading::by_step;
  }

  void step(int index, bool is_last) {
    const plan::PlannedStep& step = plan_.steps[index];
    code_("model_step{}:", index);
    export_as(fmt::format("model_step{}", index), fmt::format("step{}", index));
    if (step.overlay) {
      const plan::Overlay& overlay = layout_.overlays[*step.overlay];
      if (!overlay.stays) fetch(overlay.address, overlay.image_offset, overlay.bytes);
      if (overlay.rodata_bytes > 0)
        code_("lda #{} / sta easyflash_bank", bank_of(overlay.rodata_image_offset));
    }
    code_("{} {} ; {}", is_last ? "jmp" : "jsr", locate_(step.label), step.label);
  }

  void transfer(std::string_view command, std::string_view address, int reu_address, int bytes) {
    code_(
        ".given dma_most_bytes = {} / jsr reu_transfer / .byte {} / .word {}, ${:04x} / .byte {} / .word {}",
        bytes, command, address, reu_address & 0xffff, reu_address >> 16, bytes);
  }

  void fetch(int address, int image_offset, int bytes) {
    if (bytes == 0) return;
    if (target_.has_reu()) return transfer("reu_fetch", fmt::format("${:04x}", address), image_offset, bytes);
    const int source = place::cartridge_window.start + image_offset % bank_bytes;
    code_("jsr easyflash_copy / .byte {}, ${:02x}, ${:02x}, {}", bank_of(image_offset), source / page_bytes,
          address / page_bytes, page_up(bytes) / page_bytes);
  }

  const plan::Plan& plan_;
  const place::Target& target_;
  const plan::Layout& layout_;
  const Settings& settings_;
  const Locator& locate_;
  kernels::Writer code_;
  std::vector<assembler::Export> exports_;
};

}  // namespace

bool has_brackets(const plan::Plan& plan, const Settings& settings) {
  return plan.target.port != place::port::unchanged || settings.save_zero_page;
}

assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const Locator& locate) {
  Gateways writer(plan, settings, locate);
  if (has_brackets(plan, settings)) writer.brackets();
  if (plan.target.expansion) writer.start(image);
  if (const std::vector<int> states = state_buffers(plan, true); !states.empty()) writer.reset_reu(states);
  if (!settings.cargo.empty()) writer.cargo();
  for (const Call& call : calls_of(plan)) writer.call(call);
  return writer.finish();
}

}  // namespace nnc64::emit
