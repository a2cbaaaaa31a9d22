/* Asks for a prompt, and lets the model go on from it. */
#include "wrap.h"
#include "writer.h"

#define PROMPT_KEYS KEY("RETURN", "write") KEY("CRSR", "change") IN_YELLOW "STOP" IN_GREY " quit"
#define SHOWN_BYTES (TEXT_COLUMNS - 3)
#define TIME_COLUMN 1
#define TEMPERATURE_COLUMN 16
#define LARGEST_SEED 0x7fffffffUL

extern const uint16_t temperatures[TEMPERATURES]; /* in hundredths */
extern const uint16_t falloffs[TEMPERATURES];

static uint8_t temperature = FIRST_TEMPERATURE;
static uint32_t seed = SEED;

/* values.c has the like, but would take kilobytes from the model. */
static void print_number(uint32_t number) {
  static uint8_t digits[10];
  uint8_t count = 0;
  do {
    digits[count++] = (uint8_t)(number % 10);
  } while ((number /= 10) != 0);
  while (count != 0) nnc64_print_symbol('0' + digits[--count]);
}

static void print_hundredths(uint16_t hundredths) {
  uint8_t fraction = (uint8_t)(hundredths % 100);
  print_number(hundredths / 100);
  nnc64_print_symbol('.');
  nnc64_print_symbol('0' + fraction / 10);
  nnc64_print_symbol('0' + fraction % 10);
}

void print_time(void) {
  static uint16_t hundredth;
  if (hundredth == 0) hundredth = timer_is_pal() ? 9852 : 10227;
  print_hundredths((uint16_t)((timer_cycles + hundredth / 2) / hundredth));
  nnc64_print_text(" s");
}

static void show_time(void) {
  go(TIME_COLUMN, STATUS_ROW);
  nnc64_print_text(IN_WHITE);
  print_time();
  nnc64_print_text(IN_LIGHT_GREY "/token ");
}

static void show_settings(void) {
  clear_row(STATUS_ROW);
  show_time();
  go(TEMPERATURE_COLUMN, STATUS_ROW);
  nnc64_print_text("Temp " IN_WHITE);
  print_hundredths(temperatures[temperature]);
  nnc64_print_text(seed < 10000000UL ? IN_LIGHT_GREY " Seed " IN_WHITE : IN_LIGHT_GREY " #" IN_WHITE);
  print_number(seed);
}

static void show_keys(const char* keys) {
  clear_row(KEYS_ROW);
  nnc64_print_text(keys);
}

static void show_prompt(void) {
  uint16_t i = prompt_length > SHOWN_BYTES ? prompt_length - SHOWN_BYTES : 0;
  go(1, PROGRESS_ROW);
  put('>', YELLOW);
  put(BLANK, WHITE);
  while (i != prompt_length) put(screen_code(prompt_text[++i]), WHITE);
  put(BLOCK, WHITE);
  if (prompt_length < SHOWN_BYTES) put(BLANK, WHITE);
}

/* Of a key in PETSCII, or 0. */
static uint8_t typed_ascii(uint8_t key) {
  if (key >= 65 && key <= 90) return (uint8_t)(key + 32);
  if (key >= 193 && key <= 218) return (uint8_t)(key - 128);
  if (key == 128 + KEY_SPACE) return KEY_SPACE;
  return key >= KEY_SPACE && key <= 93 ? key : 0;
}

/* Returns 0 if the user quits. */
static uint8_t edit_prompt(void) {
  uint8_t key;
  clear_row(PROGRESS_ROW);
  for (;;) {
    show_prompt();
    do {
      key = cbm_k_getin();
    } while (key == 0);
    if (key == KEY_RETURN || key == KEY_STOP) return key == KEY_RETURN;
    if (typed_ascii(key) != 0) {
      if (prompt_length != PROMPT_BYTES) prompt_text[++prompt_length] = typed_ascii(key);
    } else if (key == KEY_DELETE) {
      if (prompt_length != 0) --prompt_length;
    } else {
      if (key == KEY_UP && temperature != TEMPERATURES - 1) ++temperature;
      if (key == KEY_DOWN && temperature != 0) --temperature;
      if (key == KEY_RIGHT && seed != LARGEST_SEED) ++seed;
      if (key == KEY_LEFT && seed != 0) --seed;
      show_settings();
    }
  }
}

static void write_story(void) {
  uint16_t left = MOST_TOKENS;
  show_keys(KEY("Any key", "stop"));
  clear_row(PROGRESS_ROW);
  start_paragraph();
  wrap_text(prompt_text + 1, prompt_length, WHITE);
  start_sampler(seed, falloffs[temperature]);
  start_text();
  timer_callee = write_step;
  while (left != 0 && cbm_k_getin() == 0) {
#if SHOWS_PROGRESS
    go(1, PROGRESS_ROW);
    repeat(UPPER_HALF, DARK_GREY, PROGRESS_CELLS);
    timer_bar_speed = PROGRESS_SPEED;
#endif
    timer_run();
    show_time();
    if (!is_drawn()) continue;
    if (next_token == START_TOKEN || next_token == END_TOKEN) break;
    fetch_piece(next_token);
    wrap_text(piece_buffer + 1, piece_buffer[0] & (BYTE_PIECE - 1), LIGHT_GREEN);
    --left;
  }
  show_keys(PROMPT_KEYS);
}

void application(void) {
  const uint8_t* unspelled;
  open_page(PROMPT_KEYS);
  run_self_test();
  if (nnc64_self_test == PASSED) show_settings();
  while (edit_prompt()) {
    clear_row(STATUS_ROW);
    nnc64_print_text(IN_LIGHT_GREY "Reading...");
    unspelled = tokenize();
    if (unspelled != 0) {
      go(1, STATUS_ROW);
      nnc64_print_text(IN_RED "The vocabulary has no piece for ");
      go(33, STATUS_ROW);
      put('"', GREY);
      put(screen_code(*unspelled), WHITE);
      put('"', GREY);
      continue;
    }
    show_settings();
    write_story();
    prompt_length = 0;
    seed = (seed + 1) & LARGEST_SEED;
    show_settings();
  }
  close_page();
}
