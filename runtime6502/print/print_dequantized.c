#include "print.h"
#include "print_wide.h"

static uint8_t half; /* the last bit that was shifted out */

static void halve(void) {
  uint8_t i = nnc64_wide_length;
  uint8_t byte;
  nnc64_wide_is_inexact |= half;
  half = 0;
  if (i == 0) return;
  if (nnc64_wide[i - 1] == 1) --nnc64_wide_length;
  do {
    --i;
    byte = nnc64_wide[i] >> 1;
    if (half) byte |= 0x80;
    half = nnc64_wide[i] & 1;
    nnc64_wide[i] = byte;
  } while (i != 0);
}

static void round_off(uint8_t ties_up) {
  if (nnc64_wide_length != 0) ties_up |= nnc64_wide[0] & 1;
  if (half && (ties_up | nnc64_wide_is_inexact)) nnc64_wide_multiply_add(1, 1);
  half = nnc64_wide_is_inexact = 0;
}

void nnc64_wide_shift(int16_t bits, uint8_t ties_up) {
  for (; bits > 0; bits -= 16) nnc64_wide_multiply_add(0x10000, 0);
  for (; bits != 0; ++bits) halve();
  round_off(ties_up);
}

uint8_t nnc64_wide_round_to_float(void) {
  uint8_t bits = 0;
  for (; nnc64_wide_length > 3; ++bits) halve();
  round_off(0);
  return bits;
}

void nnc64_print_dequantized(int32_t value, const nnc64_quantization* quantization, uint8_t places) {
  uint32_t steps = (uint32_t)value - (uint32_t)quantization->zero_point;
  uint8_t is_negative = value < quantization->zero_point;
  int16_t exponent;
  uint8_t i;
  nnc64_wide_set(is_negative ? 0 - steps : steps);
  nnc64_wide_multiply_add(quantization->mantissa, 0);
  exponent = (int16_t)(quantization->exponent + nnc64_wide_round_to_float());
  for (i = places; i != 0; --i) nnc64_wide_multiply_add(10, 0);
  nnc64_wide_shift(exponent, 0);
  nnc64_wide_print(is_negative, places);
}
