#pragma once

#include <random>
#include <string>
#include <utility>

#include "compiler/support/text.h"

namespace nnc64::testing {

// Writes a subroutine `main` of nested loops, branches, early exits and calls. What it does depends on the
// zero page from `data` on, and it leaves a trace of its path there.
class RandomCode {
 public:
  static constexpr int data = 0x20;
  static constexpr int data_bytes = 16;
  static constexpr int zero_page_bytes = 32;  // with the loops' counters

  explicit RandomCode(uint32_t seed) : random_(seed) {
    text_("zero_page = {}", data);
    subroutine("main", 0);
  }

  [[nodiscard]] std::string text() const { return text_.str() + subroutines_; }

 private:
  static constexpr int deepest = 4;

  int below(int limit) { return static_cast<int>(random_() % limit); }
  std::string label() { return fmt::format("label{}", labels_++); }
  int cell() { return data + below(data_bytes); }

  void subroutine(const std::string& name, int depth) {
    text_(".segment \"CODE\"\n{}:", name);
    block(depth);
    text_("rts");
  }

  void block(int depth) {
    for (int left = 1 + below(4); left > 0; --left) {
      switch (depth == deepest ? 0 : below(5)) {
        case 0: straight(); break;
        case 1: choice(depth + 1); break;
        case 2: call(depth + 1); break;
        default: loop(depth + 1);
      }
    }
  }

  void straight() {
    for (int left = 1 + below(below(4) == 0 ? 30 : 3); left > 0; --left)
      text_("adc {}\nsta {}\n{}", cell(), cell(),
            below(2) == 0 ? "tax\niny" : "eor a:$f0f0,x\ntya\nstx zero_page");
  }

  void choice(int depth) {
    const std::string other = label();
    const std::string end = label();
    text_("cmp {}\nbcc {}", cell(), other);
    block(depth);
    text_("jmp {}\n{}:", end, other);
    if (below(2) == 0) block(depth);
    text_("{}:", end);
  }

  void call(int depth) {
    const std::string name = label();
    text_("jsr {}", name);
    Text caller = std::exchange(text_, {});
    subroutine(name, depth);
    subroutines_ += std::exchange(text_, std::move(caller)).str();
  }

  void loop(int depth) {
    const std::string head = label();
    const std::string middle = label();
    const std::string end = label();
    const int rounds = 1 + below(6);
    const int counter = data + data_bytes + depth;
    text_("lda #{}\nsta {}", rounds, counter);
    if (below(4) == 0) text_("bit {}\nbmi {}", cell(), middle);
    text_("{}:\n.passes {}", head, rounds);
    block(depth);
    if (below(4) == 0) text_("cmp {}\nbmi {}", cell(), end);
    text_("{}:", middle);
    straight();
    text_("dec {}\nbne {}\n{}:", counter, head, end);
  }

  std::mt19937 random_;
  Text text_;
  std::string subroutines_;
  int labels_ = 0;
};

}  // namespace nnc64::testing
