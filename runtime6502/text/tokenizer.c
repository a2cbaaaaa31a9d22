#include <string.h>

#include "writer.h"

/* The prompt's own first token. */
#if START_TOKEN == NO_TOKEN
#define FIRST 0
#else
#define FIRST 1
#endif

uint16_t prompt_length = GIVEN_PROMPT_BYTES;
uint16_t prompt_tokens[2 + PROMPT_BYTES];
uint16_t prompt_token_count;

/* `kind` is 0 or BYTE_PIECE. */
static uint16_t look_up(const uint8_t* text, uint8_t bytes, uint8_t kind) {
  if (bytes > LONGEST_PIECE) return NO_TOKEN;
  piece_buffer[0] = bytes | kind;
  memcpy(piece_buffer + 1, text, bytes);
  return find_piece();
}

#if JOINS_PAIRS
extern const uint16_t piece_ranks[]; /* the best score has 0 */
static uint16_t joins[2 + PROMPT_BYTES];

/* Notes the piece that a token and the next spell together. */
static void note_join(uint16_t first) {
  static uint8_t both[2 * LONGEST_PIECE];
  uint8_t bytes;
  joins[first] = NO_TOKEN;
  if (first + 1 == prompt_token_count) return;
  fetch_piece(prompt_tokens[first]);
  bytes = piece_buffer[0];
  if (bytes & BYTE_PIECE) return;
  memcpy(both, piece_buffer + 1, bytes);
  fetch_piece(prompt_tokens[first + 1]);
  if (piece_buffer[0] & BYTE_PIECE) return;
  memcpy(both + bytes, piece_buffer + 1, piece_buffer[0]);
  joins[first] = look_up(both, (uint8_t)(bytes + piece_buffer[0]), 0);
}

static void join_pairs(void) {
  uint16_t i, best, best_rank, token;
  for (i = FIRST; i != prompt_token_count; ++i) note_join(i);
  for (;;) {
    best = best_rank = NO_TOKEN;
    for (i = FIRST; i != prompt_token_count; ++i) {
      token = joins[i];
      if (token == NO_TOKEN || piece_ranks[token] >= best_rank) continue;
      best_rank = piece_ranks[token];
      best = i;
    }
    if (best == NO_TOKEN) return;
    token = joins[best];
    i = 2 * (--prompt_token_count - best);
    memmove(prompt_tokens + best, prompt_tokens + best + 1, i);
    memmove(joins + best, joins + best + 1, i);
    prompt_tokens[best] = token;
    note_join(best);
    if (best != FIRST) note_join(best - 1);
  }
}
#endif

const uint8_t* tokenize(void) {
  const uint8_t* text = prompt_text + !ADDS_SPACE;
  uint16_t left = prompt_length + ADDS_SPACE;
  uint16_t token;
  uint8_t bytes;
  prompt_tokens[0] = OPENING_TOKEN;
  prompt_token_count = 1;
  if (prompt_length == 0) return 0;
  for (prompt_token_count = FIRST; left != 0; left -= bytes) {
#if JOINS_PAIRS
    bytes = 1;
    while (bytes != 4 && bytes != left && (text[bytes] & 0xc0) == 0x80) ++bytes;
    token = look_up(text, bytes, 0);
#else
    bytes = left < LONGEST_PIECE ? (uint8_t)left : LONGEST_PIECE;
    while ((token = look_up(text, bytes, 0)) == NO_TOKEN && bytes != 1) --bytes;
#endif
    if (token == NO_TOKEN) {
      bytes = 1;
      token = look_up(text, 1, BYTE_PIECE);
      if (token == NO_TOKEN) return text;
    }
    prompt_tokens[prompt_token_count++] = token;
    text += bytes;
  }
#if JOINS_PAIRS
  join_pairs();
#endif
  return 0;
}
