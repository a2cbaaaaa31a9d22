#include "print.h"
#include "print_wide.h"

#define HIDDEN_BIT 0x800000UL

void nnc64_print_float(uint32_t bits) {
  static const nnc64_quantization in_units_of_the_hidden_bit = {0, 1, -23};
  uint32_t fraction = bits & (HIDDEN_BIT - 1);
  int16_t exponent = (uint8_t)(bits >> 23);
  if (exponent == 255 && fraction != 0) {
    nnc64_print_text("NaN");
    return;
  }
  if (bits >> 31) nnc64_print_symbol('-');
  if (exponent == 255) {
    nnc64_print_text("Inf");
    return;
  }
  if (exponent != 0) {
    fraction |= HIDDEN_BIT;
    exponent -= 127;
  } else if (fraction != 0) {
    exponent = -126;
  }
  nnc64_print_dequantized((int32_t)fraction, &in_units_of_the_hidden_bit, 7);
  nnc64_print_text("*2^");
  nnc64_print_signed(exponent);
}
