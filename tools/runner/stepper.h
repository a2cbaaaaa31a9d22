#pragma once

#include <map>
#include <optional>

#include "tools/runner/runner.h"
#include "tools/simulator/machine.h"

namespace nnc64::runner {

// Runs a harness in the simulator one step of its plan at a time.
class Stepper {
 public:
  explicit Stepper(const Target& target);

  void begin_inference(ByteView sample);
  // Runs to the start of a step and returns its index, or to the end of the inference.
  // `on_breakpoint` is called at each breakpoint that the caller has added to the machine.
  std::optional<int> next_step(const std::function<void()>& on_breakpoint = {});

  simulator::Machine& machine() { return machine_; }

 private:
  const Target& target_;
  simulator::Harness harness_;
  simulator::Machine machine_;
  std::map<uint16_t, int> step_at_;
};

}  // namespace nnc64::runner
