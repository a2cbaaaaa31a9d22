#include "writer.h"

uint16_t next_token;
uint32_t next_position;

void start_text(void) {
  nnc64_reset();
  next_token = prompt_tokens[0];
  next_position = 0;
}

void write_step(void) {
#if IS_ONE_HOT
  uint16_t i;
  for (i = 0; i != TOKENS; ++i) TOKEN_INPUT[i] = COLD;
  TOKEN_INPUT[next_token] = HOT;
#else
  TOKEN_INPUT[0] = next_token;
#endif
#ifdef POSITION_INPUT
  POSITION_INPUT[0] = next_position;
#endif
  nnc64_invoke();
  ++next_position;
  next_token = is_drawn() ? draw_token() : prompt_tokens[(uint16_t)next_position];
}
