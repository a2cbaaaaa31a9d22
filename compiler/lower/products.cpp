#include "compiler/lower/products.h"

namespace nnc64::lower {
namespace {

int rest_of(size_t bytes) { return bytes == 1 ? 0 : 128; }

Numbers biased_bytes(const Numbers& values, int bytes, int which) {
  Numbers plane;
  for (const int64_t value : values) plane.push_back((value + (1 << (8 * bytes - 1))) >> (8 * which) & 255);
  return plane;
}

}  // namespace

Digits Digits::of_biased(const std::vector<Value>& bytes) {
  Digits number{.rest = rest_of(bytes.size())};
  for (const Value& byte : bytes) number.digits.push_back(byte - 128);
  return number;
}

Digits Digits::of(const Value& number, int bytes) {
  return bytes == 1 ? of_biased({number + 128}) : of_biased({number & 255, (number >> 8) + 128});
}

Value paired(const Digits& a, const Digits& b) {
  Value sum = 0;
  for (int i = 0; i < std::ssize(a.digits); ++i) {
    for (int j = 0; j < std::ssize(b.digits); ++j)
      sum = sum + (triangle(a.digits[i], b.digits[j]) << (8 * (i + j)));
  }
  return sum;
}

Value own_part(Lowering& lowering, const Digits& a, int other_bytes) {
  if (other_bytes == 1) return paired(a, {{0}});
  static const Numbers parts = [] {
    Numbers table;
    for (int64_t digit = INT8_MIN; digit <= INT8_MAX; ++digit)
      table.push_back(257 * fixed::triangle(digit).constant() - rest_of(2) * digit);
    return table;
  }();
  Value sum = 0;
  for (int i = 0; i < std::ssize(a.digits); ++i) {
    const Value byte = a.digits[i] + 128;
    sum = sum +
          ((byte.is_constant() ? parts[byte.constant()] : lowering.look_up_bytes("own parts", parts, byte))
           << (8 * i));
  }
  return sum;
}

Value written_out(const std::vector<Digits>& terms, std::span<const int8_t> weights) {
  const int64_t most_own =
      std::ssize(terms) * fixed::triangle(INT8_MAX).constant();  // keeps each partial sum unsigned
  Value total = 0;
  for (int digit = 0; digit < std::ssize(terms.front().digits); ++digit) {
    Value sum = 0;
    for (size_t at = 0; at < terms.size(); ++at) {
      const Value& x = terms[at].digits[digit];
      const Value pair = triangle(x, weights[at]);
      sum = (at == 0 ? within(pair + most_own, 0, INT32_MAX) : sum + pair) - triangle(x);
    }
    total = total + (sum << (8 * digit)) - (most_own << (8 * digit));
  }
  return total;
}

Digits ConstantFactors::each(Lowering& lowering, const std::vector<int>& strides) const {
  std::vector<Value> bytes;
  bytes.reserve(bytes_);
  for (int which = 0; which < bytes_; ++which)
    bytes.push_back(lowering.each("weights", biased_bytes(values_, bytes_, which), strides));
  return Digits::of_biased(bytes);
}

Numbers ConstantFactors::constant_parts(Lowering& lowering, int terms, int other_bytes) const {
  Numbers parts(values_.size() / terms);
  for (size_t at = 0; at < values_.size(); ++at) {
    const Digits factor = Digits::of(values_[at], bytes_);
    parts[at / terms] +=
        int64_t{factor.rest} * rest_of(other_bytes) - own_part(lowering, factor, other_bytes).constant();
  }
  return parts;
}

}  // namespace nnc64::lower
