#include "tools/runner/library_check.h"

#include "compiler/link/package.h"
#include "compiler/reference/reference.h"
#include "compiler/support/prg.h"
#include "tools/runner/check.h"
#include "tools/simulator/machine.h"

namespace nnc64::runner {
namespace {

Bytes joined(const std::vector<Bytes>& tensors) {
  Bytes all;
  for (const Bytes& tensor : tensors) all.insert(all.end(), tensor.begin(), tensor.end());
  return all;
}

class LibraryRun {
 public:
  explicit LibraryRun(const link::Library& library) : library_(library), compiled_(library.compiled) {
    const place::Target& target = compiled_.plan.target;
    machine_.fill_ram(1);
    if (target.has_reu()) machine_.attach_reu(reu_file(compiled_));
    if (target.memory == place::Memory::easyflash) {
      Bytes flash(static_cast<size_t>(place::first_model_bank) * place::cartridge_window.bytes());
      flash.insert(flash.end(), compiled_.model.image.begin(), compiled_.model.image.end());
      flash.resize(static_cast<size_t>(place::cartridge_banks) * place::cartridge_window.bytes());
      machine_.attach_easyflash(std::move(flash));
    }
    machine_.write(compiled_.start, ByteView(compiled_.linked.prg).subspan(2));
    for (const emit::Part& part : compiled_.model.parts) machine_.write(part.address, part.bytes);
    // Source is called from the `main` that it was linked with, once that has set up C.
    if (!library.is_blob) {
      machine_.registers().pc = entry_point(compiled_.linked.prg);
      machine_.run_to(entry("invoke"));
      machine_.remove_breakpoint(entry("invoke"));
    }
    machine_.restrict_writes(writable_ranges(compiled_));
    if (!library.is_blob) return;
    machine_.call(entry("init"));
    if (machine_.registers().a != 0) throw simulator::Fault("its init function fails");
  }

  uint64_t infer(const std::vector<Bytes>& inputs, const std::vector<Bytes>& expected) {
    const plan::Plan& plan = compiled_.plan;
    const simulator::Harness edges{
        .inputs = edge_places(compiled_, library_.name + "_input", plan.program.inputs),
        .outputs = edge_places(compiled_, library_.name + "_output", plan.program.outputs)};
    write_inputs(machine_, edges, joined(inputs));
    const uint64_t cycles = library_.slice ? call_in_slices() : call("invoke", library_.worst_cycles);
    if (read_outputs(machine_, edges) != joined(expected))
      throw simulator::Fault("its outputs are not the host's");
    return cycles;
  }

  int calls = 0;

 private:
  uint64_t call(const std::string& name, std::optional<int64_t> promised) {
    constexpr int jsr_cycles = 6;
    ++calls;
    const uint64_t cycles = machine_.call(entry(name), 1'000'000'000 + 10 * compiled_.plan.cycles);
    if (promised && static_cast<int64_t>(cycles) + jsr_cycles > *promised)
      throw simulator::Fault("its {} function took {} cycles, and not at most {}", name, cycles + jsr_cycles,
                             *promised);
    return cycles;
  }

  uint64_t call_in_slices() {
    const plan::ZeroPage zero_page = compiled_.plan.zero_page();
    uint64_t cycles = 0;
    machine_.call(entry("begin"));
    do {
      machine_.write(zero_page.first, Bytes(zero_page.bytes(), static_cast<uint8_t>(cycles)));
      cycles += call("resume", library_.slice);
    } while (machine_.registers().a != 0);
    return cycles;
  }

  [[nodiscard]] int entry(const std::string& name) const {
    return compiled_.address_of((library_.is_blob ? "entry_" : library_.name) + "_" + name);
  }

  const link::Library& library_;
  const link::Compiled& compiled_;
  simulator::Machine machine_;
};

}  // namespace

LibraryCosts check_library(const graph::Graph& graph, const link::Library& library,
                           const std::vector<Bytes>& samples) {
  try {
    reference::Runner reference(graph);
    LibraryRun run(library);
    Results results;
    for (const Bytes& sample : samples) {
      const std::vector<Bytes> inputs = from_sample(input_edges(graph), sample);
      results.cycles.push_back(run.infer(inputs, reference.run_edges(inputs)));
    }
    return {results.mean_cycles(), run.calls / static_cast<double>(samples.size())};
  } catch (const simulator::Fault& fault) {
    throw Error(
        "the model failed its check in the simulator: {}\n"
        "  note: this is a fault of nnc64 or the toolchain, not of the model\n"
        "  help: {}",
        fault.what(), advice_on_fault(library.compiled));
  }
}

}  // namespace nnc64::runner
