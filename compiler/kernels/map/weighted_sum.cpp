#include "compiler/kernels/map/weighted_sum.h"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Access;
using fixed::Range;
using Kind = Operand::Kind;

constexpr std::array<const char*, 2> triangle_tables = {"triangle_low", "triangle_high"};
constexpr int largest_triangle = 127 * 128 / 2;  // of a digit

// Two digits reach only 32639. A larger weight is stored 65536 too low, and makes that up when it is met.
constexpr int64_t first_oversized = 32640;

int digits_of(Range weights) { return joined(weights, {-1, -1}).bytes(); }
// The number whose every byte is 1.
int64_t ones(int bytes) { return bytes == 1 ? 1 : 257; }
int64_t triangle(int64_t n) { return n * (n + 1) / 2; }

// Calls `visit` with each index of the loops from `first` up to `end`, keeping the rest of `index`.
void for_each_index(const std::vector<int>& counts, size_t first, size_t end, std::vector<int>& index,
                    const std::function<void()>& visit) {
  if (first == end) return visit();
  for (index[first] = 0; index[first] < counts[first]; ++index[first])
    for_each_index(counts, first + 1, end, index, visit);
  index[first] = 0;
}

int offset_at(const Access& access, const std::vector<int>& index) {
  return std::inner_product(index.begin(), index.end(), access.strides.begin(), access.offset);
}

}  // namespace

bool WeightedSums::is_known(const fixed::Node& node) const {
  return node.op == fixed::Node::Op::load && node.operands.empty() &&
         program_.buffers[node.access.buffer].role == fixed::Buffer::Role::constant;
}

bool WeightedSums::suits(const fixed::Node& weight, Range weight_range, Range x_range) const {
  constexpr int least_terms = 4;
  const int size = size_of(weight.access.element);
  const std::vector<int>& strides = weight.access.strides;
  return is_known(weight) && x_range.bytes() <= 2 && size <= 2 && digits_of(weight_range) <= size &&
         std::all_of(strides.begin(), strides.end(), [&](int stride) { return stride % size == 0; }) &&
         std::accumulate(map_.reduction.begin(), map_.reduction.end(), int64_t{1}, std::multiplies<>()) >=
             least_terms;
}

int64_t WeightedSums::element_at(const Access& access, int offset) const {
  return fixed::read_element(&program_.buffers[access.buffer].contents.at(offset), access.element);
}

std::vector<int> WeightedSums::counts() const {
  std::vector<int> all = map_.loops;
  all.insert(all.end(), map_.reduction.begin(), map_.reduction.end());
  return all;
}

// Everything in one sum that doesn't depend on x.
int64_t WeightedSums::first_value(const Sum& sum, const std::vector<int>& row) const {
  const int x_digits = sum.x_range.bytes();
  const int64_t x_bias = sum.x_range.is_signed() ? int64_t{1} << (8 * x_digits - 1) : 0;
  const int64_t x_beyond_digits = 128 * ones(x_digits) - x_bias;
  const int digits = digits_of(sum.weight_range);
  int64_t value = 0;
  std::vector<int> index = row;
  for_each_index(counts(), map_.loops.size(), index.size(), index, [&] {
    int64_t weight = element_at(sum.weights, offset_at(sum.weights, index));
    if (weight >= first_oversized) {
      weight -= 65536;
      value -= 65536 * x_bias;
    }
    value += x_beyond_digits * weight;
    for (int i = 0; i < digits; ++i) {
      const int64_t digit = ((weight + 128 * ones(digits)) >> (8 * i) & 255) - 128;
      value -= (ones(x_digits) * triangle(digit)) << (8 * i);
    }
  });
  const int64_t bias = sum.bias != nullptr ? element_at(*sum.bias, offset_at(*sum.bias, row)) : 0;
  return static_cast<int64_t>(static_cast<uint64_t>(value) + static_cast<uint64_t>(bias));
}

void WeightedSums::start(Sum& sum, int width) {
  std::vector<int> rows = map_.loops;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (sum.weights.strides[i] == 0 && (sum.bias == nullptr || sum.bias->strides[i] == 0)) rows[i] = 1;
  }
  std::vector<int> index(sum.weights.strides.size());
  std::vector<int64_t> first_values;
  for_each_index(rows, 0, rows.size(), index, [&] { first_values.push_back(first_value(sum, index)); });
  std::vector<int> strides = fixed::dense_strides(rows);
  for (size_t i = 0; i < rows.size(); ++i) strides[i] *= rows[i] == 1 ? 0 : 1;

  sum.total = new_number(code_, width);
  for (int i = 0; i < width; ++i) {
    const Operand plane = tables_.add_plane(first_values, i);
    code_.move(plane.is_immediate() ? plane : loops_.address(plane.symbol, 0, strides, 1),
               sum.total.bytes[i]);
  }
  const int64_t most = std::accumulate(map_.reduction.begin(), map_.reduction.end(),
                                       largest_triangle * ones(sum.x_range.bytes()), std::multiplies<>());
  sum.x_triangles = copy(code_, constant(0), std::min(width, Range{0, most}.bytes()));
}

// Each is 128 more than its digit. They lie as the weights did, so that x can share their index.
Number WeightedSums::weight_digits(const Sum& sum) {
  const Access& access = sum.weights;
  const std::vector<int> all = counts();
  int first = access.offset;
  int last = access.offset;
  for (size_t i = 0; i < all.size(); ++i)
    (access.strides[i] < 0 ? first : last) += (all[i] - 1) * access.strides[i];
  const int size = size_of(access.element);
  const int digits = digits_of(sum.weight_range);
  Bytes table(last - first + size);
  for (int at = first; at <= last; at += size) {
    fixed::write_element(&table[at - first], access.element, element_at(access, at) + 128 * ones(digits));
  }
  return loops_.bytes_by_x(tables_.add(std::move(table)), access.offset - first, access.strides, size)
      .part(0, digits);
}

void WeightedSums::add_term(const Sum& sum, const Number& x) {
  const size_t x_digits = x.bytes.size();
  while (pointers_.size() < 2 * x_digits) pointers_.push_back(code_.new_pointer());
  Number x_bytes;  // each 128 more than its digit
  for (size_t i = 0; i < x_digits; ++i) {
    code_("lda", x.bytes[i]);
    if (x.is_signed && i + 1 == x_digits) code_("eor", immediate(0x80));
    code_("sta", variable(pointers_[2 * i]));
    code_("sta", variable(pointers_[2 * i + 1]));
    code_("tay");
    const Operand in_y = code_.new_variable();
    code_("sty", in_y);
    x_bytes.bytes.push_back(variable(pointers_[2 * i]));
    Number own;
    for (const char* table : triangle_tables)
      own.bytes.push_back({Kind::memory_y, 128, nowhere, in_y.variable, table});
    add_to(code_, sum.x_triangles, own.raised(static_cast<int>(i)));
  }

  const Number weight = weight_digits(sum);
  const int top = static_cast<int>(x_digits) - 1;
  const Number& total = sum.total;
  for (int j = 0; j < weight.size(); ++j) {
    const Operand in_y = code_.new_variable();
    const bool needs_y = weight.bytes[j].kind == Kind::pointer;  // its stride is too long for an index
    code_(needs_y ? "lda" : "ldy", weight.bytes[j]);
    if (needs_y) code_("tay");
    code_("sty", in_y);
    if (j == 1 && sum.weight_range.high >= first_oversized) {
      const Operand usual = code_.new_label();
      code_.branch("bne", usual, 1);
      code_.sometimes(1.0 / 256, [&] {
        code_("lda", weight.bytes[0]);
        code_.branch("bmi", usual);
        add_to(code_, total, x_bytes.raised(2));
      });
      code_.place(usual);
    }
    for (int i = top; i >= 0; --i) {
      Number pair;
      for (const int half : {0, 1})
        pair.bytes.push_back({Kind::pointer, 0, pointers_[2 * i + half], in_y.variable});
      add_to(code_, total, pair.raised(i + j));
    }
  }
}

void WeightedSums::finish(const Sum& sum) {
  for (int j = 0; j < digits_of(sum.weight_range); ++j)
    subtract_from(code_, sum.total, sum.x_triangles.raised(j));
}

void WeightedSums::prepare() {
  for (size_t i = 0; i < pointers_.size(); ++i) {
    code_.move(address_of(triangle_tables[i % 2], 0).bytes[1], variable(pointers_[i] + 1));
  }
}

}  // namespace nnc64::kernels::map
