#pragma once

// One kernel, alone in a simulated C64, with the buffers of its step.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/kernels/kernel.h"
#include "compiler/place/machine.h"
#include "tools/simulator/machine.h"

namespace nnc64::select {

// What the routines of runtime6502/ are assembled for.
struct Runtime {
  int zero_page_first = 0x22;
  bool is_compact = false;  // its arithmetic does without tables
  int longest_transfer = kernels::Options{}.longest_transfer;
  int port = place::port::all_ram;  // while the model runs
  int slice_cycles = 0;             // if the code is to have pauses: see assembler::Slicing

  // The symbols that any source may test.
  [[nodiscard]] std::string equates() const;
};

// The step's output lies `distance` bytes after the start of the buffer `input`.
struct InPlace {
  int input = 0;
  int distance = 0;
};

class Rig {
 public:
  // Nothing if they do not fit into RAM together. Constants and state get their contents. Throws
  // assembler::CannotPause if the kernel does not suit the runtime's slices.
  static std::optional<Rig> load(const kernels::Task& task, const kernels::Kernel& kernel,
                                 const Runtime& runtime, std::optional<InPlace> in_place = {});

  void write(int buffer, ByteView bytes);
  [[nodiscard]] Bytes read(int buffer) const;

  // Starts the kernel, and returns its cycles with the RTS if it ends within `most_cycles`. Between
  // slices its zero page is overwritten.
  std::optional<int64_t> run(int64_t most_cycles);
  [[nodiscard]] int64_t longest_slice() const { return longest_slice_; }

  // From now on, a write outside the kernel's code, workspace, zero page and variable buffers is a Fault.
  void restrict_writes() { machine_.restrict_writes(writable_); }
  // The kernel and the runtime that it needs.
  [[nodiscard]] int code_bytes() const { return code_bytes_; }
  [[nodiscard]] std::string llvm_mos_source() const { return object_->llvm_mos_source(); }
  [[nodiscard]] assembler::WorstCase worst_case() const { return object_->worst_case(label_); }

 private:
  explicit Rig(const fixed::Program& program) : program_(&program) {}

  std::optional<int64_t> call(int address, int64_t most_cycles);

  const fixed::Program* program_;
  std::optional<assembler::Object> object_;
  std::string label_;
  simulator::Machine machine_;
  std::map<int, int> addresses_;  // of the buffers, in RAM or in the REU
  std::vector<simulator::Range> writable_;
  int entry_ = 0;
  std::optional<int> resume_;
  int64_t longest_slice_ = 0;
  int code_bytes_ = 0;
};

}  // namespace nnc64::select
