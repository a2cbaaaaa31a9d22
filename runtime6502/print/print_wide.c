#include "print_wide.h"

uint8_t nnc64_wide[NNC64_WIDE_BYTES];
uint8_t nnc64_wide_length;
uint8_t nnc64_wide_is_inexact;
uint8_t nnc64_print_width;

void nnc64_wide_set(uint32_t value) {
  nnc64_wide_length = nnc64_wide_is_inexact = 0;
  nnc64_wide_multiply_add(1, value);
}

void nnc64_wide_multiply_add(uint32_t factor, uint32_t addend) {
  uint8_t i;
  for (i = 0; addend != 0 || i < nnc64_wide_length; ++i) {
    if (i < nnc64_wide_length) addend += factor * nnc64_wide[i];
    nnc64_wide[i] = (uint8_t)addend;
    addend >>= 8;
  }
  nnc64_wide_length = i;
}

/* Long division in binary: the dividend's bits leave each byte at the top as the quotient's come in. */
uint8_t nnc64_wide_divide(uint32_t divisor) {
  uint32_t remainder = 0;
  uint8_t i = nnc64_wide_length;
  uint8_t byte, bit;
  while (i != 0) {
    --i;
    byte = nnc64_wide[i];
    for (bit = 8; bit != 0; --bit) {
      remainder <<= 1;
      if (byte & 0x80) ++remainder;
      byte = (uint8_t)(byte << 1);
      if (remainder >= divisor) {
        remainder -= divisor;
        ++byte;
      }
    }
    nnc64_wide[i] = byte;
    if (byte == 0 && (uint8_t)(i + 1) == nnc64_wide_length) --nnc64_wide_length;
  }
  if (remainder != 0) nnc64_wide_is_inexact = 1;
  return (uint8_t)remainder;
}

void nnc64_wide_print(uint8_t is_negative, uint8_t places) {
  static uint8_t text[60]; /* backwards; the largest float32 product with 9 places takes all of it */
  uint8_t length = 0;
  uint8_t digit;
  do {
    if (length == places && length != 0) {
      text[length] = '.';
      ++length;
    }
    digit = (uint8_t)(nnc64_wide_divide(10) | '0');
    text[length] = digit;
    ++length;
  } while (nnc64_wide_length != 0 || length <= places);
  if (is_negative) {
    text[length] = '-';
    ++length;
  }
  for (; nnc64_print_width > length; --nnc64_print_width) nnc64_print_symbol(' ');
  nnc64_print_width = 0;
  do {
    --length;
    nnc64_print_symbol(text[length]);
  } while (length != 0);
}
