/* One unsigned number of up to 224 bits, in which decimal and float32 arithmetic can be exact. */
#ifndef NNC64_PRINT_WIDE_H
#define NNC64_PRINT_WIDE_H

#include <stdint.h>

#ifdef __CC65__
/* clang-format off */
#pragma static-locals(on)
/* clang-format on */
#endif

/* Both toolchains' libraries have this call of CHROUT. */
void cbm_k_bsout(unsigned char petscii);

/* These are the same in ASCII and PETSCII. */
#define nnc64_print_symbol(symbol) cbm_k_bsout((unsigned char)(symbol))

#define NNC64_WIDE_BYTES 28

extern uint8_t nnc64_wide[NNC64_WIDE_BYTES]; /* low byte first */
extern uint8_t nnc64_wide_length;            /* without leading zeros */
extern uint8_t nnc64_wide_is_inexact;        /* a division has left a remainder since the last rounding */

/* The next number that is printed is right-aligned in this many columns. */
extern uint8_t nnc64_print_width;

void nnc64_wide_set(uint32_t value);
void nnc64_wide_multiply_add(uint32_t factor, uint32_t addend); /* both up to 2^24; factor not 0 */
uint8_t nnc64_wide_divide(uint32_t divisor);                    /* returns the remainder's low byte */
void nnc64_wide_print(uint8_t is_negative, uint8_t places);     /* as wide / 10^places; leaves 0 */

/* print_dequantized.c */

/* Multiplies by 2^bits. A tie rounds to even, unless `ties_up`. */
void nnc64_wide_shift(int16_t bits, uint8_t ties_up);
/* Rounds to float32's 24 bits, and returns how many were shifted out. */
uint8_t nnc64_wide_round_to_float(void);

#endif
