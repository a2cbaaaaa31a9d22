#include "print.h"
#include "print_wide.h"

void nnc64_print_unsigned(uint32_t value) {
  nnc64_wide_set(value);
  nnc64_wide_print(0, 0);
}

void nnc64_print_signed(int32_t value) {
  uint8_t is_negative = value < 0;
  nnc64_wide_set(is_negative ? 0 - (uint32_t)value : (uint32_t)value);
  nnc64_wide_print(is_negative, 0);
}
