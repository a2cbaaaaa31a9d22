/* Draws the sine model's curve down the screen. llvm-mos has floats, so the scales can be used as they are.
 */
#include <stdio.h>

#include "sine.h"

int main(void) {
  int row;
  sine_init();
  for (row = 0; row < 24; ++row) {
    const float angle = (float)row * 0.26f;
    int column;
    sine_input0[0] = (sine_input0_t)((int)(angle / SINE_INPUT0_SCALE + 0.5f) + SINE_INPUT0_ZERO_POINT);
    sine_invoke();
    column = 19 + (int)(17.0f * SINE_OUTPUT0_SCALE * (float)(sine_output0[0] - SINE_OUTPUT0_ZERO_POINT));
    while (column-- > 0) putchar(' ');
    puts("*");
  }
  return 0;
}
