/* Two models in one program: one computes sines, the other reads a digit. */
#include <stdio.h>
#include <string.h>

#include "digits.h"
#include "sine.h"

static const char* const picture[DIGITS_INPUT0_DIM1] = {
    ".######.", ".....##.", ".....#..", "..#####.", "....#...", "...##...", "...#....", "..##....",
};

/* cc65 has no floats, so these work in thousandths, with the top 12 bits of each scale's mantissa. */
static sine_input0_t quantize_angle(long thousandths) {
  const long step = (SINE_INPUT0_SCALE_MANTISSA >> 12) * 1000;
  const long scaled = thousandths << (-SINE_INPUT0_SCALE_EXPONENT - 12);
  return (sine_input0_t)((scaled + step / 2) / step + SINE_INPUT0_ZERO_POINT);
}

static long dequantize_sine(sine_output0_t value) {
  const long step = (SINE_OUTPUT0_SCALE_MANTISSA >> 12) * 1000;
  return (value - SINE_OUTPUT0_ZERO_POINT) * step / (1L << (-SINE_OUTPUT0_SCALE_EXPONENT - 12));
}

static unsigned read_digit(void) {
  unsigned i;
  unsigned best = 0;
  for (i = 0; i < DIGITS_INPUT0_ELEMENTS; ++i) {
    digits_input0[i] = picture[i / DIGITS_INPUT0_DIM2][i % DIGITS_INPUT0_DIM2] == '#' ? 127 : -128;
  }
  digits_invoke();
  for (i = 1; i < DIGITS_OUTPUT0_ELEMENTS; ++i) {
    if (digits_output0[i] > digits_output0[best]) best = i;
  }
  return best;
}

int main(void) {
  /* The models' zero page is BASIC's, and this program returns to BASIC. --save-zero-page would do the same
   * around every call. */
  static unsigned char basic_zero_page[0x90 - SINE_ZERO_PAGE_FIRST];
  long angle;
  memcpy(basic_zero_page, (void*)SINE_ZERO_PAGE_FIRST, sizeof basic_zero_page);

  sine_init();
  digits_init();
  for (angle = 1000; angle <= 5000; angle += 2000) {
    sine_input0[0] = quantize_angle(angle);
    sine_invoke();
    printf("sin(%ld) = %ld/1000\n", angle / 1000, dequantize_sine(sine_output0[0]));
  }
  printf("the picture shows a %u\n", read_digit());

  memcpy((void*)SINE_ZERO_PAGE_FIRST, basic_zero_page, sizeof basic_zero_page);
  return 0;
}
