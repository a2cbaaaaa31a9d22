#include "writer.h"

/* levels.s */
extern const uint8_t* levels_address;
extern uint8_t level_weights[2 * 256];
extern uint8_t top_level;
extern uint32_t level_budget;
LEAF uint16_t find_top_level(void);
LEAF uint16_t spend_on_levels(void);

#define MORE_THAN_ALL_WEIGHTS 0xffffffffUL

static uint32_t random_state;
static uint8_t is_greedy;

void start_sampler(uint32_t seed, uint16_t falloff) {
  uint16_t weight = 0xffffU;
  uint8_t distance = 0;
  random_state = (seed + 1) * 2654435761UL;
  do {
    level_weights[distance] = (uint8_t)weight;
    (level_weights + 256)[distance] = (uint8_t)(weight >> 8);
    if (weight != 0) weight = (uint16_t)((uint32_t)weight * falloff >> 16);
  } while (++distance != 0);
  is_greedy = falloff < 2;
}

#if LOGIT_BYTES == 2
static uint8_t levels[TOKENS];

static void find_levels(void) {
  int16_t top = nnc64_output0[0];
  uint16_t i, distance;
  for (i = 1; i != TOKENS; ++i) {
    if (nnc64_output0[i] > top) top = nnc64_output0[i];
  }
  for (i = 0; i != TOKENS; ++i) {
    distance = (uint16_t)((uint16_t)top - (uint16_t)nnc64_output0[i]) >> LEVEL_SHIFT;
    levels[i] = distance > 255 ? 0 : (uint8_t)(255 - distance);
  }
  levels_address = levels;
}
#else
#define find_levels() (levels_address = (const uint8_t*)nnc64_output0)
#endif

uint16_t draw_token(void) {
  uint16_t best;
  find_levels();
  best = find_top_level();
  if (is_greedy || top_level == 0) return best;
  level_budget = MORE_THAN_ALL_WEIGHTS;
  spend_on_levels();
  random_state ^= random_state << 13;
  random_state ^= random_state >> 17;
  random_state ^= random_state << 5;
  level_budget = random_state % (MORE_THAN_ALL_WEIGHTS - level_budget);
  return spend_on_levels();
}
