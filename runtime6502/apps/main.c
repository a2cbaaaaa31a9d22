#include "app.h"
#include "start.h"

uint8_t wait_for_key(void) {
  uint8_t key;
  do {
    key = cbm_k_getin();
  } while (key == 0);
  return unshifted(key);
}

int main(void) {
  if (start_model()) application();
  return 0;
}
