#include "compiler/kernels/map/divide.h"

namespace nnc64::kernels::map {

Number short_quotient(Code& code, const Number& a, const Number& b, fixed::Range divisors,
                      int quotient_bytes) {
  const int top = divisors.bytes() - 1;
  const int bits = 8 * quotient_bytes;
  Number divisor = extended(code, b.as_unsigned(), top + 1);
  for (Operand& byte : divisor.bytes) {
    if (!byte.is_immediate()) byte = code.in_variable(byte);
  }
  // The quotient moves into the low bytes as the dividend moves out of them, into the remainder above.
  // The remainder's top byte stays in A.
  const Number dividend = extended(code, a.as_unsigned(), quotient_bytes + top + 1);
  const Number lower = copy(code, dividend, quotient_bytes + top);
  const Number remainder = lower.part(quotient_bytes, top);
  const Operand again = code.new_label();
  const Operand fits = code.new_label();
  const Operand next = code.new_label();
  const auto keeping_a = [&](auto body) {
    if (top == 0) return;
    const Operand kept = code.stored();
    body();
    code("lda", kept);
  };

  code("lda", dividend.bytes.back());
  code("ldx", immediate(bits));
  code.place_loop(again, bits);
  code.sometimes(bits, [&] {
    for (int i = 0; i < lower.size(); ++i) code(i == 0 ? "asl" : "rol", lower.bytes[i]);
    code("rol");
    if (divisors.high > int64_t{0x80} << (8 * top)) code("bcs", fits);
    code("cmp", divisor.bytes[top]);
    code("bcc", next);
    if (top > 0) code("bne", fits);
    keeping_a([&] { compare(code, remainder, divisor.part(0, top), {0, (int64_t{1} << (8 * top)) - 1}); });
    if (top > 0) code("bcc", next);
    code.place(fits);  // with the carry set
    keeping_a([&] {
      for (int i = 0; i < top; ++i) {
        code("lda", remainder.bytes[i]);
        code("sbc", divisor.bytes[i]);
        code("sta", remainder.bytes[i]);
      }
    });
    code("sbc", divisor.bytes[top]);
    code("inc", lower.bytes[0]);
    code.place(next);
    code("dex");
    code("bne", again);
  });
  return lower.part(0, quotient_bytes);
}

}  // namespace nnc64::kernels::map
