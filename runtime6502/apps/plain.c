/* For a model that leaves little room: the samples' results as lines of text. */
#include <string.h>

#include "app.h"

#define LISTED_VALUES 4

#define VIDEO_CONTROL (*(volatile uint8_t*)0xd011)
#define SCREEN_ON 0x10

static void start_page(void) {
  cbm_k_bsout(CLEAR_SCREEN);
  nnc64_print_text("nnc64: " TITLE "\nPlain screen: memory is short.\n\n");
}

#if PRINTS_REAL_VALUES
static void print_results(void) {
  uint8_t i;
#if HAS_CLASSES
  print_class(top_class());
  nnc64_print_text("\n");
#endif
  select_edge(outputs);
  for (i = 0; i != edge.elements && i != LISTED_VALUES; ++i) {
    print_value(value_at(i));
    nnc64_print_symbol(' ');
  }
  nnc64_print_text(i != edge.elements ? "...\nTime " : "\nTime ");
  print_time();
}

static void show_sample(void) {
  start_page();
  nnc64_print_text("Thinking...\n");
#if SHOWS_PROGRESS
  memset(SCREEN + 40 * PROGRESS_ROW + 1, 160, PROGRESS_CELLS); /* black blocks */
  memset(COLOURS + 40 * PROGRESS_ROW + 1, 0, PROGRESS_CELLS);
  timer_bar_speed = PROGRESS_SPEED;
#endif
  run_model();
  print_results();
}
#else
LEAF void brief_print_value(int16_t value);
LEAF void brief_print_seconds(void);

static void print_results(void) {
#if OUTPUT_IS_BYTES
  static uint8_t i;
  nnc64_print_text("Raw output");
  for (i = 0; i != sizeof nnc64_output0 && i != LISTED_VALUES; ++i) brief_print_value(nnc64_output0[i]);
#endif
  nnc64_print_text("\nTime ");
  brief_print_seconds();
  nnc64_print_text(" s");
}

/* The model may work in the screen's RAM. The top bit of the register is not the same to read and to write.
 */
static void show_sample(void) {
  VIDEO_CONTROL &= 0x7f & ~SCREEN_ON;
  run_model();
  start_page();
  print_results();
  VIDEO_CONTROL = (uint8_t)((VIDEO_CONTROL & 0x7f) | SCREEN_ON);
}
#endif

void application(void) {
  uint8_t key;
  cbm_k_bsout(LOWER_CASE);
  do {
    if (sample == 0) nnc64_reset();
    load_sample();
    show_sample();
    check_sample();
    nnc64_print_text(nnc64_self_test == PASSED ? "\nSelf-test passed" : "\nSelf-test FAILED");
    nnc64_print_text("\nSPACE next, Q quit\n");
    key = wait_for_key();
    if (++sample == SAMPLE_COUNT) sample = 0;
  } while (!means_quit(key));
  cbm_k_bsout(CLEAR_SCREEN); /* BASIC's letters would turn the capitals into shapes */
}
