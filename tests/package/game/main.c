#include <stdio.h>

#include "sine.h"
#include "small.h"

int main(void) {
  sine_init();
  small_init();
  sine_input0[0] = small_input0[0] = 65;
  sine_invoke();
  small_invoke();
  printf("%d %d\n", sine_output0[0], small_output0[0]);
  return 0;
}
