#include "compiler/kernels/map/tables.h"

#include <algorithm>

namespace nnc64::kernels::map {

std::string Tables::label(size_t table) const { return fmt::format("{}_table{}", kernel_label_, table); }

std::string Tables::add(Bytes bytes) {
  const size_t found = std::find(tables_.begin(), tables_.end(), bytes) - tables_.begin();
  if (found == tables_.size()) tables_.push_back(std::move(bytes));
  return label(found);
}

Operand Tables::add_plane(const std::vector<int64_t>& entries, int byte) {
  Bytes plane;
  for (const int64_t entry : entries) plane.push_back(static_cast<uint8_t>(entry >> (8 * byte)));
  if (std::count(plane.begin(), plane.end(), plane[0]) == std::ssize(plane)) return immediate(plane[0]);
  return {.kind = Operand::Kind::memory, .symbol = add(std::move(plane))};
}

void Tables::write(Writer& writer) const {
  for (size_t i = 0; i < tables_.size(); ++i) writer.table(label(i), tables_[i]);
}

}  // namespace nnc64::kernels::map
