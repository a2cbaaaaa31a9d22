#include "compiler/kernels/map/fetch.h"

namespace nnc64::kernels::map {
namespace {

// At once, and with autoload, so that the address in RAM and the length stay.
constexpr int fetch_and_rewind = 0xb1;

Operand reu_register(const char* name, int byte = 0) {
  return {.kind = Operand::Kind::memory, .number = byte, .symbol = name};
}

}  // namespace

void prepare_fetches(Code& code) {
  code.move(address_of("math_product", 0).bytes[0], reu_register("reu_c64_address"));
  code.move(immediate(0), reu_register("reu_c64_address", 1));
  code.move(immediate(0), reu_register("reu_length", 1));
  code.move(immediate(2), reu_register("reu_length"));
}

Number fetch_from_reu(Code& code, const std::string& table, int offset, const Number& index, int size) {
  const Operand bank = address_of("(" + table + " >> 16)", offset >> 16 & 255).bytes[0];
  for (int i = 0; i < index.size(); ++i) {
    code("lda", index.bytes[i]);
    if (size == 2) code(i == 0 ? "asl" : "rol");
    if (i < 2) code("sta", reu_register("reu_address", i));
  }
  if (index.size() == 3) {
    code("clc");
    code("adc", bank);
  } else {
    code("lda", bank);
    if (size == 2) code("adc", immediate(0));
  }
  code("sta", reu_register("reu_address", 2));
  code.move(immediate(fetch_and_rewind), reu_register("reu_command"));
  code.instructions.back().outputs = {math_product, math_product + 1};
  code.instructions.back().bound = ".cycles 2";
  return copy(code, cells(math_product, size), size);
}

}  // namespace nnc64::kernels::map
