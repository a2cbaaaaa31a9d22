// Several models' sources in one program.

#include <gtest/gtest.h>

#include "compiler/assembler/assembler.h"
#include "compiler/support/process.h"
#include "tests/support/environment.h"
#include "tools/simulator/machine.h"

namespace nnc64::assembler {
namespace {

// A routine that leaves the product of two numbers in its zero page.
Object multiplier(const std::string& name, int zero_page, int factor) {
  const std::string text = fmt::format(R"(
zero_page = {}
compact_runtime = 0
step:   .repeat 4, i
        lda factors+i
        sta math_a+i
        lda factors+4+i
        sta math_b+i
        .endrepeat
        lda #>square_sum_low
        jmp multiply_32x32
factors: .dword {}, 1000)",
                                       zero_page, factor);
  return Object({.sources = {{"model", text}},
                 .exports = {{"step", name + "_step"}},
                 .name = name,
                 .shares_runtime = true});
}

class Sharing : public ::testing::Test {
 protected:
  static constexpr int origin = 0x1000;
  static constexpr int product = 8;  // in the zero page

  void run(const Path& program, const std::vector<std::string>& arguments) {
    const ProcessResult result = run_process({program, arguments, folder.path()});
    ASSERT_EQ(result.status, 0) << result.output << result.errors;
  }

  // Both give a program that starts with the addresses of the models' steps.
  Bytes link_with_ca65(const std::vector<Object>& models) {
    std::string table;
    std::string includes;
    for (const Object& model : models) {
      write_text(folder / (model.name() + ".s"), model.ca65_source());
      table += fmt::format(".import _{0}_step\n.word _{0}_step\n", model.name());
      includes += fmt::format(".include \"{}.s\"\n", model.name());
    }
    write_text(folder / "table.s", table);
    write_text(folder / "all.s", includes);
    write_text(folder / "all.cfg",
               "MEMORY { RAM: start = $1000, size = $8000; } SEGMENTS { CODE: load = RAM;"
               "NNC64: load = RAM, align = 256; NNC64_BSS: load = RAM, type = bss, align = 256; }");
    run("cl65", {"-t", "none", "-C", "all.cfg", "-o", "all.bin", "table.s", "all.s"});
    return read_file(folder / "all.bin");
  }

  // LLVM's MSP430 target stands in for llvm-mos.
  Bytes link_with_llvm(const std::vector<Object>& models) {
    std::vector<std::string> arguments{"-T", "all.ld", "--oformat=binary", "-o", "all.bin"};
    std::string table;
    for (const Object& model : models) {
      write_text(folder / "model.s", model.llvm_mos_source());
      arguments.push_back(model.name() + ".o");
      run("llvm-mc", {"-triple", "msp430", "-filetype=obj", "model.s", "-o", arguments.back()});
      table += fmt::format("SHORT({}_step) ", model.name());
    }
    write_text(folder / "all.ld", "SECTIONS { .rodata 0x1000 : { " + table + "*(.rodata.*) } }");
    run("ld.lld", arguments);
    return read_file(folder / "all.bin");
  }

  static int product_of(const Bytes& program, int model, int zero_page) {
    simulator::Machine machine;
    machine.write(origin, program);
    machine.call(program.at(2 * size_t(model)) + 256 * program.at(2 * size_t(model) + 1));
    return machine.peek(zero_page + product) + 256 * machine.peek(zero_page + product + 1);
  }

  TemporaryFolder folder;
};

TEST_F(Sharing, KeepsOneCopyOfWhatIsTheSame) {
  const Object one = multiplier("one", 0x30, 7);
  const Object two = multiplier("two", 0x30, 9);
  const Object elsewhere = multiplier("elsewhere", 0x60, 11);
  for (const bool is_ca65 : {true, false}) {
    const auto link = [&](const std::vector<Object>& models) {
      return is_ca65 ? link_with_ca65(models) : link_with_llvm(models);
    };
    const Bytes alone = link({one});
    EXPECT_EQ(Bytes(alone.begin() + 256, alone.end()), one.link({origin + 256, 0}).initialised);
    const Bytes both = link({one, two});
    EXPECT_LT(both.size(), alone.size() + 320);
    EXPECT_EQ(product_of(both, 0, 0x30), 7000);
    EXPECT_EQ(product_of(both, 1, 0x30), 9000);

    // Another zero page needs other routines, and the same tables.
    const Bytes all = link({elsewhere, two, one});
    EXPECT_LT(all.size(), alone.size() + 2048);
    EXPECT_EQ(product_of(all, 0, 0x60), 11000);
    EXPECT_EQ(product_of(all, 1, 0x30), 9000);
    EXPECT_EQ(product_of(all, 2, 0x30), 7000);
  }
}

}  // namespace
}  // namespace nnc64::assembler
