#include "tools/runner/profile.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/text.h"
#include "tools/runner/stepper.h"

namespace nnc64::runner {
namespace {

struct Mark {
  bool ends = false;
  bool starts = false;
};
using Marks = std::map<uint16_t, Mark>;

// Overlays share addresses, so each step has marks of its own.
Marks marks_of(const link::Program& program, const plan::PlannedStep& step) {
  const auto& symbols =
      program.model.fixed_symbols.empty() ? program.linked.symbols : program.model.fixed_symbols;
  const std::string prefix = step.label + "_";
  Marks marks;
  for (auto at = symbols.lower_bound(prefix); at != symbols.end() && at->first.starts_with(prefix); ++at) {
    if (at->first.ends_with("_requantize")) marks[at->second].starts = true;
    if (at->first.ends_with("_requantized")) marks[at->second].ends = true;
  }
  return marks;
}

// Runs until the next step starts, and returns that one.
std::optional<int> time_step(Stepper& stepper, const Marks& marks, Requantizations& requantizations) {
  simulator::Machine& machine = stepper.machine();
  std::optional<uint64_t> start;
  for (const auto& mark : marks) machine.add_breakpoint(mark.first);
  const auto next = stepper.next_step([&] {
    const Mark mark = marks.at(machine.registers().pc);
    if (mark.ends && start) requantizations += {1, static_cast<double>(machine.cycles() - *start)};
    start = mark.starts ? std::optional(machine.cycles()) : std::nullopt;
  });
  for (const auto& mark : marks) machine.remove_breakpoint(mark.first);
  return next;
}

// The call of the model counts towards its first step, and the return towards its last.
std::vector<StepProfile> time_steps(const Target& target, const std::vector<Bytes>& samples,
                                    const simulator::Progress& progress) {
  std::vector<StepProfile> steps;
  std::vector<Marks> marks;
  for (const plan::PlannedStep& step : target.program.plan.steps) {
    steps.push_back({.kernel = std::string(step.kernel->method), .bytes = step.bytes});
    marks.push_back(marks_of(target.program, step));
  }
  Stepper stepper(target);
  size_t finished = 0;
  for (const Bytes& sample : samples) {
    stepper.begin_inference(sample);
    uint64_t start = stepper.machine().cycles();
    for (auto index = stepper.next_step(); index;) {
      StepProfile& step = steps[*index];
      index = time_step(stepper, marks[*index], step.requantizations);
      const uint64_t end = stepper.machine().cycles();
      step.cycles += static_cast<double>(end - start);
      start = end;
    }
    if (progress) progress(++finished);
  }
  for (StepProfile& step : steps) {
    for (double* sum : {&step.cycles, &step.requantizations.count, &step.requantizations.cycles}) {
      *sum /= static_cast<double>(samples.size());
    }
  }
  return steps;
}

std::string bar(double fraction) {
  constexpr int width = 20;
  constexpr const char* eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto length = std::lround(fraction * width * 8);
  std::string text;
  for (int i = 0; i < length / 8; ++i) text += "█";
  return text + eighths[length % 8];
}

std::string ratio(double cycles, double count, int places) {
  return count == 0 ? "" : fmt::format("{:.{}f}", cycles / count, places);
}

}  // namespace

std::vector<LayerProfile> profile(const Target& target, const std::vector<Bytes>& samples,
                                  const simulator::Progress& progress) {
  const plan::Plan& plan = target.program.plan;
  const std::vector<StepProfile> steps = time_steps(target, samples, progress);
  std::vector<LayerProfile> layers(plan.layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i] = {
        .layer = plan.program.layers[i], .kernel = plan.layers[i].kernel, .bytes = plan.layers[i].bytes};
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    LayerProfile& layer = layers[plan.program.steps[i].layer];
    layer.steps.push_back(steps[i]);
    layer.cycles += steps[i].cycles;
    layer.requantizations += steps[i].requantizations;
  }
  std::erase_if(layers, [](const LayerProfile& layer) { return layer.steps.empty(); });
  return layers;
}

LayerProfile total_of(const std::vector<LayerProfile>& layers) {
  LayerProfile total{.layer = {.name = "total"}};
  for (const LayerProfile& layer : layers) {
    total.layer.macs += layer.layer.macs;
    total.cycles += layer.cycles;
    total.bytes += layer.bytes;
    total.requantizations += layer.requantizations;
  }
  return total;
}

std::string profile_table(const std::vector<LayerProfile>& layers) {
  const LayerProfile total = total_of(layers);
  double longest = 0;
  size_t name_width = 8;
  size_t kernel_width = 6;
  for (const LayerProfile& layer : layers) {
    longest = std::max(longest, layer.cycles);
    name_width = std::max(name_width, layer.layer.name.size());
    kernel_width = std::max(kernel_width, layer.kernel.size());
  }
  Text text;
  const auto print = [&](const std::vector<std::string>& cell) {
    std::string line =
        fmt::format("{:>3}  {:<{}}  {:<{}}  {:>11}  {:>7}  {:>7}  {:>7}  {:>6}  {}", cell[0], cell[1],
                    name_width, cell[2], kernel_width, cell[3], cell[4], cell[5], cell[6], cell[7], cell[8]);
    text("{}", line.erase(line.find_last_not_of(' ') + 1));
  };
  const auto row = [&](const std::string& index, const LayerProfile& layer, const std::string& picture) {
    print({index, layer.layer.name, layer.kernel, grouped(layer.cycles),
           ratio(layer.cycles, static_cast<double>(layer.layer.macs), 2),
           ratio(layer.requantizations.cycles, layer.requantizations.count, 0), grouped(layer.bytes),
           ratio(100 * layer.cycles, total.cycles, 1) + "%", picture});
  };
  print({"op", "operator", "kernel", "cycles", "per MAC", "requant", "bytes", "share", ""});
  for (const LayerProfile& layer : layers) {
    row(std::to_string(layer.layer.operator_index), layer, bar(layer.cycles / longest));
  }
  row("", total, "");
  if (const Requantizations& all = total.requantizations; all.count > 0) {
    text("\n{} requantizations take {} cycles each, {}% of the time", grouped(all.count),
         ratio(all.cycles, all.count, 1), ratio(100 * all.cycles, total.cycles, 1));
  }
  return text.str();
}

std::string grouped(double number) {
  std::string text = std::to_string(std::llround(number));
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace nnc64::runner
