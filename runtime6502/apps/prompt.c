/* Asks for each input as a decimal and prints the outputs, in a dialogue that scrolls. */
#include <string.h>

#include "page.h"

#define LAST_ROW (PROGRESS_ROW - 1)
#define LONGEST_NUMBER 20
#define LINE_COLUMNS 35 /* for a name and a number */
#define LISTED_VALUES 16
#define VALUE_COLUMN 15

#if PLOTS
#define KEYS KEY("RETURN", "run") KEY("P", "plot") KEY("Q", "quit")
#else
#define KEYS KEY("RETURN", "enter") KEY("Q", "quit")
#endif

static uint8_t row;
static uint8_t line[LONGEST_NUMBER + 1];
#if NAMED_INPUTS
static const char* name;
#define IS_FULL(length) ((length) == LONGEST_NUMBER || (length) + strlen(name) == LINE_COLUMNS)
#else
#define IS_FULL(length) ((length) == LONGEST_NUMBER)
#endif
static uint8_t number; /* of the input or output value at hand, from 1 */

static void new_line(void) {
  if (row == LAST_ROW) {
    memmove(SCREEN + 40 * FIRST_ROW, SCREEN + 40 * (FIRST_ROW + 1), 40 * (LAST_ROW - FIRST_ROW));
    memmove(COLOURS + 40 * FIRST_ROW, COLOURS + 40 * (FIRST_ROW + 1), 40 * (LAST_ROW - FIRST_ROW));
  } else {
    ++row;
  }
  clear_row(row);
}

static void say(const char* text) {
  new_line();
  nnc64_print_text(text);
}

#if !ELEMENT_SCALES || INPUT_VALUES == 1
static void print_ranges(void) {
  const Edge* input;
  for (input = inputs; input != inputs + INPUT_COUNT; ++input) {
    select_edge(input);
    say(IN_GREY "Range: ");
    print_value(lowest_value());
    nnc64_print_text(" to ");
    print_value(highest_value());
  }
}
#endif

static void introduce(void) {
  open_page(KEYS);
  row = FIRST_ROW - 1;
#if !ELEMENT_SCALES || INPUT_VALUES == 1
  print_ranges();
#endif
}

/* Returns RETURN, or a command key that was pressed on the empty line. */
static uint8_t read_line(void) {
  uint8_t length = 0;
  uint8_t key;
  for (;;) {
    nnc64_print_text(IN_WHITE REVERSED " " NOT_REVERSED "\235");
    key = wait_for_key();
    nnc64_print_text(" \235");
    line[length] = 0;
    if (key == KEY_RETURN || key == KEY_STOP) return key;
    if (length == 0 && key == KEY_Q) return key;
#if PLOTS
    if (length == 0 && key == KEY_P) return key;
#endif
    if (key == KEY_DELETE && length != 0) {
      --length;
      cbm_k_bsout(KEY_LEFT);
    } else if (key >= ' ' && key < 96 && !IS_FULL(length)) {
      if (key == '"') key = '\''; /* a quote would make the KERNAL show control codes */
      line[length] = key;
      ++length;
      cbm_k_bsout(key);
    }
  }
}

static uint8_t ask_for_element(uint8_t index) {
  uint8_t key, outcome;
  for (;;) {
#if NAMED_INPUTS
    say(IN_LIGHT_GREY);
    nnc64_print_text(name);
#elif INPUT_VALUES > 1
    say(IN_LIGHT_GREY "Input ");
    print_count(number);
#else
    say(IN_LIGHT_GREY "Input");
#endif
    nnc64_print_text("? ");
    key = read_line();
    if (key != KEY_RETURN) return key;
    outcome = store_decimal(line, index);
    if (outcome != NOT_A_NUMBER) break;
    say(IN_RED "Type a number, such as 1.57 or -.5");
  }
  if (outcome == CLAMPED) {
    say(IN_YELLOW "Out of range: clamped to ");
    print_value(value_at(index));
  }
  return KEY_RETURN;
}

static uint8_t ask_for_inputs(void) {
  const Edge* input;
  uint8_t i, key;
  number = 1;
#if NAMED_INPUTS
  name = input_names;
#endif
  new_line();
  for (input = inputs; input != inputs + INPUT_COUNT; ++input) {
    select_edge(input);
    for (i = 0; i != edge.elements; ++i, ++number) {
#if ELEMENT_SCALES
      memcpy(&edge.quantization, element_scales + number - 1, sizeof edge.quantization);
#endif
      key = ask_for_element(i);
      if (key != KEY_RETURN) return key;
#if NAMED_INPUTS
      name += strlen(name) + 1;
#endif
    }
  }
  return KEY_RETURN;
}

#if SHOWS_SCORES
static void print_scores(void) {
  uint16_t best = measure_scores();
  uint16_t i;
  for (i = 0; i != edge.elements; ++i) {
    if (i >= LISTED_VALUES && i != best) continue;
    say(i == best ? IN_GREEN : IN_GREY);
    print_class(i);
    go(VALUE_COLUMN, row);
    nnc64_print_width = 9;
    print_value(value_at(i));
    go(28, row);
    draw_bar(SCORES[i], 11, i == best ? LIGHT_GREEN : LIGHT_BLUE);
  }
}
#endif

static void print_outputs(void) {
  const Edge* output = outputs;
  uint16_t i;
#if SHOWS_SCORES
  print_scores();
  ++output;
#elif HAS_CLASSES
  say(IN_GREEN);
  print_class(top_class());
#endif
  for (number = 1; output != outputs + OUTPUT_COUNT; ++output) {
    select_edge(output);
    for (i = 0; i != edge.elements; ++i, ++number) {
      if (number > LISTED_VALUES) {
        say(IN_GREY "and more");
        return;
      }
      say(IN_LIGHT_GREY "Output");
#if OUTPUT_VALUES > 1
      nnc64_print_symbol(' ');
      print_count(number);
#endif
      nnc64_print_text(" " IN_GREEN);
      print_value(value_at(i));
    }
  }
}

void application(void) {
  uint8_t key;
  introduce();
  run_self_test();
  for (;;) {
    key = ask_for_inputs();
    if (means_quit(key)) break;
#if PLOTS
    if (key == KEY_P) {
      plot_curve();
      key = wait_for_key();
      if (means_quit(key)) break;
      introduce();
      show_status();
      continue;
    }
#endif
    run_with_progress();
    print_outputs();
    show_status();
  }
  close_page();
}
