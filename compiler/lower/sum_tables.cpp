// A rescaled sum is floor(p + q), where the real number p depends on one input and q on the other. That is
// their whole parts, plus one if their fractions carry. Whether they carry depends only on how the 256
// fractions of p are ordered against those of q, so each can be replaced by its rank, which fits a byte.
// This leaves four table reads and no multiplication.
//
// TFLM rounds ties differently on the two sides of zero, which no single p and q can show. So the tables
// are checked for all 65,536 pairs of inputs, and used only if none differs.

#include "compiler/lower/sum_tables.h"

#include <algorithm>

#include "compiler/fixed/arithmetic.h"
#include "compiler/lower/formulas.h"
#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

// The result is (first[a] + second[b]) >> 8.
struct RankTables {
  Numbers first;
  Numbers second;
};

// Tables for ((first[a] + second[b]) * mantissa + rounding) >> bits.
RankTables rank(const Numbers& first, const Numbers& second, int64_t mantissa, int64_t rounding, int bits) {
  const int64_t one = int64_t{1} << bits;
  Numbers fractions;
  for (const int64_t term : first) fractions.push_back(term * mantissa & (one - 1));
  std::ranges::sort(fractions);
  const auto count_below = [&](int64_t fraction) {
    return std::ranges::lower_bound(fractions, fraction) - fractions.begin();
  };

  RankTables tables;
  for (const int64_t term : first) {
    const int64_t p = term * mantissa;
    tables.first.push_back((p >> bits) * 256 + count_below(p & (one - 1)));
  }
  for (const int64_t term : second) {
    const int64_t q = term * mantissa + rounding;
    tables.second.push_back((q >> bits) * 256 + 256 - count_below(one - (q & (one - 1))));
  }
  return tables;
}

// `limits` are those of the output less its zero point.
std::optional<RankTables> exact_rank_tables(const Numbers& first, const Numbers& second,
                                            Multiplier multiplier, Limits limits) {
  if (multiplier.shift >= 0 || multiplier.shift < -30) return std::nullopt;
  const int bits = 31 - multiplier.shift;
  const auto limited = [&](int64_t value) { return std::clamp<int64_t>(value, limits.low, limits.high); };
  const auto is_exact = [&](const RankTables& tables) {
    for (size_t a = 0; a < first.size(); ++a) {
      for (size_t b = 0; b < second.size(); ++b) {
        const int32_t expected = fixed::requantize(static_cast<int32_t>(first[a] + second[b]), multiplier);
        if (limited((tables.first[a] + tables.second[b]) >> 8) != limited(expected)) return false;
      }
    }
    return true;
  };
  // The first rounding moves ties up for positive sums and, in effect, down for negative ones.
  for (const int nudge : {1 << 30, -(1 << 30), 0}) {
    RankTables tables = rank(first, second, multiplier.mantissa, (int64_t{1} << (bits - 1)) + nudge, bits);
    if (is_exact(tables)) return tables;
  }
  return std::nullopt;
}

bool has_wide_wholes(const Numbers& table) {
  return (std::ranges::max(table) >> 8) - (std::ranges::min(table) >> 8) > 255;
}

// The table's entry less 256 * `base`.
Value look_up_from(Lowering& lowering, const Numbers& table, int64_t base, const Value& byte) {
  Numbers wholes;
  Numbers fractions;
  for (const int64_t entry : table) {
    wholes.push_back((entry >> 8) - base);
    fractions.push_back(entry & 255);
  }
  return (lowering.look_up("whole parts", wholes, byte) << 8) + lowering.look_up("ranks", fractions, byte);
}

}  // namespace

bool has_sum_tables(const graph::Graph& graph, const Operator& op) {
  return graph.output(op).type == Type::int8 &&
         (op.opcode == Opcode::add || op.opcode == Opcode::sub || op.opcode == Opcode::squared_difference);
}

Value sum_by_tables(Lowering& lowering, const Operator& op, const Value& first_byte,
                    const Value& second_byte) {
  const Tensor& output = lowering.graph.output(op);
  const CommonScale common(lowering.graph, op);
  Numbers first;
  Numbers second;
  Numbers addends;
  for (int byte = 0; byte < 256; ++byte) {
    first.push_back(common.term(0, fixed::wrap(byte, 1)).constant());
    second.push_back(common.term(1, fixed::wrap(byte, 1)).constant());
    addends.push_back(op.opcode == Opcode::add ? second.back() : -second.back());
  }

  const Limits limits = limits_of(output, op.options.activation);
  const Limits centred{limits.low - output.zero_point(), limits.high - output.zero_point()};
  const std::optional<RankTables> tables =
      op.opcode == Opcode::squared_difference
          ? std::nullopt
          : exact_rank_tables(first, addends, common.output_multiplier(), centred);
  if (!tables) {
    return common.combine(lowering.look_up("terms", first, first_byte),
                          lowering.look_up("terms", second, second_byte));
  }
  // Whole parts start at 0, so as to fit a byte. If some can't, they take in all that the clamp would add.
  int64_t first_base = std::ranges::min(tables->first) >> 8;
  int64_t second_base = std::ranges::min(tables->second) >> 8;
  if (has_wide_wholes(tables->first)) {
    first_base = centred.low - second_base;
  } else if (has_wide_wholes(tables->second)) {
    second_base = centred.low - first_base;
  }
  const Value first_entry = look_up_from(lowering, tables->first, first_base, first_byte);
  const Value sum = first_entry + look_up_from(lowering, tables->second, second_base, second_byte);
  return to_output((sum >> 8) + (first_base + second_base), output, op.options.activation);
}

}  // namespace nnc64::lower
