#pragma once

#include "tools/simulator/bus.h"
#include "tools/simulator/screen.h"

namespace nnc64::simulator {

// The KERNAL's screen editor. Its state is in RAM, where the real one keeps it. Rows are never linked into
// 80-column lines.
class Editor {
 public:
  explicit Editor(Bus& bus) : bus_(bus) {}

  void reset();
  void print(uint8_t petscii, uint64_t now);
  void move_to(int row, int column);
  [[nodiscard]] int row() const;
  [[nodiscard]] int column() const;

 private:
  void control(uint8_t petscii, uint64_t now);
  void put(int cell, uint8_t code, uint8_t colour);
  void copy(int from, int to);
  void blank(int first, int end);
  void move_by(int cells);
  void rub_out();
  [[nodiscard]] int cursor() const { return row() * Screen::columns + column(); }
  [[nodiscard]] uint16_t address_of(int cell) const;

  Bus& bus_;
};

}  // namespace nnc64::simulator
