#include "page.h"

#if USES_QUARTER_BLOCKS
const uint8_t quarter_blocks[16] = {32,  126, 124, 226, 123, 97,  255, 236,
                                    108, 127, 225, 251, 98,  252, 254, 160};
#endif

void open_page(const char* keys) {
  BORDER = BACKGROUND = BLACK;
  cbm_k_bsout(LOWER_CASE);
  cbm_k_bsout(CLEAR_SCREEN);
  go(0, 0);
  repeat(BLOCK, LIGHT_BLUE, 40);
  nnc64_print_text(IN_BLUE REVERSED " nnc64: " TITLE NOT_REVERSED);
  go(1, KEYS_ROW);
  nnc64_print_text(keys);
}

void close_page(void) { cbm_k_bsout(CLEAR_SCREEN); }

void clear_row(uint8_t row) {
  go(1, row);
  repeat(BLANK, BLACK, 39);
  go(1, row);
}

void run_with_progress(void) {
#if SHOWS_PROGRESS
  clear_row(STATUS_ROW);
  nnc64_print_text(IN_LIGHT_GREY "Thinking...");
  go(1, PROGRESS_ROW);
  repeat(UPPER_HALF, DARK_GREY, PROGRESS_CELLS);
  timer_bar_speed = PROGRESS_SPEED;
  run_model();
  timer_bar_speed = 0;
  clear_row(PROGRESS_ROW);
#else
  run_model();
#endif
}

void show_status(void) {
  clear_row(STATUS_ROW);
  nnc64_print_text(IN_LIGHT_GREY "Time " IN_WHITE);
  print_time();
  go(23, STATUS_ROW);
  nnc64_print_text(nnc64_self_test == PASSED ? IN_GREEN "Self-test passed" : IN_RED "Self-test FAILED");
}

#if TESTS_AT_START
void run_self_test(void) {
  for (sample = 0; sample != SAMPLE_COUNT; ++sample) {
    load_sample();
    run_with_progress();
    check_sample();
  }
  nnc64_reset();
  show_status();
}
#endif
