#include "tools/runner/stepper.h"

namespace nnc64::runner {

Stepper::Stepper(const Target& target) : target_(target), harness_(target.harness()) {
  machine_.fill_ram(harness_.ram_seed);
  machine_.start(harness_.media);
  const std::vector<std::string> symbols = emit::step_symbols(target.program.plan, "nnc64");
  for (int step = 0; step < std::ssize(symbols); ++step) {
    const auto address = static_cast<uint16_t>(target.program.address_of(symbols[step]));
    step_at_[address] = step;
    machine_.add_breakpoint(address);
  }
  machine_.add_breakpoint(harness_.done);
}

void Stepper::begin_inference(ByteView sample) {
  machine_.run_to(harness_.ready, harness_.cycle_limit);
  write_inputs(machine_, harness_, target_.quantized(sample));
}

std::optional<int> Stepper::next_step(const std::function<void()>& on_breakpoint) {
  while (machine_.run(harness_.cycle_limit) == simulator::Stop::breakpoint) {
    const uint16_t address = machine_.registers().pc;
    if (address == harness_.done) return {};
    if (const auto step = step_at_.find(address); step != step_at_.end()) return step->second;
    on_breakpoint();
  }
  throw simulator::Fault("the program ended during an inference");
}

}  // namespace nnc64::runner
