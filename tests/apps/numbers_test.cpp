// Printing and reading numbers on the C64, against the host's printf and strtof.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "compiler/apps/apps.h"
#include "compiler/graph/edges.h"
#include "compiler/support/runtime_files.h"
#include "compiler/toolchain/toolchain.h"
#include "tools/simulator/machine.h"

namespace nnc64 {
namespace {

using graph::Type;

// At each key it clears the screen and does what the key and its variables say.
constexpr std::string_view driver = R"(
#include "app.h"
Edge edge;
int32_t value, zero_point, mantissa, exponent, places, element_bytes, sign_bit;
uint8_t typed[24];
uint8_t rounds;
#ifndef __CC65__
__attribute__((noinline))
#endif
void rest(void) { ++*(volatile uint8_t*)&rounds; }
int main(void) {
  uint8_t key;
  for (;;) {
    rest();
    while ((key = cbm_k_getin()) == 0) continue;
    cbm_k_bsout(147);
    edge.quantization.zero_point = zero_point;
    edge.quantization.mantissa = (uint32_t)mantissa;
    edge.quantization.exponent = (int16_t)exponent;
    edge.data = (uint8_t*)&value;
    edge.element_bytes = (uint8_t)element_bytes;
    edge.sign_bit = (uint8_t)sign_bit;
    if (key == 1) nnc64_print_unsigned((uint32_t)value);
    if (key == 2) nnc64_print_signed(value);
    if (key == 3) nnc64_print_hex((uint32_t)value, (uint8_t)places);
    if (key == 4) nnc64_print_dequantized(value, &edge.quantization, (uint8_t)places);
    if (key == 5) nnc64_print_float((uint32_t)value);
    if (key == 6) nnc64_print_unsigned(store_decimal(typed, 0));
    if (key == 7) nnc64_print_text("\016Mixed Case\nnext line");
  }
}
)";

enum Action : uint8_t { as_unsigned = 1, as_signed, as_hex, dequantized, as_float, store_decimal, text };
enum Outcome : uint8_t { not_a_number, in_range, clamped };

class Numbers : public ::testing::Test {
 protected:
  Numbers() {
    static const toolchain::Linked linked = link_driver();
    symbols_ = linked.symbols;
    machine_.fill_ram(1);
    machine_.start({.program = linked.prg});
    machine_.run_to(symbols_.at("rest"));
  }

  static toolchain::Linked link_driver() {
    std::vector<assembler::Source> files = apps::print_library();
    for (const std::string name : {"app.h", "quantize.c"}) {
      files.push_back({name, std::string(runtime_files().at("apps/" + name))});
    }
    files.push_back({"nnc64.h", ""});
    files.push_back({"settings.h", "enum { INPUT_COUNT = 1, OUTPUT_COUNT = 1, SAMPLE_COUNT = 1 };\n"});
    files.push_back({"driver.c", std::string(driver)});
    return toolchain::link(toolchain::find(),
                           {.c_files = files, .object = assembler::Object({}), .c_stack_bytes = 64});
  }

  void set(const std::string& name, int64_t value) {
    Bytes bytes(4);
    store_integer(Type::int32, bytes, 0, value);
    machine_.write(symbols_.at(name), bytes);
  }

  void set_quantization(float scale, int zero_point) {
    int exponent = 0;
    set("mantissa", static_cast<int>(std::ldexp(std::frexp(scale, &exponent), 24)));
    set("exponent", exponent - 24);
    set("zero_point", zero_point);
  }

  std::string shown(Action action, int64_t value = 0, int places = 0) {
    set("value", value);
    set("places", places);
    machine_.type(Bytes{action});
    machine_.run_to(symbols_.at("rest"));
    std::string screen = machine_.screen().text();
    if (action != text) std::erase(screen, '\n');
    for (size_t at = 0; (at = screen.find("↑")) != std::string::npos;) screen.replace(at, 3, "^");
    return screen;
  }

  std::pair<int, int64_t> typed(const std::string& number, Type type) {
    set("element_bytes", size_of(type));
    set("sign_bit", type == Type::uint8 ? 0 : 0x80);
    machine_.write(symbols_.at("typed"), Bytes(number.c_str(), number.c_str() + number.size() + 1));
    const int outcome = std::stoi(shown(store_decimal));
    return {outcome, load_integer(type, machine_.read(symbols_.at("value"), 4), 0)};
  }

  float random_scale() { return std::exp(std::uniform_real_distribution<float>(-14, 4)(random_)); }

  std::mt19937 random_{5};

 private:
  simulator::Machine machine_;
  std::map<std::string, int> symbols_;
};

std::string lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(c));
  return text;
}

TEST_F(Numbers, TextKeepsItsCaseAndLines) { EXPECT_TRUE(shown(text).starts_with("Mixed Case\nnext line")); }

TEST_F(Numbers, IntegersMatchPrintf) {
  std::vector<uint32_t> values;
  for (const uint64_t base : {2, 10}) {
    for (uint64_t power = 1; power <= UINT32_MAX; power *= base) {
      for (const uint32_t value : {power - 1, power, -power}) values.push_back(value);
    }
  }
  for (int i = 0; i < 50; ++i) values.push_back(random_());
  for (const uint32_t value : values) {
    EXPECT_EQ(shown(as_unsigned, value), std::to_string(value));
    EXPECT_EQ(shown(as_signed, value), std::to_string(static_cast<int32_t>(value)));
    EXPECT_EQ(lowered(shown(as_hex, value, 8)), fmt::format("{:08x}", value));
    EXPECT_EQ(lowered(shown(as_hex, value, 3)), fmt::format("{:03x}", value & 0xfff));
  }
}

TEST_F(Numbers, DequantizedValuesMatchPrintf) {
  const auto check = [&](int32_t value, float scale, int zero_point, int places) {
    set_quantization(scale, zero_point);
    ASSERT_EQ(shown(dequantized, value, places),
              fmt::format("{:.{}f}", double{graph::dequantize(value, scale, zero_point)}, places))
        << value << " at scale " << scale;
  };
  for (int value = -128; value < 128; ++value) check(value, 1.0F / 256, -128, 4 + value % 4);  // full of ties
  for (int i = 0; i < 600; ++i) {
    const int32_t value = static_cast<int32_t>(random_()) >> i % 4 * 8;
    check(value, random_scale(), static_cast<int8_t>(random_()), i % 10);
  }
  check(INT32_MIN, 1.5e29F, 127, 9);
  check(INT32_MAX, 1e-30F, -128, 9);
}

std::string spelled(float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Inf" : "Inf";
  const int exponent = value == 0 ? 0 : std::max(std::ilogb(value), -126);
  return fmt::format("{:.7f}*2^{}", std::ldexp(double{value}, -exponent), exponent);
}

TEST_F(Numbers, FloatsShowTheirFractionAndExponent) {
  shown(text);  // for the lower-case letters
  EXPECT_EQ(shown(as_float, std::bit_cast<uint32_t>(8.5F)), "1.0625000*2^3");
  EXPECT_EQ(shown(as_float, 0), "0.0000000*2^0");
  EXPECT_EQ(shown(as_float, 1), "0.0000001*2^-126");
  std::vector<uint32_t> patterns = {0x007fffff, 0x00800000, 0x3f800001, 0x3fffffff, 0x7f7fffff,
                                    0x7f800000, 0x7f800001, 0x7fc00000, 0};
  for (int i = 0; i < 100; ++i) patterns.push_back(random_());
  for (const uint32_t pattern : patterns) {
    for (const uint32_t bits : {pattern, pattern ^ 0x80000000}) {
      EXPECT_EQ(shown(as_float, bits), spelled(std::bit_cast<float>(bits)));
    }
  }
}

// Decimals within a few float32 steps of a rounding boundary are where a shortcut would show.
TEST_F(Numbers, TypedDecimalsQuantizeAsOnTheHost) {
  constexpr Type types[] = {Type::int8, Type::uint8, Type::int16, Type::int32};
  for (int i = 0; i < 800; ++i) {
    const Type type = types[i % 4];
    const float scale = i % 7 == 0 ? 0.125F : random_scale();
    const auto any_value = [&] {
      return std::uniform_int_distribution(lowest(type), highest(type))(random_);
    };
    const int zero_point = size_of(type) == 1 ? static_cast<int>(any_value()) : 0;
    const double nudge = 1 + (static_cast<int>(random_() % 9) - 4) * 2e-8;
    const double boundary = (static_cast<double>(any_value() - zero_point) + 0.5) * scale * nudge;
    const std::string number = fmt::format("{:.{}f}", boundary, random_() % 18).substr(0, 20);
    set_quantization(scale, zero_point);
    ASSERT_EQ(typed(number, type).second, graph::quantize(std::stof(number), scale, zero_point, type))
        << number << " at scale " << scale;
  }
}

TEST_F(Numbers, TypingIsCheckedAndClamped) {
  using Result = std::pair<int, int64_t>;
  set_quantization(0.25F, 3);
  EXPECT_EQ(typed("-.5", Type::int8), Result(in_range, 1));
  EXPECT_EQ(typed(" +2. ", Type::int8), Result(in_range, 11));
  EXPECT_EQ(typed("-0", Type::int8), Result(in_range, 3));
  EXPECT_EQ(typed(".0000000000000000001", Type::int8), Result(in_range, 3));
  EXPECT_EQ(typed("31.1", Type::int8), Result(in_range, 127));
  EXPECT_EQ(typed("31.125", Type::int8), Result(clamped, 127));
  EXPECT_EQ(typed("-33", Type::int8), Result(clamped, -128));
  EXPECT_EQ(typed("1073741824", Type::int8), Result(clamped, 127));
  EXPECT_EQ(typed("99999999999999999999", Type::int16), Result(clamped, 32767));
  for (const char* bad : {"", "-", ".", "1.2.3", "1 2", "--1", "1E3", "1,5", "ABC"}) {
    EXPECT_EQ(typed(bad, Type::int8).first, not_a_number) << bad;
  }
}

}  // namespace
}  // namespace nnc64
