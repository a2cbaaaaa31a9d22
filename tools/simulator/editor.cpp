#include "tools/simulator/editor.h"

#include <algorithm>

namespace nnc64::simulator {
namespace {

constexpr uint16_t reverse_flag = 0xc7, row_address = 0xd1, cursor_column = 0xd3, quote_flag = 0xd4,
                   cursor_row = 0xd6, text_colour = 0x286, screen_page = 0x288;
constexpr int character_set_register = 0x18;

constexpr std::array<uint8_t, 16> colour_codes{0x90, 0x05, 0x1c, 0x9f, 0x9c, 0x1e, 0x1f, 0x9e,
                                               0x81, 0x95, 0x96, 0x97, 0x98, 0x99, 0x9a, 0x9b};

// Control codes come out reversed, as they do between quotes.
uint8_t screen_code(uint8_t petscii) {
  constexpr std::array<uint8_t, 8> blocks{0x80, 0x20, 0x00, 0x40, 0xc0, 0x60, 0x40, 0x60};
  return petscii == 0xff ? 0x5e : blocks[petscii / 32] + petscii % 32;
}

}  // namespace

int Editor::row() const { return std::min<int>(bus_.ram[cursor_row], Screen::rows - 1); }

int Editor::column() const { return bus_.ram[cursor_column] % Screen::columns; }

uint16_t Editor::address_of(int cell) const { return bus_.ram[screen_page] * 256 + cell; }

void Editor::reset() {
  bus_.ram[reverse_flag] = bus_.ram[quote_flag] = 0;
  bus_.ram[text_colour] = 14;
  bus_.ram[screen_page] = 4;
  blank(0, Screen::cells);
  move_to(0, 0);
}

void Editor::move_to(int row, int column) {
  bus_.ram[cursor_row] = row;
  bus_.ram[cursor_column] = column;
  const uint16_t address = address_of(row * Screen::columns);
  bus_.ram[row_address] = address;
  bus_.ram[row_address + 1] = address >> 8;
}

void Editor::put(int cell, uint8_t code, uint8_t colour) {
  bus_.ram[address_of(cell)] = code;
  bus_.colour_ram[cell] = colour & 15;
}

void Editor::copy(int from, int to) { put(to, bus_.ram[address_of(from)], bus_.colour_ram[from]); }

void Editor::blank(int first, int end) {
  for (int cell = first; cell < end; ++cell) put(cell, ' ', bus_.ram[text_colour]);
}

void Editor::move_by(int cells) {
  int target = cursor() + cells;
  if (target < 0) return;
  if (target >= Screen::cells) {
    for (int cell = Screen::columns; cell < Screen::cells; ++cell) copy(cell, cell - Screen::columns);
    blank(Screen::cells - Screen::columns, Screen::cells);
    target -= Screen::columns;
  }
  move_to(target / Screen::columns, target % Screen::columns);
}

void Editor::rub_out() {
  if (cursor() == 0) return;
  move_by(-1);
  const int last = (row() + 1) * Screen::columns - 1;
  for (int cell = cursor(); cell < last; ++cell) copy(cell + 1, cell);
  blank(last, last + 1);
}

void Editor::control(uint8_t petscii, uint64_t now) {
  const uint8_t character_set = bus_.vic.setting(character_set_register);
  switch (petscii) {
    case 0x0d:
    case 0x8d:
      bus_.ram[reverse_flag] = bus_.ram[quote_flag] = 0;
      move_by(Screen::columns - column());
      break;
    case 0x0e: bus_.vic.write(character_set_register, character_set | 2, now); break;
    case 0x8e: bus_.vic.write(character_set_register, character_set & ~2, now); break;
    case 0x11: move_by(Screen::columns); break;
    case 0x91: move_by(-Screen::columns); break;
    case 0x1d: move_by(1); break;
    case 0x9d: move_by(-1); break;
    case 0x12: bus_.ram[reverse_flag] = petscii; break;
    case 0x92: bus_.ram[reverse_flag] = 0; break;
    case 0x93: blank(0, Screen::cells); [[fallthrough]];
    case 0x13: move_to(0, 0); break;
    case 0x14: rub_out(); break;
    default:
      if (const auto* found = std::find(colour_codes.begin(), colour_codes.end(), petscii);
          found != colour_codes.end()) {
        bus_.ram[text_colour] = found - colour_codes.begin();
      }
  }
}

void Editor::print(uint8_t petscii, uint64_t now) {
  const bool quoted = bus_.ram[quote_flag] && (petscii & 0x7f) != 0x0d && petscii != 0x14;
  if ((petscii & 0x7f) < 0x20 && !quoted) return control(petscii, now);
  if (petscii == '"') bus_.ram[quote_flag] ^= 1;
  put(cursor(), screen_code(petscii) | (bus_.ram[reverse_flag] ? 0x80 : 0), bus_.ram[text_colour]);
  move_by(1);
}

}  // namespace nnc64::simulator
