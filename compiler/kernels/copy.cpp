// The kernels for a Copy: a loop within RAM, or DMA where one side lies in the REU.

#include "compiler/kernels/copy.h"

#include "compiler/kernels/map/map_kernels.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels {
namespace {

// One side of a copy: the pointer that its runs go through, and where they start.
struct CopySide {
  std::string_view name;
  std::string_view pointer;
  int pointer_bytes;
  const fixed::Access& access;
  const std::optional<fixed::Access>& displacement;
};

int stride_of(const fixed::Access& access) { return access.strides.empty() ? 0 : access.strides.front(); }

std::string byte_of_address(const fixed::Access& access, int byte) {
  if (byte < 2) return fmt::format("#{}({})", "<>"[byte], address_of(access));
  return fmt::format("#<(({}) >> 16)", address_of(access));
}

class CopyWriter {
 public:
  CopyWriter(const Task& task, std::vector<CopySide> sides)
      : label_(task.label),
        copy_(std::get<fixed::Copy>(task.step.primitive)),
        runs_(copy_.loops.empty() ? 1 : copy_.loops.front()),
        sides_(std::move(sides)) {}

  // `move` copies one run between the pointers, and may change them.
  Kernel write(const std::function<void(Writer&)>& move) {
    code_("{}:", label_);
    for (const CopySide& side : sides_) start(side);
    if (runs_ > 1) set_word(code_, label_ + "_runs", std::to_string(0x10000 - runs_));
    code_("{}_run: .passes {}", label_, runs_);
    for (const CopySide& side : sides_) aim(side);
    move(code_);
    if (runs_ > 1) {
      for (const CopySide& side : sides_) advance(side);
      code_("inc {0}_runs / bne {0}_run / inc {0}_runs+1 / bne {0}_run", label_);
    }
    code_("rts");
    if (runs_ > 1) {
      code_("{}_runs: .word 0", label_);
      for (const CopySide& side : sides_) code_("{}: .res {}", next_run(side), side.pointer_bytes);
    }
    return code_.finish();
  }

 private:
  [[nodiscard]] std::string next_run(const CopySide& side) const {
    return fmt::format("{}_{}", label_, side.name);
  }
  static std::string displacement_pointer(const CopySide& side) {
    return side.name == "input" ? "kernel_work" : "kernel_work+2";
  }

  void start(const CopySide& side) {
    if (side.displacement) set_word(code_, displacement_pointer(side), address_of(*side.displacement));
    for (int byte = 0; runs_ > 1 && byte < side.pointer_bytes; ++byte)
      code_("lda {} / sta {}+{}", byte_of_address(side.access, byte), next_run(side), byte);
  }

  void aim(const CopySide& side) {
    if (side.displacement) code_("clc");
    for (int byte = 0; byte < side.pointer_bytes; ++byte) {
      code_("lda {}",
            runs_ > 1 ? fmt::format("{}+{}", next_run(side), byte) : byte_of_address(side.access, byte));
      if (side.displacement) code_("ldy #{} / adc ({}),y", byte, displacement_pointer(side));
      code_("sta {}+{}", side.pointer, byte);
    }
  }

  void add_to(const std::string& place, int bytes, int amount) {
    code_("clc");
    for (int byte = 0; byte < bytes; ++byte)
      code_("lda {0}+{1} / adc #{2} / sta {0}+{1}", place, byte, (amount >> 8 * byte) & 0xff);
  }

  void advance(const CopySide& side) {
    add_to(next_run(side), side.pointer_bytes, stride_of(side.access));
    if (side.displacement) add_to(displacement_pointer(side), 2, stride_of(*side.displacement));
  }

  const std::string& label_;
  const fixed::Copy& copy_;
  int runs_;
  std::vector<CopySide> sides_;
  Writer code_;
};

bool is_in_reu(const Task& task, const fixed::Access& access) {
  return task.program.buffers[access.buffer].is_in_reu;
}

std::optional<Kernel> copy_in_ram(const Task& task) {
  const auto& copy = std::get<fixed::Copy>(task.step.primitive);
  if (is_in_reu(task, copy.input) || is_in_reu(task, copy.output)) return std::nullopt;
  return copy_as_map(task);
}

std::optional<Kernel> copy_by_dma(const Task& task) {
  const auto& copy = std::get<fixed::Copy>(task.step.primitive);
  const bool fetches = is_in_reu(task, copy.input);
  if (fetches == is_in_reu(task, copy.output)) return std::nullopt;
  const auto side = [](std::string_view name, bool in_reu, const auto& access, const auto& displacement) {
    return CopySide{name, in_reu ? "dma_reu" : "dma_ram", in_reu ? 3 : 2, access, displacement};
  };
  return CopyWriter(task, {side("input", fetches, copy.input, copy.input_displacement),
                           side("output", !fetches, copy.output, copy.output_displacement)})
      .write([&](Writer& code) {
        set_word(code, "dma_bytes", std::to_string(copy.bytes));
        code("lda #{} / .given dma_most_bytes = {} / jsr dma", fetches ? "reu_fetch" : "reu_store",
             copy.bytes);
      });
}

}  // namespace

const std::vector<Method>& copy_methods() {
  static const std::vector<Method> methods{{"copy", copy_in_ram}, {"DMA", copy_by_dma}};
  return methods;
}

}  // namespace nnc64::kernels
