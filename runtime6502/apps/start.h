/* Starting the model. Only the file that holds `main` includes this. */
#ifndef START_H
#define START_H

#include "nnc64.h"

#if NNC64_REU_KILOBYTES
void cbm_k_bsout(unsigned char petscii);

#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)

/* Each compiler has its own code for capitals, but both agree with the C64 in the low five bits. */
static void say(const char* text) {
  uint8_t c;
  while ((c = (uint8_t)*text++) != 0) cbm_k_bsout(c == '\n' ? 13 : c < 64 ? c : (uint8_t)(64 + (c & 31)));
}

/* Returns 0, having said why, if the model cannot run. */
static uint8_t start_model(void) {
  uint8_t status;
  say("\nchecking the reu...\n");
  status = nnc64_init();
  if (status == NNC64_OK) return 1;
  say(status == NNC64_NO_REU ? "no reu found.\n" : "the reu is too small, or does not hold\nthis model.\n");
  say("this program needs a " QUOTE_VALUE(NNC64_REU_KILOBYTES) " kb ram\nexpansion unit, filled from its .reu\n"
      "file or by the loader on its disk.\n");
  return 0;
}
#else
#define start_model() (nnc64_init() == NNC64_OK)
#endif

#endif
