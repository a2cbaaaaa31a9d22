#include "print.h"
#include "print_wide.h"

void nnc64_print_text(const char* text) {
  uint8_t c;
  while ((c = (uint8_t)*text) != 0) {
#ifndef __CC65__ /* which has already turned its literals into PETSCII */
    if (c == '\n') {
      c = 13;
    } else if (c == '_') {
      c = 0xa4;
    } else if (c >= 'a' && c <= 'z') {
      c = (uint8_t)(c - 32);
    } else if (c >= 'A' && c <= 'Z') {
      c = (uint8_t)(c + 128);
    }
#endif
    cbm_k_bsout(c);
    ++text;
  }
}
