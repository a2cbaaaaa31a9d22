/* The elements of the selected edge as numbers, and the model's answer as a class. */
#include <string.h>

#include "app.h"

int32_t value_at(uint16_t index) {
  static int32_t value;
  const uint8_t* element = edge.data + index * edge.element_bytes;
  uint8_t bytes = edge.element_bytes > 4 ? 4 : edge.element_bytes; /* an int64 is an index, and small */
  value = element[bytes - 1] & edge.sign_bit ? -1 : 0;
  memcpy(&value, element, bytes);
  return value;
}

void print_value(int32_t value) { nnc64_print_dequantized(value, &edge.quantization, edge.places); }

void print_short_value(int32_t value) {
  nnc64_print_width = SHORT_WIDTH;
  nnc64_print_dequantized(value, &edge.quantization, edge.short_places);
}

#if HAS_CLASSES
uint16_t top_class(void) {
#if CLASS_IS_INDEX
  select_edge(outputs);
  return (uint16_t)SCORES[0];
#elif defined(SECOND_CLASS_THRESHOLD)
  select_edge(outputs);
  return value_at(0) >= SECOND_CLASS_THRESHOLD;
#else
  uint16_t best = 0;
  uint16_t i;
  select_edge(outputs);
  for (i = 1; i != edge.elements; ++i) {
    if (SCORES[i] > SCORES[best]) best = i;
  }
  return best;
#endif
}

void print_class(uint16_t index) {
#if NAMED_CLASSES
  const char* name = class_names;
  if (index < NAMED_CLASSES) {
    for (; index != 0; --index) name += strlen(name) + 1;
    nnc64_print_text(name);
    return;
  }
#endif
  nnc64_print_text("Class ");
  print_count(index);
}
#endif

void print_count(uint16_t count) {
  uint16_t unit = 1;
  while (count / unit >= 10) unit *= 10;
  for (; unit != 0; unit /= 10) nnc64_print_symbol('0' + count / unit % 10);
}

void print_time(void) {
  static uint32_t cycles_per_second;
  if (cycles_per_second == 0) cycles_per_second = timer_is_pal() ? 985248 : 1022727;
  nnc64_wide_set(timer_cycles);
  nnc64_wide_multiply_add(1000, cycles_per_second / 2);
  nnc64_wide_divide(cycles_per_second);
  nnc64_wide_print(0, 3);
  nnc64_print_text(" s");
}
