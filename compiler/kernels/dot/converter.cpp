#include "compiler/kernels/dot/converter.h"

#include <algorithm>

namespace nnc64::kernels::dot {

std::vector<int64_t> Site::served(const std::vector<int64_t>& values) const {
  return channel ? std::vector{values[*channel]} : values;
}

void Site::read(std::string_view mnemonic, std::string_view name, const std::vector<int64_t>& values,
                int byte) const {
  const std::string operand = tables.operand(name, served(values), byte);
  if (selection == nullptr || operand.starts_with('#')) return code("{} {}", mnemonic, operand);
  const std::string place = fmt::format("{}_selected{}", label, selection->size());
  selection->push_back(fmt::format("lda {} / sta {}+1", operand, place));
  code("{}: {} #0", place, mnemonic);
}

void Site::on_new_channel(std::string lines) const {
  if (selection == nullptr) return code("{}", lines);
  selection->push_back(std::move(lines));
}

int64_t reach_of(const Channel& channel, int64_t bias) {
  return std::max(channel.most + bias, -channel.least - bias);
}

}  // namespace nnc64::kernels::dot
