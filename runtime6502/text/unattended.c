/* What `nnc64 generate` runs: a harness that goes on from its built-in prompt. A debugger reads next_token at
 * each nnc64_done. */
#include "start.h"
#include "writer.h"

extern void (*harness_callee)(void);
void harness_run(void); /* no leaf: it calls C */

int main(void) {
  if (!start_model() || tokenize() != 0) return 1;
  start_sampler(SEED, FALLOFF);
  start_text();
  harness_callee = write_step;
  harness_run();
  return 0;
}
