#include "compiler/media/compress.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace nnc64::media {
namespace {

constexpr int longest_token = 255;
constexpr int distance_step = 128;
constexpr int farthest_match = 255 * distance_step;

int number_bits(int number) {
  return 2 * static_cast<int>(std::bit_width(static_cast<unsigned>(number))) - 1;
}
int distance_number(int distance) { return (distance - 1) / distance_step + 1; }

enum class TokenKind : uint8_t { literals, repeat, match };

struct Token {
  TokenKind kind = TokenKind::literals;
  int length = 0;
  int distance = 0;  // for literals, that of the last match

  [[nodiscard]] bool allows_repeat() const {
    return kind == TokenKind::literals && length > 0 && length < longest_token;
  }
};

// Chooses the tokens as a shortest path. What a token costs depends on the distance that it may repeat, so
// each position keeps several ways to arrive there.
class Parser {
 public:
  explicit Parser(ByteView plain) : plain_(plain), size_(static_cast<int>(plain.size())), ways_(size_ + 1) {
    std::vector<int> latest(0x10000, -1);
    for (int at = 0; at + 1 < size_; ++at)
      earlier_pair_.push_back(std::exchange(latest[plain[at] | plain[at + 1] << 8], at));
    earlier_pair_.push_back(-1);
  }

  std::vector<Token> tokens() {
    ways_[0][0].bits = 0;
    for (int at = 0; at < size_;) {
      add_literal_and_repeats(at);
      const int longest = add_matches(at);
      at += longest >= surely_best_length ? longest : 1;
    }
    std::vector<Token> result;
    for (int at = size_, index = 0; at > 0; at -= result.back().length) {
      result.push_back(ways_[at][index].last);
      index = ways_[at][index].before;
    }
    std::ranges::reverse(result);
    return result;
  }

 private:
  static constexpr int ways_kept = 8, candidates_tried = 400, surely_best_length = 128;
  // A token's first bit, and a charge for the time that the 6502 spends on it.
  static constexpr int token_bits = 1 + 2;
  static constexpr int unreached = 1 << 30;

  struct Way {
    int bits = unreached;
    Token last;
    int before = 0;  // which of the ways to the start of `last`
  };

  [[nodiscard]] int common_length(int at, int distance) const {
    const ByteView ahead = plain_.subspan(at, std::min(longest_token, size_ - at));
    const uint8_t* behind = ahead.data() - distance;
    return static_cast<int>(std::mismatch(ahead.begin(), ahead.end(), behind).first - ahead.begin());
  }

  // Keeps the cheapest ways in order, and of those that leave the same choices only one.
  void offer(int at, const Way& way) {
    auto& ways = ways_[at];
    if (way.bits >= ways.back().bits) return;
    auto* place = std::find_if(ways.begin(), ways.end() - 1, [&](const Way& other) {
      return other.last.distance == way.last.distance &&
             other.last.allows_repeat() == way.last.allows_repeat();
    });
    if (place->bits <= way.bits) return;
    for (; place != ways.begin() && place[-1].bits > way.bits; --place) *place = place[-1];
    *place = way;
  }

  void add_literal_and_repeats(int at) {
    for (int index = 0; index < ways_kept && ways_[at][index].bits != unreached; ++index) {
      const auto& [bits, last, before] = ways_[at][index];
      if (!last.allows_repeat()) {
        offer(at + 1,
              {bits + token_bits + number_bits(1) + 8, {TokenKind::literals, 1, last.distance}, index});
        continue;
      }
      offer(at + 1, {bits + 8 + number_bits(last.length + 1) - number_bits(last.length),
                     {TokenKind::literals, last.length + 1, last.distance},
                     before});
      for (int length = last.distance == 0 ? 0 : common_length(at, last.distance); length > 0; --length)
        offer(at + length,
              {bits + token_bits + number_bits(length), {TokenKind::repeat, length, last.distance}, index});
    }
  }

  // Returns the longest length. A match that is no longer than a nearer one counts only if it goes on after
  // a short gap, as in unrolled code.
  int add_matches(int at) {
    int longest = 1;
    int from = earlier_pair_[at];
    for (int tried = 0;
         from >= 0 && at - from <= farthest_match && tried < candidates_tried && longest < longest_token;
         ++tried, from = earlier_pair_[from]) {
      const int distance = at - from;
      const int length = common_length(at, distance);
      if (length <= longest && !resumes(at + length, distance)) continue;
      const int bits = ways_[at][0].bits + token_bits + number_bits(distance_number(distance)) + 7;
      for (int taken = std::min(longest + 1, length); taken <= length; ++taken)
        offer(at + taken, {bits + number_bits(taken - 1), {TokenKind::match, taken, distance}, 0});
      longest = std::max(longest, length);
    }
    return longest;
  }

  [[nodiscard]] bool resumes(int gap, int distance) const {
    constexpr int longest_gap = 3;
    for (int at = gap + 1; at <= gap + longest_gap && at < size_; ++at) {
      if (plain_[at] == plain_[at - distance]) return true;
    }
    return false;
  }

  ByteView plain_;
  int size_;
  std::vector<int> earlier_pair_;  // where the two bytes at each position last stood
  std::vector<std::array<Way, ways_kept>> ways_;
};

std::vector<Token> only_literals(int size) {
  std::vector<Token> tokens;
  for (; size > 0; size -= longest_token) tokens.push_back({.length = std::min(size, longest_token)});
  return tokens;
}

class StreamWriter {
 public:
  void bit(bool set) {
    if (mask_ == 0) {
      bits_at_ = bytes.size();
      bytes.push_back(0);
      mask_ = 0x80;
    }
    if (set) bytes[bits_at_] |= mask_;
    mask_ >>= 1;
  }

  void number(unsigned value) {
    bit(value > 1);
    rest_of_number(value);
  }

  void match(const Token& token) {
    number(distance_number(token.distance));
    bytes.push_back(2 * ((token.distance - 1) % distance_step) + (token.length > 2 ? 1 : 0));
    rest_of_number(token.length - 1);
  }

  Bytes bytes;

 private:
  void rest_of_number(unsigned value) {
    for (unsigned digit = std::bit_floor(value) >> 1; digit != 0; digit >>= 1) {
      bit((value & digit) != 0);
      bit(digit > 1);
    }
  }

  size_t bits_at_ = 0;
  uint8_t mask_ = 0;
};

}  // namespace

Stream compress(ByteView plain, Packing packing) {
  Stream stream;
  StreamWriter writer;
  size_t at = 0;
  for (const Token& token :
       packing == Packing::packed ? Parser(plain).tokens() : only_literals(static_cast<int>(plain.size()))) {
    if (at > 0) writer.bit(token.kind == TokenKind::match);
    if (token.kind == TokenKind::match) {
      writer.match(token);
    } else {
      writer.number(token.length);
    }
    if (token.kind == TokenKind::literals)
      writer.bytes.insert(writer.bytes.end(), &plain[at], &plain[at] + token.length);
    at += token.length;
    if (at + stream.gainful_stream_bytes > stream.gainful_plain_bytes + writer.bytes.size()) {
      stream.gainful_plain_bytes = at;
      stream.gainful_stream_bytes = writer.bytes.size();
    }
  }
  stream.bytes = std::move(writer.bytes);
  return stream;
}

}  // namespace nnc64::media
