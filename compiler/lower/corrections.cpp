#include "compiler/lower/corrections.h"

#include "compiler/lower/plain_formulas.h"

namespace nnc64::lower {

void map_corrected(Lowering& lowering, const Shape& loops, const Access& output, const Value& estimate,
                   const Value& argument, const Corrections& corrections) {
  if (corrections.empty()) return lowering.map(loops, output, estimate);
  Numbers arguments;
  Numbers amounts;
  for (const auto& [wrong, amount] : corrections) {
    arguments.push_back(wrong);
    amounts.push_back(amount);
  }
  std::vector<int> along_list(loops.size() + 1);
  along_list.back() = 1;
  const Value amount = if_zero(argument - lowering.each("corrected arguments", arguments, along_list),
                               lowering.each("corrections", amounts, along_list), 0);
  lowering.map(loops, output, estimate + sum_over(amount), {static_cast<int>(corrections.size())});
}

}  // namespace nnc64::lower
