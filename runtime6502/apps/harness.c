/* The benchmark harness. A debugger writes the inputs at nnc64_ready and reads the outputs at nnc64_done. */
#include "start.h"

extern void (*harness_callee)(void);
void harness_run(void); /* no leaf: it calls C */

int main(void) {
  if (!start_model()) return 1;
  harness_callee = nnc64_invoke;
  harness_run();
  return 0;
}
