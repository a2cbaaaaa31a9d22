#include "compiler/kernels/dot/channel_tables.h"

#include <algorithm>
#include <functional>

namespace nnc64::kernels::dot {

bool all_equal(const std::vector<int64_t>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

std::string ChannelTables::table(std::string_view name, const std::vector<int64_t>& values, int byte) {
  Bytes bytes;
  for (const int64_t value : values) bytes.push_back(byte_of(value, byte));
  const auto [place, is_new] = labels_.try_emplace(bytes, fmt::format("{}_{}{}", label_, name, byte));
  const int uses = is_new ? ++uses_of_name_[place->second] : 0;
  if (uses > 1) place->second += fmt::format("_{}", uses);
  return place->second;
}

std::string ChannelTables::operand(std::string_view name, const std::vector<int64_t>& values, int byte) {
  const int first = byte_of(values.front(), byte);
  const bool agree =
      std::ranges::all_of(values, [&](int64_t value) { return byte_of(value, byte) == first; });
  return agree ? fmt::format("#{}", first) : table(name, values, byte) + ",x";
}

void ChannelTables::emit_copy(Writer& code, std::string_view name, std::vector<int64_t> values,
                              const std::vector<std::string>& places) {
  const auto [least, most] = std::ranges::minmax(values);
  const bool counts_from_least = most - least <= UINT16_MAX && least >> 16 != most >> 16;
  if (counts_from_least) {
    for (int64_t& value : values) value -= least;
    code("clc");
  }
  for (int byte = 0; byte < std::ssize(places); ++byte) {
    code("lda {}", operand(name, values, byte));
    if (counts_from_least) code("adc #{}", byte_of(least, byte));
    code("sta {}", places[byte]);
  }
}

void ChannelTables::emit(Writer& code) const {
  for (const auto& [bytes, label] : labels_) {
    code.table(label, bytes, bytes.size() <= 64 ? Alignment::in_page : Alignment::anywhere);
  }
}

}  // namespace nnc64::kernels::dot
