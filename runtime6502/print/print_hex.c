#include "print.h"
#include "print_wide.h"

void nnc64_print_hex(uint32_t value, uint8_t digits) {
  uint8_t digit;
  while (digits != 0) {
    --digits;
    digit = (uint8_t)(value >> (4 * digits)) & 15;
    /* 65 is the unshifted A, a letter in both character sets. */
    cbm_k_bsout((uint8_t)(digit + (digit < 10 ? '0' : 65 - 10)));
  }
}
