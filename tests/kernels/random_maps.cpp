#include "tests/kernels/random_maps.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"
#include "compiler/fixed/interpreter.h"
#include "compiler/support/error.h"

namespace nnc64::testing {
namespace {

using fixed::Access;
using fixed::Buffer;
using fixed::Element;
using fixed::Value;

class MapMaker {
 public:
  explicit MapMaker(std::mt19937_64& random) : random_(random) {}

  // Throws if the map breaks one of the interpreter's rules.
  StepCase make(int most_rounds) {
    may_reduce_ = between(0, 2) == 0;
    if (may_reduce_) reduction_ = counts(std::min(most_rounds, one_of({4, 20, 300})));
    for (const int count : reduction_) most_rounds /= count;
    loops_ = counts(most_rounds);

    Value result = formula(one_of({0, 1, 1, 2, 2, 3, 4}), false);
    const Access output = access(element(), loops_, Buffer::Role::temporary, 0);
    if (between(0, 7) == 0) result = wrap(result, 4) + wrap(load(output), 4);
    program_.steps = {{fixed::make_map(loops_, output, result, reduction_)}};

    StepCase made{program_};
    for (int run = 0; run < 2; ++run) {
      std::map<int, Bytes>& inputs = made.inputs.emplace_back();
      fixed::Interpreter interpreter(made.program);
      for (int i = 0; i < std::ssize(program_.buffers); ++i) {
        if (program_.buffers[i].role == Buffer::Role::constant) continue;
        inputs[i] = data(elements_[i], program_.buffers[i].bytes, 64);
        interpreter.write(i, 0, inputs[i]);
      }
      interpreter.run(made.program.steps[0]);
    }
    return made;
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  int one_of(std::initializer_list<int> values) { return values.begin()[random_() % values.size()]; }
  Element element() { return static_cast<Element>(one_of({0, 0, 0, 1, 2, 2, 3, 4, 4, 5})); }

  // Often at or beside a power of two.
  int64_t number(int most_bits) {
    const int bits = between(1, most_bits);
    const uint64_t pattern = between(0, 2) == 0 ? (uint64_t{1} << 63) : random_();
    return (static_cast<int64_t>(pattern) >> (64 - bits)) ^ one_of({0, 0, -1, 1});
  }

  Bytes data(Element type, int size, int most_bits) {
    Bytes bytes(size);
    const int bits = std::min({most_bits, 8 * size_of(type), 45});
    for (int at = 0; at + size_of(type) <= size; at += size_of(type)) {
      const int64_t any = static_cast<int64_t>(random_()) >> (64 - bits);
      write_element(&bytes[at], type, between(0, 1) == 0 ? any : number(bits));
    }
    return bytes;
  }

  std::vector<int> counts(int most) {
    std::vector<int> made;
    for (int loops = between(0, 3); loops > 0; --loops) {
      made.push_back(std::min(most, one_of({1, 2, 2, 3, 4, 5, 8, 16, 37, 64, 128, 256, 257, 300, 513})));
      most /= made.back();
    }
    return made;
  }

  // In a new buffer, with `spare` elements on both sides for an index to reach.
  Access access(Element type, const std::vector<int>& loops, Buffer::Role role, int spare) {
    const int size = size_of(type);
    Access made{static_cast<int>(program_.buffers.size()), type, spare * size,
                fixed::dense_strides(loops, size)};
    const int kind = between(0, 5);
    int end = made.offset + (spare + 1) * size;
    for (size_t i = 0; i < loops.size(); ++i) {
      int& stride = made.strides[i];
      if (kind == 0) stride = -stride;
      if (kind >= 4)
        stride = between(0, 1) == 0 ? stride * between(-1, 2) : size * one_of({0, 0, 1, -1, 3, 64, -70});
      if (std::abs(stride) * loops[i] > 5000 || (spare > 0 && kind < 4)) stride = 0;
      end += (loops[i] - 1) * std::abs(stride);
      if (stride < 0) made.offset -= (loops[i] - 1) * stride;
    }
    int total = end;
    for (const Buffer& buffer : program_.buffers) total += buffer.bytes;
    if (total > 24000) throw Error("the buffers are too large");
    const bool is_constant = role == Buffer::Role::constant;
    program_.buffers.push_back({"", end, role, is_constant ? data(type, end, between(2, 45)) : Bytes{}});
    elements_.push_back(type);
    return made;
  }

  Access source(bool in_reduction, int spare) {
    std::vector<int> loops = loops_;
    if (in_reduction) loops.insert(loops.end(), reduction_.begin(), reduction_.end());
    const bool is_constant = between(0, spare > 0 ? 1 : 3) == 0;
    return access(element(), loops, is_constant ? Buffer::Role::constant : Buffer::Role::temporary, spare);
  }

  Value formula(int depth, bool in_reduction) {
    // Reductions don't nest, so once there is one, terms can't borrow from outside.
    const std::vector<Value>& earlier =
        earlier_[in_reduction && (has_reduced_ || between(0, 1) == 0) ? 1 : 0];
    if (!earlier.empty() && between(0, 4) == 0) return earlier[random_() % earlier.size()];
    Value made = depth == 0 ? load(source(in_reduction, 0)) : operation(depth - 1, in_reduction);
    earlier_[in_reduction ? 1 : 0].push_back(made);
    return made;
  }

  Value operation(int depth, bool in_reduction) {
    const auto any = [&] { return formula(between(0, 2) == 0 ? 0 : depth, in_reduction); };
    if (may_reduce_ && !in_reduction && between(0, 1) == 0) {
      const Value term = formula(std::min(depth, 2), true);
      const Value other = between(0, 1) == 0 ? formula(1, true) << one_of({0, 8, 16}) : 0;
      has_reduced_ = true;
      if (!other.is_constant()) return sum_over(between(0, 1) == 0 ? term - other : other + term);
      return between(0, 2) == 0 ? maximum_over(term) : sum_over(term);
    }
    const Value a = any();
    const Value b = between(0, 1) == 0 ? any() : Value(number(one_of({4, 9, 17, 33})));
    const Value a32 = wrap(a, one_of({2, 3, 4, 4}));
    const auto count = [&](int low, int high) {
      return b.is_constant() ? between(low, high) : clamp(b, low, high);
    };
    const int mantissa =
        one_of({1 << 30, 3 << 29, between(0, INT32_MAX - 1), between(1 << 30, INT32_MAX - 1)});
    const int64_t bound = number(18);
    switch (between(0, 27)) {
      case 0: return a + b;
      case 1: return a - b;
      case 2: return b - a;
      case 3:
      case 4: return between(0, 3) == 0 ? wrap(a, 2) * (b & 511) : a * b;
      case 5: return a / maximum(b, 1);
      case 6: return minimum(a, b);
      case 7: return maximum(a, b);
      case 8: return a & b;
      case 9: return a << count(0, 20);
      case 10: return a >> count(0, one_of({9, 20, 70}));
      case 11: return rounding_shift(a32, count(0, 31));
      case 12: return high_multiply(a32, wrap(b, 4));
      case 13: return requantize(a32, wrap(b, 4), clamp(any(), -31, 31));
      case 14:
      case 15: return requantize(a32, mantissa, between(0, 1) == 0 ? between(-31, 31) : between(-10, 2));
      case 16: return clamp(requantize(a32, mantissa, between(-18, 1)) + bound % 128, -128, 127);
      case 17: return leading_zeros(a);
      case 18: {
        const Value test = between(0, 1) == 0 ? a : a * between(-2, 5);
        if (between(0, 2) == 0) return if_negative(test, -test, test);
        const int chance = one_of({0, 4, 32, 128, 224});
        return if_negative(test, b, any(), chance);
      }
      case 19: return wrap(a, between(1, 8));
      case 20: return if_negative(a - bound, b, within(a, bound, INT64_MAX));
      case 21: return triangle(wrap(a, 1), wrap(b, 1));
      case 22:
        return (a & ((int64_t{1} << between(1, 31)) - 1)) / ((b & ((int64_t{1} << between(1, 30)) - 1)) + 1);
      case 23: return clamp(a, bound, bound + one_of({1, 200, 255, 256, 65534, 65535}));
      case 24:
        return requantize(wrap(a, between(1, 3)), b & INT32_MAX,
                          clamp(any(), between(-31, -3), between(-3, 7)));
      case 25: return ((a * between(1, 40000) >> between(0, 20)) + between(0, 2)) >> between(1, 9);
      case 26: return requantize(-(a & (between(0, 1) == 0 ? 63 : INT32_MAX)), 1 << 30, between(-20, 0));
      default: {
        const int spare = one_of({5, 128, 300});
        const Value index = clamp(a, one_of({-spare, 0, 2}), spare - 1);
        return load(source(in_reduction, spare), index);
      }
    }
  }

  std::mt19937_64& random_;
  fixed::Program program_;
  std::vector<Element> elements_;  // of each buffer
  std::vector<int> loops_;
  std::vector<int> reduction_;
  std::array<std::vector<Value>, 2> earlier_;  // outside and inside a reduction
  bool may_reduce_ = false;
  bool has_reduced_ = false;
};

}  // namespace

StepCase random_map(unsigned seed, int most_rounds) {
  std::mt19937_64 random(seed);
  for (;;) {
    try {
      return MapMaker(random).make(most_rounds);
    } catch (const Error&) {
      continue;  // an overflow, most likely: draw another
    }
  }
}

int random_map_count() {
  const char* wanted = std::getenv("NNC64_RANDOM_MAPS");
  return wanted != nullptr ? std::stoi(wanted) : 450;
}

}  // namespace nnc64::testing
