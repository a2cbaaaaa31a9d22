#include "compiler/kernels/products/product_sums.h"

#include <algorithm>
#include <array>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels {
namespace {

using fixed::Element;
using Op = fixed::Node::Op;

constexpr int most_terms = 127;

// Two digits from -128 to 127 reach this far. A larger weight is taken 65536 too low and put right after.
constexpr int largest_plain_weight = 127 * 257;

struct Rows {
  int count = 0;
  int terms = 0;
  fixed::Access values;
  std::vector<int> weights;
};

std::optional<Rows> rows_of(const fixed::Program& program, const fixed::Map& map) {
  constexpr std::array wanted{Op::load, Op::load, Op::multiply, Op::sum_over};
  if (!std::ranges::equal(map.nodes, wanted, {}, &fixed::Node::op) || map.loops.size() != 1 ||
      map.reduction.size() != 1 || !map.nodes[1].operands.empty() ||
      map.nodes[2].operands != std::vector{0, 1} || map.nodes[3].operands != std::vector{2}) {
    return std::nullopt;
  }
  Rows rows{map.loops[0], map.reduction[0], map.nodes[0].access};
  const fixed::Access& weights = map.nodes[1].access;
  const fixed::Buffer& table = program.buffers[weights.buffer];
  const int size = size_of(weights.element);
  if (rows.terms > most_terms || rows.values.element != Element::int16 ||
      rows.values.strides != std::vector{2 * rows.terms, 2} || map.output.element != Element::int32 ||
      map.output.strides != std::vector{4} || table.role != fixed::Buffer::Role::constant ||
      weights.strides != std::vector{size * rows.terms, size}) {
    return std::nullopt;
  }
  for (int at = 0; at < rows.count * rows.terms; ++at) {
    const int64_t weight = read_element(&table.contents[weights.offset + at * size], weights.element);
    if (weight < INT16_MIN || weight > INT16_MAX) return std::nullopt;
    rows.weights.push_back(static_cast<int>(weight));
  }
  return rows;
}

int64_t triangle(int64_t n) { return n * (n + 1) / 2; }

// The weights' digits, and for each row the start that cancels what sum_products adds besides the products.
void write_tables(Writer& text, const std::string& label, const Rows& rows) {
  Bytes digits;
  Bytes starts(size_t{4} * rows.count);
  for (int row = 0; row < rows.count; ++row) {
    int64_t start = 0;
    for (int term = 0; term < rows.terms; ++term) {
      const int weight = rows.weights[row * rows.terms + term];
      const int64_t low = fixed::wrap(weight, 1);
      const int64_t high = fixed::wrap((weight - low) / 256, 1);
      digits.insert(digits.end(), {static_cast<uint8_t>(low + 128), static_cast<uint8_t>(high + 128)});
      start += 128 * (low + 256 * high) - 257 * (triangle(low) + 256 * triangle(high));
    }
    write_element(&starts[size_t{4} * row], Element::int32, start);
  }
  text.weights(label + "_weights", digits);
  text.table(label + "_starts", starts);
}

std::string address(const fixed::Access& access, int further) {
  return fmt::format("buffer{}{:+}", access.buffer, access.offset + further);
}

}  // namespace

std::optional<Kernel> product_sums_kernel(const Task& task) {
  const auto& map = std::get<fixed::Map>(task.step.primitive);
  const std::optional<Rows> rows = rows_of(task.program, map);
  if (!rows) return std::nullopt;
  // Putting a weight right reads its value after the stores, and only a temporary can lie under those.
  if (task.program.buffers[rows->values.buffer].role == fixed::Buffer::Role::temporary &&
      std::ranges::max(rows->weights) > largest_plain_weight) {
    return std::nullopt;
  }

  Writer text;
  text("{}:", task.label);
  set_word(text, "products_values", address(rows->values, -2));
  set_word(text, "products_weights", task.label + "_weights-2");
  set_word(text, "products_starts", task.label + "_starts");
  set_word(text, "products_output", address(map.output, 0));
  set_word(text, "products_rows", std::to_string(rows->count + (rows->count % 256 == 0 ? 0 : 256)));
  text("        lda #{}\n        sta products_row_bytes\n        jsr sum_products", 2 * rows->terms);
  for (int at = 0; at < std::ssize(rows->weights); ++at) {
    if (rows->weights[at] <= largest_plain_weight) continue;
    text("        clc                     ; weight {} was taken 65536 too low", at);
    for (const int byte : {0, 1}) {
      text("        lda {0}\n        adc {1}\n        sta {0}",
           address(map.output, at / rows->terms * 4 + 2 + byte), address(rows->values, 2 * at + byte));
    }
  }
  text("        rts");
  write_tables(text, task.label, *rows);
  return text.finish();
}

}  // namespace nnc64::kernels
