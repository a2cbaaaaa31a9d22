#pragma once

#include <map>
#include <random>
#include <string>

#include "compiler/assembler/assembler.h"

namespace nnc64::testing {

// A .prg with a SYS line, from assembly source.
struct BasicProgram {
  explicit BasicProgram(const std::string& source) {
    const std::string header = ".byte 0, $0b, 8, 0, 0, $9e, \"2061\", 0, 0, 0\n";
    const auto image = assembler::Object({.sources = {{"test", header + source}}}).link({0x0800, 0xc000});
    bytes = {0x01, 0x08};
    bytes.insert(bytes.end(), image.initialised.begin() + 1, image.initialised.end());
    symbols = image.symbols;
  }

  uint16_t operator[](const std::string& label) const { return symbols.at(label); }

  Bytes bytes;
  std::map<std::string, int> symbols;
};

// The same for the same count.
inline Bytes random_bytes(size_t count) {
  std::mt19937 random(count);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = random();
  return bytes;
}

}  // namespace nnc64::testing
