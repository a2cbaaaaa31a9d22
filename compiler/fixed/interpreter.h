#pragma once

// Runs fixed-point programs on the host: the definition that lowering and every kernel are tested against.

#include <cstdint>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// Throws Error at an access outside its buffer, a read of memory that nothing wrote, a store to a
// constant, a broken `within` promise, and operands that an operation does not allow.
class Interpreter {
 public:
  // Starts as after `reset`. The program must outlive the interpreter.
  explicit Interpreter(const Program& program);

  // Gives the state its first contents, and makes all temporary buffers unwritten.
  void reset();

  void write(int buffer, int offset, ByteView bytes);
  [[nodiscard]] Bytes read(const TensorPlace& place) const;
  // A whole buffer, unchecked. Bytes that were never written are 0.
  [[nodiscard]] const Bytes& contents(int buffer) const;
  [[nodiscard]] bool is_written(int buffer, int offset) const;

  void run(const Step& step);
  // Every step, with the repeats.
  void run();
  // One inference, on fresh temporary buffers: takes each input's bytes and returns each output's.
  std::vector<Bytes> infer(const std::vector<Bytes>& inputs);

 private:
  class MapRun;

  void forget_temporaries();
  void check_bounds(int buffer, int64_t offset, int64_t bytes) const;
  void check_readable(int buffer, int64_t offset, int64_t bytes) const;
  [[nodiscard]] int64_t load(const Access& access, int64_t displacement) const;
  void store(const Access& access, int64_t displacement, int64_t value);
  [[nodiscard]] std::vector<int8_t> weights_of(const Dot& dot, size_t taps) const;
  void execute(const Map& map);
  void execute(const Dot& dot);
  void execute(const Depthwise& depthwise);
  void execute(const Copy& copy);

  const Program& program_;
  std::vector<Bytes> memory_;
  std::vector<Bytes> written_;
};

}  // namespace nnc64::fixed
