#include "tools/simulator/screen.h"

#include <array>
#include <cctype>
#include <charconv>
#include <map>
#include <optional>

#include "compiler/support/error.h"

namespace nnc64::simulator {
namespace {

constexpr uint8_t reversed = 0x80;

// The nearest shapes to the screen codes, among those that terminal fonts have.
constexpr std::u16string_view upper_case_shapes =
    u"@ABCDEFGHIJKLMNOPQRSTUVWXYZ[£]↑← !\"#$%&'()*+,-./0123456789:;<=>?"
    u"─♠│────││╮╰╯└╲╱┌┐●▁♥▏╭╳○♣▕♦┼▒│π◥"
    u" ▌▄▔▁▏▒▕▒◤▕├▗└┐▂┌┴┬┤▎▍▐▔▀▃┘▖▝┘▘▚";
static_assert(upper_case_shapes.size() == 128);

// Blocks whose reverse is a shape too, in pairs, so that bars and pictures survive in plain text.
constexpr std::u16string_view reverse_shapes = u" █▌▐▄▀▗▛▖▜▝▙▘▟▚▞▔▇▕▉▐▋▀▅";

constexpr std::array<uint32_t, 16> palette{0x000000, 0xffffff, 0x9a4a42, 0x74c4cc, 0x9c4ca8, 0x5eac50,
                                           0x3c34a4, 0xd8e078, 0x9c6430, 0x645000, 0xcc7c74, 0x585858,
                                           0x848484, 0xacf0a0, 0x8478e4, 0xb0b0b0};

char16_t shape(uint8_t code, bool lower_case) {
  code &= ~reversed;
  if (lower_case && code % 64 >= 1 && code % 64 <= 26 && code < 96)
    return (code < 64 ? u'a' : u'A') + code % 64 - 1;
  if (lower_case && (code == 0x5e || code == 0x5f || code == 0x69)) return u'▒';
  if (lower_case && code == 0x64) return u'_';
  if (lower_case && code == 0x7a) return u'✓';
  return upper_case_shapes[code];
}

// Whether `cell` is in a run of reversed cells that holds letters or digits: a heading, not a picture.
bool in_reversed_words(const Bytes& codes, int cell) {
  const int row = cell / Screen::columns;
  for (const int direction : {-1, 1}) {
    for (int at = cell; at >= 0 && at / Screen::columns == row && (codes[at] & reversed); at += direction) {
      const char16_t letter = shape(codes[at], true);
      if (letter < 0x80 && std::isalnum(letter)) return true;
    }
  }
  return false;
}

char16_t plain_shape(const Screen& screen, int cell) {
  const char16_t normal = shape(screen.codes[cell], screen.lower_case);
  if (!(screen.codes[cell] & reversed) || in_reversed_words(screen.codes, cell)) return normal;
  for (size_t at = 0; at < reverse_shapes.size(); at += 2) {
    if (reverse_shapes[at] == normal) return reverse_shapes[at + 1];
  }
  return normal;
}

std::string utf8(char16_t point) {
  const auto tail = [&](int shift) { return static_cast<char>(0x80 | (point >> shift & 0x3f)); };
  if (point < 0x80) return {static_cast<char>(point)};
  if (point < 0x800) return {static_cast<char>(0xc0 | point >> 6), tail(0)};
  return {static_cast<char>(0xe0 | point >> 12), tail(6), tail(0)};
}

std::string terminal_colour(uint8_t colour) {
  const uint32_t rgb = palette[colour % palette.size()];
  return fmt::format("2;{};{};{}", rgb >> 16, rgb >> 8 & 0xff, rgb & 0xff);
}

void trim_end(std::string& text, char unwanted) { text.erase(text.find_last_not_of(unwanted) + 1); }

// Removes one key from the front of `text`, if it starts with one.
std::optional<uint8_t> take_key(std::string_view& text) {
  static const std::map<std::string_view, uint8_t> spellings{
      {"\n", 0x0d},     {"\r", 0x0d},      {"\\n", 0x0d},    {"{return}", 0x0d}, {"{space}", 0x20},
      {"{up}", 0x91},   {"{down}", 0x11},  {"{left}", 0x9d}, {"{right}", 0x1d},  {"{del}", 0x14},
      {"{home}", 0x13}, {"{clear}", 0x93}, {"{stop}", 0x03}, {"{f1}", 0x85},     {"{f2}", 0x89},
      {"{f3}", 0x86},   {"{f4}", 0x8a},    {"{f5}", 0x87},   {"{f6}", 0x8b},     {"{f7}", 0x88},
      {"{f8}", 0x8c}};
  const auto take = [&](size_t length, uint8_t key) {
    text.remove_prefix(length);
    return key;
  };
  for (const auto& [spelling, key] : spellings) {
    if (text.starts_with(spelling)) return take(spelling.size(), key);
  }
  if (uint8_t key = 0; text.starts_with("\\x") && text.size() >= 4 &&
                       std::from_chars(&text[2], text.data() + 4, key, 16).ptr == text.data() + 4) {
    return take(4, key);
  }
  const int letter = std::toupper(static_cast<unsigned char>(text.front()));
  if (letter >= ' ' && letter <= ']' && letter != '\\') return take(1, letter);
  return std::nullopt;
}

}  // namespace

Screen read_screen(ByteView ram, ByteView colour_ram, uint8_t bank, uint8_t layout, uint8_t background) {
  const ByteView codes = ram.subspan((~bank & 3) * 0x4000 + (layout >> 4) * 0x400, Screen::cells);
  Screen screen{.codes = {codes.begin(), codes.end()},
                .background = static_cast<uint8_t>(background & 15),
                .lower_case = (layout & 2) != 0};
  for (const uint8_t colour : colour_ram.first(Screen::cells)) screen.colours.push_back(colour & 15);
  return screen;
}

std::string Screen::text() const {
  std::string text;
  for (int cell = 0; cell < cells; ++cell) {
    text += utf8(plain_shape(*this, cell));
    if (cell % columns < columns - 1) continue;
    trim_end(text, ' ');
    text += '\n';
  }
  trim_end(text, '\n');
  return text.empty() ? text : text + '\n';
}

std::string Screen::coloured_text() const {
  std::string text;
  std::string style;
  for (int cell = 0; cell < cells; ++cell) {
    std::string wanted = fmt::format("\x1b[0;38;{};48;{}{}m", terminal_colour(colours[cell]),
                                     terminal_colour(background), codes[cell] & reversed ? ";7" : "");
    if (cell % columns == 0 || wanted != style) text += wanted;
    style = std::move(wanted);
    text += utf8(shape(codes[cell], lower_case));
    if (cell % columns == columns - 1) text += "\x1b[0m\n";
  }
  return text;
}

Bytes parse_keys(std::string_view text) {
  Bytes keys;
  for (std::string_view rest = text; !rest.empty();) {
    const std::optional<uint8_t> key = take_key(rest);
    if (!key) {
      throw UsageError(
          "a C64 has no key for character {} of the keys to type\n"
          "  help: write special keys as \\n, \\xHH, {{up}}, {{down}}, {{left}}, {{right}}, {{del}} or "
          "{{f1}}",
          text.size() - rest.size() + 1);
    }
    keys.push_back(*key);
  }
  return keys;
}

}  // namespace nnc64::simulator
