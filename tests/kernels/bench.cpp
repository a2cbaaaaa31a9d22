#include "tests/kernels/bench.h"

#include <algorithm>

#include "compiler/assembler/assembler.h"
#include "compiler/fixed/interpreter.h"
#include "compiler/support/text.h"

namespace nnc64::testing {
namespace {

constexpr int first_zero_page_byte = 0x10;
constexpr int code_address = 0x200;

bool is_constant(const fixed::Buffer& buffer) { return buffer.role == fixed::Buffer::Role::constant; }

}  // namespace

Bench::Bench(const kernels::Task& task, const kernels::Kernel& kernel)
    : program_(task.program), step_(task.step) {
  std::vector<simulator::Range> writable{
      {first_zero_page_byte, static_cast<uint32_t>(kernel.zero_page_bytes)}};
  Text equates;
  equates("zero_page = {}\ncompact_runtime = {}", first_zero_page_byte, task.options.compact_runtime ? 1 : 0);
  int top = 0x10000;
  for (const fixed::Buffer& buffer : program_.buffers) {
    top -= buffer.bytes + 37;
    equates("buffer{} = {}", buffer_addresses_.size(), top);
    buffer_addresses_.push_back(top);
    if (!is_constant(buffer))
      writable.push_back({buffer_addresses_.back(), static_cast<uint32_t>(buffer.bytes)});
  }
  top = (top - kernel.workspace_bytes) & ~0xff;
  equates("workspace = {}", top);
  writable.push_back({static_cast<uint16_t>(top), static_cast<uint32_t>(kernel.workspace_bytes)});

  const assembler::Object object({.sources = {{"bench", equates.str()}, {kernel.name, kernel.assembly}}});
  code_bytes_ = object.initialised_bytes();
  const int variables = (top - object.uninitialised_bytes()) & ~0xff;
  if (code_address + code_bytes_ > variables)
    throw Error("the {} kernel does not fit the bench", kernel.name);
  const assembler::Image image = object.link({code_address, variables});
  for (const auto& [start, size] : image.writable)
    writable.push_back({static_cast<uint16_t>(start), static_cast<uint32_t>(size)});
  entry_ = image.symbols.at(task.label);

  machine_.fill_ram(code_bytes_);
  machine_.poke(1, 0x34);
  machine_.write(code_address, image.initialised);
  for (size_t index = 0; index < program_.buffers.size(); ++index)
    machine_.write(buffer_addresses_[index], program_.buffers[index].contents);
  machine_.restrict_writes(writable);
}

::testing::AssertionResult Bench::matches_interpreter(const std::map<int, Bytes>& inputs) {
  fixed::Interpreter interpreter(program_);
  for (const auto& [buffer, bytes] : inputs) {
    interpreter.write(buffer, 0, bytes);
    machine_.write(buffer_addresses_[buffer], bytes);
  }
  interpreter.run(step_);

  std::vector<Bytes> expected;
  for (int buffer = 0; buffer < std::ssize(program_.buffers); ++buffer) {
    Bytes& bytes =
        expected.emplace_back(machine_.read(buffer_addresses_[buffer], program_.buffers[buffer].bytes));
    for (int offset = 0; offset < std::ssize(bytes); ++offset) {
      if (interpreter.is_written(buffer, offset)) bytes[offset] = interpreter.contents(buffer)[offset];
    }
  }
  try {
    cycles_ = static_cast<int64_t>(machine_.call(entry_));
  } catch (const simulator::Fault& fault) {
    return ::testing::AssertionFailure() << fault.what();
  }

  for (size_t buffer = 0; buffer < expected.size(); ++buffer) {
    const Bytes actual = machine_.read(buffer_addresses_[buffer], expected[buffer].size());
    const auto [got, wanted] = std::ranges::mismatch(actual, expected[buffer]);
    if (got != actual.end()) {
      return ::testing::AssertionFailure() << fmt::format("byte {} of buffer {} is {}, not {}",
                                                          got - actual.begin(), buffer, *got, *wanted);
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace nnc64::testing
