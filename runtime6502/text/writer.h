/* Writing text with a model. compiler/text does the same on the host, token for token. nnc64 writes
 * text_settings.h and the tables for the model at hand. */
#ifndef WRITER_H
#define WRITER_H

#include <stdint.h>

#include "nnc64.h"
#include "text_settings.h"

#ifdef __CC65__
/* clang-format off */
#pragma static-locals(on)
/* clang-format on */
#endif

/* As in app.h. */
#ifdef __mos__
#define LEAF __attribute__((leaf))
#else
#define LEAF
#endif

#define NO_TOKEN 0xffffU

/* ---- pieces.s ---- */

/* A piece is a length and so many bytes. This bit of the length marks one that stands in for a byte. */
#define BYTE_PIECE 0x80
extern uint8_t piece_buffer[1 + LONGEST_PIECE];
LEAF void fetch_piece(uint16_t token); /* into the buffer */
LEAF uint16_t find_piece(void);        /* that is in the buffer; or NO_TOKEN */

/* ---- tokenizer.c ---- */

extern uint8_t prompt_text[1 + PROMPT_BYTES]; /* a space, then the prompt in UTF-8 */
extern uint16_t prompt_length;                /* without that space */
extern uint16_t prompt_tokens[2 + PROMPT_BYTES];
extern uint16_t prompt_token_count;
/* Returns 0, or else the first byte that no piece spells. */
const uint8_t* tokenize(void);

/* ---- sampler.c ---- */

void start_sampler(uint32_t seed, uint16_t falloff);
uint16_t draw_token(void);

/* ---- writer.c ---- */

extern uint16_t next_token;
extern uint32_t next_position;
#define is_drawn() (next_position >= prompt_token_count) /* whether next_token is the model's own */

void start_text(void); /* with the prompt's tokens */
void write_step(void); /* reads next_token, and finds the one after it */

#endif
