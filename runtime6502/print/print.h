/* Text and numbers on the C64's screen, with no floating point and no printf. For cc65 and llvm-mos.
 * Everything goes through the KERNAL's CHROUT. Not for use in interrupt handlers. */
#ifndef NNC64_PRINT_H
#define NNC64_PRINT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* print_text.c: a string literal. Capitals need the lower-case character set. */
void nnc64_print_text(const char* text);

/* print_integer.c, with print_wide.c */
void nnc64_print_unsigned(uint32_t value);
void nnc64_print_signed(int32_t value);

/* print_hex.c: the last `digits` digits, from 1 to 8. */
void nnc64_print_hex(uint32_t value, uint8_t digits);

/* A tensor's integer q stands for (q - zero_point) * mantissa * 2^exponent. A model's header has the three
 * as macros that end in _ZERO_POINT, _SCALE_MANTISSA and _SCALE_EXPONENT. */
typedef struct {
  int32_t zero_point;
  uint32_t mantissa; /* from 1 to 2^24 */
  int16_t exponent;
} nnc64_quantization;

/* print_dequantized.c, with print_wide.c: what printf's %.*f makes of the float32 that TFLM's DEQUANTIZE
 * gives. `places` is from 0 to 9. */
void nnc64_print_dequantized(int32_t value, const nnc64_quantization* quantization, uint8_t places);

/* print_float.c, with all but print_hex.c: the bits of an IEEE float32, as in -1.0625000*2^3. The fraction
 * is rounded to 7 places. Subnormals read 0.xxxxxxx*2^-126, and zero 0.0000000*2^0; others Inf and NaN. */
void nnc64_print_float(uint32_t bits);

#ifdef __cplusplus
}
#endif

#endif
