// The linked assembly that switches banks, and fetches and calls the steps.

#include "compiler/emit/calls.h"
#include "compiler/emit/fetches.h"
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
    write_fetch(code_, target_, layout_.code_address.value_or(0), layout_.code_offset, layout_.code_bytes);
    for (const plan::Overlay& overlay : layout_.overlays) {
      if (overlay.stays) write_fetch(code_, target_, overlay.address, overlay.image_offset, overlay.bytes);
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
        write_transfer(code_, "reu_fill", value, address + done, std::min(state.bytes - done, longest_fill));
      // Kernels expect the REU as a plain transfer leaves it.
      if (index == buffers.back()) write_transfer(code_, "reu_store", value, address, 1);
    }
    code_("rts");
    for (const int index : buffers)
      code_("@value{}: .byte {}", index, plan_.program.buffers[index].contents.front());
  }

  void call(const Call& call) {
    const plan::PlannedStep& first = plan_.steps[call.first];
    if (first.kernel->c) return;
    if (!has_gateway(plan_, call)) {
      code_("model_{} = {} ; {}", call.name, locate_(first.label), first.label);
      export_as("model_" + call.name, call.name);
      return export_as("model_" + call.name, fmt::format("step{}", call.first));
    }
    subroutine(call.name);
    for (int index = call.first; index <= call.last; ++index) step(index, index == call.last);
  }

  // NAME_resume() returns its status in A and X, and sets Z by it.
  void slices() {
    // The coroutine may lie under a ROM, and NAME_begin() has no time to switch banks.
    const bool begins_late = target_.port != place::port::unchanged;
    const bool brackets = has_brackets(plan_, settings_);
    subroutine("begin");
    code_("lda #0 / sta model_progress");
    code_("{}", begins_late ? "sta model_has_begun / rts" : "jmp " + locate_("slice_begin"));
    subroutine("resume");
    code_("cld{}", brackets ? " / jsr model_enter" : "");
    if (begins_late)
      code_("lda model_has_begun / bne :+ / inc model_has_begun / jsr {} / :", locate_("slice_begin"));
    code_("jsr {} / ldx {} / stx model_progress", locate_("slice_resume"), locate_("slice_progress"));
    if (brackets) code_("pha / jsr model_leave / pla");
    code_("ldx #0 / cmp #0 / rts");
    subroutine("abandon");
    code_("lda #1 / sta model_has_begun / jmp {}", locate_("slice_abandon"));
    code_("model_has_begun: .byte 1 / model_progress: .byte 0");
    export_as("model_progress", "progress");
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

  void step(int index, bool is_last) {
    const plan::PlannedStep& step = plan_.steps[index];
    code_("model_step{}:", index);
    export_as(fmt::format("model_step{}", index), fmt::format("step{}", index));
    write_step_fetch(code_, plan_, step);
    code_("{} {} ; {}", is_last ? "jmp" : "jsr", locate_(step.label), step.label);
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

bool has_gateway(const plan::Plan& plan, const Call& call) {
  return call.first != call.last ||
         (plan.steps[call.first].overlay && plan.target.loading == place::Loading::by_step);
}

int cycles_around_a_slice(bool may_switch_banks, int saved_zero_page_bytes) {
  constexpr int own_cycles = 35;  // with the caller's JSR, and a blob's JMP
  constexpr int bracket_cycles = 40;
  constexpr int bank_cycles = 320;  // with a late beginning
  return own_cycles + (may_switch_banks || saved_zero_page_bytes > 0 ? bracket_cycles : 0) +
         (may_switch_banks ? bank_cycles : 0) + saved_zero_page_bytes * cycles_to_keep_a_zero_page_byte;
}

assembler::Input gateways(const plan::Plan& plan, const Settings& settings, const Bytes& image,
                          const Locator& locate) {
  Gateways writer(plan, settings, locate);
  if (has_brackets(plan, settings)) writer.brackets();
  if (plan.target.expansion) writer.start(image);
  if (const std::vector<int> states = state_buffers(plan, true); !states.empty()) writer.reset_reu(states);
  if (plan.runtime.slice_cycles > 0) writer.slices();
  if (!settings.cargo.empty()) writer.cargo();
  for (const Call& call : calls_of(plan)) writer.call(call);
  return writer.finish();
}

}  // namespace nnc64::emit
