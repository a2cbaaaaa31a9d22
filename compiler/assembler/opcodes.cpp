#include "compiler/assembler/opcodes.h"

#include <algorithm>
#include <unordered_map>

namespace nnc64::assembler {
namespace {

using enum Mode;

// Sorted by mnemonic.
constexpr Opcode table[] = {
    {"adc", immediate, 0x69, 2, 2, false},   {"adc", zero_page, 0x65, 2, 3, false},
    {"adc", zero_page_x, 0x75, 2, 4, false}, {"adc", absolute, 0x6d, 3, 4, false},
    {"adc", absolute_x, 0x7d, 3, 4, true},   {"adc", absolute_y, 0x79, 3, 4, true},
    {"adc", indirect_x, 0x61, 2, 6, false},  {"adc", indirect_y, 0x71, 2, 5, true},
    {"and", immediate, 0x29, 2, 2, false},   {"and", zero_page, 0x25, 2, 3, false},
    {"and", zero_page_x, 0x35, 2, 4, false}, {"and", absolute, 0x2d, 3, 4, false},
    {"and", absolute_x, 0x3d, 3, 4, true},   {"and", absolute_y, 0x39, 3, 4, true},
    {"and", indirect_x, 0x21, 2, 6, false},  {"and", indirect_y, 0x31, 2, 5, true},
    {"asl", implied, 0x0a, 1, 2, false},     {"asl", zero_page, 0x06, 2, 5, false},
    {"asl", zero_page_x, 0x16, 2, 6, false}, {"asl", absolute, 0x0e, 3, 6, false},
    {"asl", absolute_x, 0x1e, 3, 7, false},  {"bcc", relative, 0x90, 2, 2, true},
    {"bcs", relative, 0xb0, 2, 2, true},     {"beq", relative, 0xf0, 2, 2, true},
    {"bit", zero_page, 0x24, 2, 3, false},   {"bit", absolute, 0x2c, 3, 4, false},
    {"bmi", relative, 0x30, 2, 2, true},     {"bne", relative, 0xd0, 2, 2, true},
    {"bpl", relative, 0x10, 2, 2, true},     {"brk", implied, 0x00, 1, 7, false},
    {"bvc", relative, 0x50, 2, 2, true},     {"bvs", relative, 0x70, 2, 2, true},
    {"clc", implied, 0x18, 1, 2, false},     {"cld", implied, 0xd8, 1, 2, false},
    {"cli", implied, 0x58, 1, 2, false},     {"clv", implied, 0xb8, 1, 2, false},
    {"cmp", immediate, 0xc9, 2, 2, false},   {"cmp", zero_page, 0xc5, 2, 3, false},
    {"cmp", zero_page_x, 0xd5, 2, 4, false}, {"cmp", absolute, 0xcd, 3, 4, false},
    {"cmp", absolute_x, 0xdd, 3, 4, true},   {"cmp", absolute_y, 0xd9, 3, 4, true},
    {"cmp", indirect_x, 0xc1, 2, 6, false},  {"cmp", indirect_y, 0xd1, 2, 5, true},
    {"cpx", immediate, 0xe0, 2, 2, false},   {"cpx", zero_page, 0xe4, 2, 3, false},
    {"cpx", absolute, 0xec, 3, 4, false},    {"cpy", immediate, 0xc0, 2, 2, false},
    {"cpy", zero_page, 0xc4, 2, 3, false},   {"cpy", absolute, 0xcc, 3, 4, false},
    {"dec", zero_page, 0xc6, 2, 5, false},   {"dec", zero_page_x, 0xd6, 2, 6, false},
    {"dec", absolute, 0xce, 3, 6, false},    {"dec", absolute_x, 0xde, 3, 7, false},
    {"dex", implied, 0xca, 1, 2, false},     {"dey", implied, 0x88, 1, 2, false},
    {"eor", immediate, 0x49, 2, 2, false},   {"eor", zero_page, 0x45, 2, 3, false},
    {"eor", zero_page_x, 0x55, 2, 4, false}, {"eor", absolute, 0x4d, 3, 4, false},
    {"eor", absolute_x, 0x5d, 3, 4, true},   {"eor", absolute_y, 0x59, 3, 4, true},
    {"eor", indirect_x, 0x41, 2, 6, false},  {"eor", indirect_y, 0x51, 2, 5, true},
    {"inc", zero_page, 0xe6, 2, 5, false},   {"inc", zero_page_x, 0xf6, 2, 6, false},
    {"inc", absolute, 0xee, 3, 6, false},    {"inc", absolute_x, 0xfe, 3, 7, false},
    {"inx", implied, 0xe8, 1, 2, false},     {"iny", implied, 0xc8, 1, 2, false},
    {"jmp", absolute, 0x4c, 3, 3, false},    {"jmp", indirect, 0x6c, 3, 5, false},
    {"jsr", absolute, 0x20, 3, 6, false},    {"lda", immediate, 0xa9, 2, 2, false},
    {"lda", zero_page, 0xa5, 2, 3, false},   {"lda", zero_page_x, 0xb5, 2, 4, false},
    {"lda", absolute, 0xad, 3, 4, false},    {"lda", absolute_x, 0xbd, 3, 4, true},
    {"lda", absolute_y, 0xb9, 3, 4, true},   {"lda", indirect_x, 0xa1, 2, 6, false},
    {"lda", indirect_y, 0xb1, 2, 5, true},   {"ldx", immediate, 0xa2, 2, 2, false},
    {"ldx", zero_page, 0xa6, 2, 3, false},   {"ldx", zero_page_y, 0xb6, 2, 4, false},
    {"ldx", absolute, 0xae, 3, 4, false},    {"ldx", absolute_y, 0xbe, 3, 4, true},
    {"ldy", immediate, 0xa0, 2, 2, false},   {"ldy", zero_page, 0xa4, 2, 3, false},
    {"ldy", zero_page_x, 0xb4, 2, 4, false}, {"ldy", absolute, 0xac, 3, 4, false},
    {"ldy", absolute_x, 0xbc, 3, 4, true},   {"lsr", implied, 0x4a, 1, 2, false},
    {"lsr", zero_page, 0x46, 2, 5, false},   {"lsr", zero_page_x, 0x56, 2, 6, false},
    {"lsr", absolute, 0x4e, 3, 6, false},    {"lsr", absolute_x, 0x5e, 3, 7, false},
    {"nop", implied, 0xea, 1, 2, false},     {"ora", immediate, 0x09, 2, 2, false},
    {"ora", zero_page, 0x05, 2, 3, false},   {"ora", zero_page_x, 0x15, 2, 4, false},
    {"ora", absolute, 0x0d, 3, 4, false},    {"ora", absolute_x, 0x1d, 3, 4, true},
    {"ora", absolute_y, 0x19, 3, 4, true},   {"ora", indirect_x, 0x01, 2, 6, false},
    {"ora", indirect_y, 0x11, 2, 5, true},   {"pha", implied, 0x48, 1, 3, false},
    {"php", implied, 0x08, 1, 3, false},     {"pla", implied, 0x68, 1, 4, false},
    {"plp", implied, 0x28, 1, 4, false},     {"rol", implied, 0x2a, 1, 2, false},
    {"rol", zero_page, 0x26, 2, 5, false},   {"rol", zero_page_x, 0x36, 2, 6, false},
    {"rol", absolute, 0x2e, 3, 6, false},    {"rol", absolute_x, 0x3e, 3, 7, false},
    {"ror", implied, 0x6a, 1, 2, false},     {"ror", zero_page, 0x66, 2, 5, false},
    {"ror", zero_page_x, 0x76, 2, 6, false}, {"ror", absolute, 0x6e, 3, 6, false},
    {"ror", absolute_x, 0x7e, 3, 7, false},  {"rti", implied, 0x40, 1, 6, false},
    {"rts", implied, 0x60, 1, 6, false},     {"sbc", immediate, 0xe9, 2, 2, false},
    {"sbc", zero_page, 0xe5, 2, 3, false},   {"sbc", zero_page_x, 0xf5, 2, 4, false},
    {"sbc", absolute, 0xed, 3, 4, false},    {"sbc", absolute_x, 0xfd, 3, 4, true},
    {"sbc", absolute_y, 0xf9, 3, 4, true},   {"sbc", indirect_x, 0xe1, 2, 6, false},
    {"sbc", indirect_y, 0xf1, 2, 5, true},   {"sec", implied, 0x38, 1, 2, false},
    {"sed", implied, 0xf8, 1, 2, false},     {"sei", implied, 0x78, 1, 2, false},
    {"sta", zero_page, 0x85, 2, 3, false},   {"sta", zero_page_x, 0x95, 2, 4, false},
    {"sta", absolute, 0x8d, 3, 4, false},    {"sta", absolute_x, 0x9d, 3, 5, false},
    {"sta", absolute_y, 0x99, 3, 5, false},  {"sta", indirect_x, 0x81, 2, 6, false},
    {"sta", indirect_y, 0x91, 2, 6, false},  {"stx", zero_page, 0x86, 2, 3, false},
    {"stx", zero_page_y, 0x96, 2, 4, false}, {"stx", absolute, 0x8e, 3, 4, false},
    {"sty", zero_page, 0x84, 2, 3, false},   {"sty", zero_page_x, 0x94, 2, 4, false},
    {"sty", absolute, 0x8c, 3, 4, false},    {"tax", implied, 0xaa, 1, 2, false},
    {"tay", implied, 0xa8, 1, 2, false},     {"tsx", implied, 0xba, 1, 2, false},
    {"txa", implied, 0x8a, 1, 2, false},     {"txs", implied, 0x9a, 1, 2, false},
    {"tya", implied, 0x98, 1, 2, false},
};

}  // namespace

std::span<const Opcode> opcodes() { return table; }

bool writes_memory(const Opcode& opcode) {
  constexpr std::string_view writers[] = {"asl", "dec", "inc", "lsr", "rol", "ror", "sta", "stx", "sty"};
  return opcode.mode != Mode::implied && std::ranges::binary_search(writers, opcode.mnemonic);
}

const Opcode* find_opcode(std::string_view mnemonic, Mode mode) {
  // Timing a model's kernels assembles millions of instructions.
  const auto key = [](std::string_view letters, Mode of) {
    return static_cast<uint32_t>(letters[0] << 24 | letters[1] << 16 | letters[2] << 8 |
                                 static_cast<int>(of));
  };
  static const auto index = [&] {
    std::unordered_map<uint32_t, const Opcode*> opcodes;
    for (const Opcode& opcode : table) opcodes.emplace(key(opcode.mnemonic, opcode.mode), &opcode);
    return opcodes;
  }();
  const auto found = mnemonic.size() == 3 ? index.find(key(mnemonic, mode)) : index.end();
  return found == index.end() ? nullptr : found->second;
}

}  // namespace nnc64::assembler
