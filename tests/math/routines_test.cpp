// Sweeps each routine of runtime6502/math in the simulator, in both its forms, against gemmlowp or plain
// C++. Every call is also held to the cycles that the routine's header claims.

#include <gemmlowp/fixedpoint/fixedpoint.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "compiler/assembler/assembler.h"
#include "compiler/support/runtime_files.h"
#include "tools/simulator/machine.h"

namespace nnc64 {
namespace {

constexpr int zero_page = 0x40;
constexpr int math_bytes = 20;
enum Cell { math_a = 0, math_b = 4, math_work = 8, math_product = 8, math_high = 12, math_shift = 17 };

struct Operand {
  Cell cell;
  int bytes;
  int64_t value;
};

// From "; Cycles:   at most 255; compact 740".
uint64_t claimed_cycles(std::string_view source, bool compact) {
  std::string_view line = source.substr(source.find("; Cycles:"));
  line = line.substr(0, line.find('\n'));
  const std::string_view key =
      compact && line.find("compact ") != std::string_view::npos ? "compact " : "at most ";
  return std::stoul(std::string(line.substr(line.find(key) + key.size())));
}

// Both extremes, every power of two and its neighbours, and seeded values of every length.
std::vector<int32_t> probes(int random_count) {
  std::vector<int32_t> values;
  for (int bit = 0; bit < 32; ++bit) {
    for (const int64_t near : {-1, 0, 1}) {
      values.push_back(static_cast<int32_t>((int64_t{1} << bit) + near));
      values.push_back(static_cast<int32_t>(near - (int64_t{1} << bit)));
    }
  }
  std::mt19937 random(random_count);
  for (int i = 0; i < random_count; ++i) values.push_back(static_cast<int32_t>(random()) >> (i % 32));
  return values;
}

int32_t tflm_requantize(int32_t value, int32_t mantissa, int shift) {
  const auto raised = static_cast<int32_t>(static_cast<uint32_t>(value) << std::max(shift, 0));
  return gemmlowp::RoundingDivideByPOT(gemmlowp::SaturatingRoundingDoublingHighMul(raised, mantissa),
                                       std::max(-shift, 0));
}

// The parameter is compact_runtime.
class Routines : public ::testing::TestWithParam<bool> {
 protected:
  void load(const std::string& file, const std::string& label = "") {
    const std::string name = label.empty() ? file : label;
    const assembler::Object object(
        {.sources = {{"test", fmt::format("zero_page = {}\ncompact_runtime = {:d}\n.word {}\n", zero_page,
                                          GetParam(), name)}}});
    const assembler::Image image = object.link({0x1000, 0x8000});
    EXPECT_FALSE(GetParam() && image.symbols.contains("square_sum_low"));
    std::vector<simulator::Range> writable{{zero_page, math_bytes}};
    for (const auto& [start, size] : image.writable) {
      writable.push_back({static_cast<uint16_t>(start), static_cast<uint32_t>(size)});
    }
    machine_.fill_ram(1);
    machine_.write(0x1000, image.initialised);
    machine_.restrict_writes(writable);
    entry_ = image.symbols.at(name);
    claimed_ = claimed_cycles(runtime_files().at("math/" + file + ".s"), GetParam());
  }

  void TearDown() override {
    EXPECT_LE(slowest_, claimed_);
    EXPECT_GT(slowest_, claimed_ * 8 / 10) << "the header's claim is loose";
  }

  // Returns the unsigned bytes of `result`. Whatever the routine doesn't take as input is random.
  uint64_t call(std::initializer_list<Operand> operands, Cell result, int bytes, int in_a = -128) {
    for (int i = 0; i < math_bytes; ++i) machine_.poke(zero_page + i, noise_());
    for (const Operand& operand : operands) {
      for (int i = 0; i < operand.bytes; ++i)
        machine_.poke(zero_page + operand.cell + i, operand.value >> (8 * i));
    }
    simulator::Registers& registers = machine_.registers();
    registers.a = in_a == -128 ? noise_() : in_a;
    registers.x = noise_();
    registers.y = noise_();
    registers.status = 0x24 | (noise_() & 0xc3);
    slowest_ = std::max(slowest_, machine_.call(entry_));
    uint64_t value = 0;
    for (int i = bytes; i-- > 0;) value = value << 8 | machine_.peek(zero_page + result + i);
    return value;
  }

  int32_t call_32(int32_t a, int32_t b, int in_a = -128) {
    return static_cast<int32_t>(call({{math_a, 4, a}, {math_b, 4, b}}, math_a, 4, in_a));
  }

 private:
  simulator::Machine machine_;
  std::minstd_rand noise_{1};
  uint16_t entry_ = 0;
  uint64_t claimed_ = 0;
  uint64_t slowest_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Math, Routines, ::testing::Bool(),
                         [](const auto& mode) { return mode.param ? "compact" : "quick"; });

TEST_P(Routines, MultiplyEveryPairOfBytes) {
  load("multiply_8x8");
  for (unsigned a = 0; a < 256; ++a) {
    for (unsigned b = 0; b < 256; ++b)
      ASSERT_EQ(call({{math_a, 1, a}, {math_b, 1, b}}, math_product, 2), a * b);
  }
}

TEST_P(Routines, MultiplyEvery16BitNumber) {
  load("multiply_16x16");
  const std::vector<int32_t> others = probes(301);
  for (uint32_t a = 0; a < 65536; ++a) {
    for (const uint32_t b : {others[a % others.size()] & 0xffffU, a}) {
      ASSERT_EQ(call({{math_a, 2, a}, {math_b, 2, b}}, math_product, 4), a * b);
      ASSERT_EQ(call({{math_a, 2, b}, {math_b, 2, a}}, math_product, 4), a * b);
    }
  }
}

TEST_P(Routines, Multiply32) {
  load("multiply_32x32");
  const std::vector<int32_t> values = probes(64);
  for (const uint32_t a : values) {
    for (const uint32_t b : values)
      ASSERT_EQ(call({{math_a, 4, a}, {math_b, 4, b}}, math_product, 8), uint64_t{a} * b);
  }
}

TEST_P(Routines, MultiplyAndAccumulate) {
  load("multiply_32x32", "multiply_accumulate");
  const std::vector<int32_t> values = probes(32);
  for (const uint32_t a : values) {
    for (const uint32_t b : values) {
      const uint32_t c = a % 2 == 0 ? b * 2654435761U : UINT32_MAX;
      ASSERT_EQ(call({{math_a, 4, a}, {math_b, 4, b}, {math_high, 4, c}}, math_product, 8),
                uint64_t{a} * b + c);
    }
  }
}

// Products of the powers of two and their neighbours include ties of both signs.
TEST_P(Routines, HighMultiply) {
  load("high_multiply");
  const std::vector<int32_t> values = probes(96);
  for (const int32_t a : values) {
    for (const int32_t b : values) {
      ASSERT_EQ(call_32(a, b), gemmlowp::SaturatingRoundingDoublingHighMul(a, b)) << a << " * " << b;
    }
  }
}

TEST_P(Routines, RoundingShift) {
  load("rounding_shift");
  for (int bits = 0; bits < 32; ++bits) {
    const uint32_t unit = uint32_t{1} << bits;
    for (const uint32_t value : probes(300)) {
      const uint32_t tie = value / unit * unit + unit / 2;
      for (const uint32_t tried : {value, tie - 1, tie, tie + 1}) {
        ASSERT_EQ(static_cast<int32_t>(call({{math_a, 4, tried}, {math_shift, 1, bits}}, math_a, 4)),
                  gemmlowp::RoundingDivideByPOT(static_cast<int32_t>(tried), bits))
            << tried << " >> " << bits;
      }
    }
  }
}

TEST_P(Routines, Requantize) {
  load("requantize");
  std::mt19937 random(2);
  for (int shift = -31; shift <= 31; ++shift) {
    for (const int32_t value : probes(64)) {
      const auto any = static_cast<int32_t>(random());
      for (const int32_t mantissa :
           {1 << 30, 3 << 29, INT32_MAX, INT32_MIN, (any & INT32_MAX) | 1 << 30, any >> 3}) {
        ASSERT_EQ(call_32(value, mantissa, shift), tflm_requantize(value, mantissa, shift))
            << value << " * " << mantissa << " << " << shift;
      }
    }
  }
  // Both sides of the steps of a result that fits 10 bits.
  for (int round = 0; round < 4000; ++round) {
    const auto mantissa = static_cast<int32_t>(random() >> 1 | (round % 8 == 0 ? 0 : 1 << 30) | 1 << 20);
    const int shift = -(round % 20);
    const double step = std::ldexp(static_cast<double>(random() % 1024) - 511.5, 31 - shift) / mantissa;
    const int64_t distance = (static_cast<int64_t>(std::abs(step)) >> (11 + round % 7)) + 2;
    for (const int64_t near : {-distance, int64_t{-1}, int64_t{0}, int64_t{1}, distance}) {
      const auto value = static_cast<int32_t>(std::llround(step) + near);
      ASSERT_EQ(call_32(value, mantissa, shift), tflm_requantize(value, mantissa, shift))
          << value << " * " << mantissa << " << " << shift;
    }
  }
  // Every 16-bit sum, with a factor that meets the ties of both roundings.
  for (int32_t value = INT16_MIN; value <= INT16_MAX; ++value) {
    ASSERT_EQ(call_32(value, 3 << 29, -6), tflm_requantize(value, 3 << 29, -6)) << value;
  }
}

TEST_P(Routines, Divide) {
  load("divide");
  const std::vector<int32_t> values = probes(64);
  for (const int32_t a : values) {
    for (const int32_t b : values) {
      if (b > 0) {
        ASSERT_EQ(call_32(a, b), a / b) << a << " / " << b;
      }
    }
  }
}

TEST_P(Routines, Divide64) {
  load("divide_64");
  std::mt19937_64 random(3);
  for (int bits = 0; bits < 63; ++bits) {
    for (const int64_t a : {INT64_MIN, INT64_MAX, int64_t{0}, int64_t{-1}, static_cast<int64_t>(random()),
                            static_cast<int64_t>(random()) >> (bits / 2)}) {
      for (const int64_t b :
           {int64_t{1} << bits, INT64_MAX >> bits, static_cast<int64_t>(random() >> (bits + 1)) | 1}) {
        ASSERT_EQ(static_cast<int64_t>(call({{math_a, 8, a}, {math_work, 8, b}}, math_a, 8)), a / b)
            << a << " / " << b;
      }
    }
  }
}

TEST_P(Routines, LeadingZeros) {
  load("leading_zeros");
  for (const uint32_t value : probes(500))
    ASSERT_EQ(call({{math_a, 4, value}}, math_b, 1), std::countl_zero(value));
}

TEST_P(Routines, AddBias) {
  load("add_bias");
  const std::vector<int32_t> values = probes(32);
  for (const int32_t a : values) {
    for (const int32_t b : values) ASSERT_EQ(call_32(a, b), static_cast<int32_t>(int64_t{a} + b));
  }
}

TEST_P(Routines, Clamp) {
  load("clamp");
  const std::vector<int32_t> values = probes(32);
  size_t next = 0;
  for (const int32_t value : values) {
    for (const int32_t bound : values) {
      const auto [low, high] = std::minmax(bound, values[(next += 37) % (values.size() - 1)]);
      ASSERT_EQ(
          static_cast<int32_t>(call({{math_a, 4, value}, {math_b, 4, low}, {math_work, 4, high}}, math_a, 4)),
          std::clamp(value, low, high));
    }
  }
}

}  // namespace
}  // namespace nnc64
