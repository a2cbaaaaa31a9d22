#include "tools/runner/profile.h"

#include <algorithm>
#include <cmath>

#include "compiler/support/text.h"
#include "tools/runner/stepper.h"

namespace nnc64::runner {
namespace {

// A step lasts until the next one starts. The call of the model counts towards the first.
std::vector<uint64_t> step_cycles(const Target& target, const std::vector<Bytes>& samples,
                                  const simulator::Progress& progress) {
  std::vector<uint64_t> cycles(target.program.plan.steps.size());
  Stepper stepper(target);
  size_t finished = 0;
  for (const Bytes& sample : samples) {
    stepper.begin_inference(sample);
    uint64_t start = stepper.machine().cycles();
    for (auto step = stepper.next_step(); step;) {
      const auto next = stepper.next_step();
      const uint64_t end = stepper.machine().cycles();
      cycles[*step] += end - std::exchange(start, end);
      step = next;
    }
    if (progress) progress(++finished);
  }
  return cycles;
}

std::string bar(double fraction) {
  constexpr int width = 20;
  constexpr const char* eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto length = std::lround(fraction * width * 8);
  std::string text;
  for (int i = 0; i < length / 8; ++i) text += "█";
  return text + eighths[length % 8];
}

std::string per_mac(double cycles, int64_t macs) {
  return macs == 0 ? "" : fmt::format("{:.2f}", cycles / static_cast<double>(macs));
}

}  // namespace

std::vector<LayerProfile> profile(const Target& target, const std::vector<Bytes>& samples,
                                  const simulator::Progress& progress) {
  const plan::Plan& plan = target.program.plan;
  const std::vector<uint64_t> cycles = step_cycles(target, samples, progress);
  std::vector<LayerProfile> layers;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    layers.push_back(
        {.layer = plan.program.layers[i], .kernel = plan.layers[i].kernel, .bytes = plan.layers[i].bytes});
  }
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    LayerProfile& layer = layers[plan.program.steps[i].layer];
    const double mean = static_cast<double>(cycles[i]) / static_cast<double>(samples.size());
    layer.steps.push_back({plan.steps[i].kernel->name, mean, plan.steps[i].bytes});
    layer.cycles += mean;
  }
  std::erase_if(layers, [](const LayerProfile& layer) { return layer.steps.empty(); });
  return layers;
}

std::string profile_table(const std::vector<LayerProfile>& layers) {
  LayerProfile total;
  double longest = 0;
  size_t name_width = 8;
  size_t kernel_width = 6;
  for (const LayerProfile& layer : layers) {
    total.cycles += layer.cycles;
    total.bytes += layer.bytes;
    total.layer.macs += layer.layer.macs;
    longest = std::max(longest, layer.cycles);
    name_width = std::max(name_width, layer.layer.name.size());
    kernel_width = std::max(kernel_width, layer.kernel.size());
  }
  Text text;
  const auto row = [&](const std::vector<std::string>& cell) {
    std::string line =
        fmt::format("{:>3}  {:<{}}  {:<{}}  {:>13}  {:>6}  {:>7}  {:>7}  {}", cell[0], cell[1], name_width,
                    cell[2], kernel_width, cell[3], cell[4], cell[5], cell[6], cell[7]);
    text("{}", line.erase(line.find_last_not_of(' ') + 1));
  };
  row({"op", "operator", "kernel", "cycles", "share", "per MAC", "bytes", ""});
  for (const LayerProfile& layer : layers) {
    row({std::to_string(layer.layer.operator_index), layer.layer.name, layer.kernel, grouped(layer.cycles),
         fmt::format("{:.1f}%", 100 * layer.cycles / total.cycles), per_mac(layer.cycles, layer.layer.macs),
         grouped(layer.bytes), bar(layer.cycles / longest)});
  }
  row({"", "total", "", grouped(total.cycles), "", per_mac(total.cycles, total.layer.macs),
       grouped(total.bytes), ""});
  return text.str();
}

std::string grouped(double number) {
  std::string text = std::to_string(std::llround(number));
  for (int64_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace nnc64::runner
