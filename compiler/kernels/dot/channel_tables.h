#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

// A kernel's constants that have one value for each channel, as tables of bytes that X indexes.
class ChannelTables {
 public:
  explicit ChannelTables(std::string label) : label_(std::move(label)) {}

  // The table that holds byte number `byte` of each value. Equal tables are kept once.
  std::string table(std::string_view name, const std::vector<int64_t>& values, int byte = 0);
  // An operand that reads that byte for channel X: an immediate where all channels agree.
  std::string operand(std::string_view name, const std::vector<int64_t>& values, int byte = 0);

  // Copies channel X's value to `places`, low byte first. Values that lie close together take fewer tables.
  void emit_copy(Writer& code, std::string_view name, std::vector<int64_t> values,
                 const std::vector<std::string>& places);

  void emit(Writer& code) const;

 private:
  std::string label_;
  std::map<Bytes, std::string> labels_;
  std::map<std::string, int> uses_of_name_;
};

bool all_equal(const std::vector<int64_t>& values);

// Byte number `byte` of a two's complement number.
constexpr int byte_of(int64_t value, int byte) { return static_cast<int>((value >> (8 * byte)) & 0xff); }

}  // namespace nnc64::kernels::dot
