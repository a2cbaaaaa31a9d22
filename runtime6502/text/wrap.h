/* The story's part of the screen: it wraps at spaces, and scrolls. */
#ifndef WRAP_H
#define WRAP_H

#include "page.h"

#define TEXT_COLUMNS 38

/* Of an ASCII character, in the lower-case set. */
uint8_t screen_code(uint8_t ascii);

void start_paragraph(void);
void wrap_text(const uint8_t* utf8, uint16_t bytes, uint8_t colour);

#endif
