#include "tools/runner/check.h"

#include <algorithm>
#include <cstring>

#include "compiler/reference/reference.h"
#include "tools/runner/stepper.h"

namespace nnc64::runner {
namespace {

double element_of(graph::Type type, ByteView bytes, size_t index) {
  if (type != graph::Type::float32) return static_cast<double>(graph::load_integer(type, bytes, index));
  float value = 0;
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

std::optional<Difference> compare(const graph::Graph& graph, int tensor, ByteView bytes, ByteView expected) {
  const auto byte = std::ranges::mismatch(bytes, expected).in1;
  if (byte == bytes.end()) return {};
  const graph::Type type = graph.tensors[tensor].type;
  const int element = static_cast<int>(byte - bytes.begin()) / size_of(type);
  Difference difference{.element = element,
                        .value = element_of(type, bytes, element),
                        .expected = element_of(type, expected, element)};
  if (const graph::Operator* producer = graph.producer(tensor)) {
    difference.operator_index = producer->index;
    difference.tensor = graph::label(graph, *producer);
  }
  return difference;
}

// For each step, the tensors that are complete when it starts; one more entry is for the end.
std::vector<std::vector<fixed::TensorPlace>> completed_tensors(const fixed::Program& program) {
  std::vector<size_t> complete_at(program.buffers.size());
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const int buffer = std::visit([](const auto& primitive) { return primitive.output.buffer; },
                                  program.steps[step].primitive);
    complete_at[buffer] = step + 1;
  }
  for (const fixed::Repeat& repeat : program.repeats) {
    for (size_t& step : complete_at) {
      if (std::cmp_greater(step, repeat.first) && std::cmp_less_equal(step, repeat.last))
        step = repeat.last + 1;
    }
  }
  std::vector<std::vector<fixed::TensorPlace>> tensors(program.steps.size() + 1);
  for (const fixed::TensorPlace& place : program.intermediates)
    tensors[complete_at[place.buffer]].push_back(place);
  return tensors;
}

// The first tensor between layers that differs, in one of the samples up to `last`.
std::optional<Difference> first_wrong_layer(const Target& target, const std::vector<Bytes>& samples,
                                            size_t last) {
  const plan::Plan& plan = target.program.plan;
  const int arena = target.program.address_of(emit::arena_symbol("nnc64"));
  reference::Runner reference(target.graph);
  Stepper stepper(target);
  for (size_t sample = 0; sample <= last; ++sample) {
    reference.run(samples[sample]);
    stepper.begin_inference(samples[sample]);
    auto unchecked = completed_tensors(plan.program);
    for (bool running = true; running;) {
      const auto step = stepper.next_step();
      running = step.has_value();
      for (const fixed::TensorPlace& place : std::exchange(unchecked[step ? *step : plan.steps.size()], {})) {
        const auto offset = plan.layout.offsets[place.buffer];
        if (!offset) continue;
        const Bytes bytes = stepper.machine().read(arena + *offset + place.offset, place.bytes);
        if (auto difference = compare(target.graph, place.tensor, bytes, reference.tensor(place.tensor))) {
          difference->sample = sample;
          return difference;
        }
      }
    }
  }
  return {};
}

// BASIC's pointers to its variables may have moved with the end of the program.
Bytes basic_zero_page(const simulator::Machine& machine) {
  constexpr int first_pointer = 0x2d, pointer_bytes = 6;
  Bytes bytes = machine.read(0, toolchain::kernal_zero_page);
  std::fill_n(bytes.begin() + first_pointer, pointer_bytes, 0);
  return {bytes.begin() + toolchain::first_zero_page, bytes.end()};
}

double check_application(const Target& target) {
  // What an application shares with the KERNAL and BASIC lies below the program.
  simulator::Harness harness = target.harness();
  std::vector<simulator::Range> writable = harness.writable.value_or(std::vector<simulator::Range>{});
  writable.push_back({0, place::program_start});

  simulator::Machine machine;
  machine.fill_ram(harness.ram_seed);
  machine.start(harness.media);
  const Bytes zero_page = basic_zero_page(machine);
  machine.run_to(harness.ready, harness.cycle_limit);
  machine.restrict_writes(writable);
  const uint64_t cycles = machine.run_to(harness.done, harness.cycle_limit);
  bool passed =
      machine.run(harness.cycle_limit) == simulator::Stop::waiting_for_key &&
      machine.peek(target.program.address_of(std::string(apps::self_test_label))) == apps::self_test_passed;
  for (size_t i = 0; i < harness.outputs.size(); ++i) {
    passed &= machine.read(harness.outputs[i].start, harness.outputs[i].size) ==
              target.program.application.self_test_outputs.at(i);
  }
  if (!passed) throw simulator::Fault("its self-test does not give the host's answer");
  machine.type(Bytes{target.program.application.quit_key});
  // After a cartridge, BASIC starts afresh.
  if (machine.run(harness.cycle_limit) != simulator::Stop::returned_to_basic ||
      (harness.media.cartridge.empty() && basic_zero_page(machine) != zero_page)) {
    throw simulator::Fault("quitting does not bring BASIC back as it was");
  }
  return static_cast<double>(cycles);
}

double check_harness(const Target& target, const std::vector<Bytes>& samples) {
  const Results results = run(target, Engine::sim, samples);
  if (const auto difference = check(target, samples, results.outputs))
    throw simulator::Fault("{}", difference->text());
  return results.mean_cycles();
}

}  // namespace

std::string Difference::text() const {
  return fmt::format("sample {}, {}, element {}: {} in place of {}{}", sample, tensor, element, value,
                     expected, note.empty() ? "" : "\n  note: " + note);
}

std::optional<Difference> first_difference(const graph::Graph& graph, const std::vector<Bytes>& outputs,
                                           const std::vector<Bytes>& expected) {
  for (size_t sample = 0; sample < outputs.size(); ++sample) {
    size_t at = 0;
    for (size_t output = 0; output < graph.outputs.size(); ++output) {
      const int tensor = graph.outputs[output].tensor;
      const size_t bytes = graph.tensors[tensor].bytes();
      auto difference = compare(graph, tensor, ByteView(outputs[sample]).subspan(at, bytes),
                                ByteView(expected[sample]).subspan(at, bytes));
      at += bytes;
      if (!difference) continue;
      difference->sample = sample;
      difference->tensor = fmt::format("output {}{}{}", output, difference->tensor.empty() ? "" : " from ",
                                       difference->tensor);
      return difference;
    }
  }
  return {};
}

std::optional<Difference> check(const Target& target, const std::vector<Bytes>& samples,
                                const std::vector<Bytes>& outputs) {
  const auto difference = first_difference(target.graph, outputs, run_on_host(target.graph, samples).outputs);
  if (!difference) return {};
  return first_wrong_layer(target, samples, difference->sample).value_or(*difference);
}

std::string advice_on_fault(const link::Program& program) {
  return program.toolchain == toolchain::Kind::llvm_mos
             ? "try --toolchain cc65"
             : "`nnc64 verify` names the layer; --optimize size or --kernels c may avoid it";
}

double self_check(const Target& target, const std::vector<Bytes>& samples) {
  try {
    return target.program.application.self_test_outputs.empty() ? check_harness(target, samples)
                                                                : check_application(target);
  } catch (const simulator::Fault& fault) {
    throw Error(
        "the program failed its check in the simulator: {}\n"
        "  note: this is a fault of nnc64 or the toolchain, not of the model\n"
        "  help: {}",
        fault.what(), advice_on_fault(target.program));
  }
}

}  // namespace nnc64::runner
