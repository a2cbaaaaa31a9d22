#include <algorithm>

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {
namespace {

class Encoder {
 public:
  Encoder(const Listing& listing, Block& block) : listing_(listing), block_(block), evaluator_(listing) {}

  void chunk(const Chunk& chunk) {
    block_.bytes.resize(chunk.offset);
    Place place{chunk.file, 0};
    listing_.at(place, [&] {
      for (const Statement& next : chunk.statements) {
        place.line = next.line;
        statement(next);
      }
    });
  }

 private:
  void statement(const Statement& statement) {
    Bytes& bytes = block_.bytes;
    switch (statement.kind) {
      case Statement::Kind::instruction: return instruction(statement);
      case Statement::Kind::byte: return byte(evaluator_.node(statement.argument), -128);
      case Statement::Kind::word: return word(evaluator_.node(statement.argument), -32768);
      case Statement::Kind::reserve: return bytes.resize(bytes.size() + statement.size, statement.argument);
      case Statement::Kind::literal:
        std::copy_n(listing_.literals.begin() + statement.argument, statement.size,
                    std::back_inserter(bytes));
        return;
      default: return;
    }
  }

  void instruction(const Statement& statement) {
    const Opcode& opcode = *statement.opcode;
    if (statement.size == long_branch_bytes) {
      const Opcode& jump = *find_opcode("jmp", Mode::absolute);
      block_.bytes.insert(block_.bytes.end(), {opposite_branch(opcode).code, jump.bytes, jump.code});
      return word(evaluator_.node(statement.argument), 0);
    }
    put(opcode.code);
    if (opcode.mode == Mode::implied) return;
    const Value operand = evaluator_.node(statement.argument);
    if (opcode.mode == Mode::relative) return put(operand.offset - (origin() + position() + 1));
    if (opcode.bytes == 2) return byte(operand, opcode.mode == Mode::immediate ? -128 : 0);
    if (opcode.mode == Mode::indirect && (operand.offset & 255) == 255) {
      throw Error("the 6502 misreads a JMP vector that crosses a page: put it in an INPAGE chunk");
    }
    word(operand, 0);
  }

  void byte(Value value, int least) {
    if (value.scale == 1) {
      block_.relocations.push_back({position(), value.base, static_cast<int>(value.offset)});
    } else if (!value.is_constant()) {
      throw Error("an address does not fit in a byte");
    } else if (value.offset < least || value.offset > 255) {
      throw Error("{} does not fit in a byte", value.offset);
    }
    put(value.offset);
  }

  void word(Value value, int least) {
    if (value.is_constant() && (value.offset < least || value.offset > 65535)) {
      throw Error("{} does not fit in a word", value.offset);
    }
    byte(apply(Op::low, value, {}), 0);
    byte(value.scale == 1 ? Value{} : apply(Op::high, value, {}), 0);
  }

  void put(int64_t byte) { block_.bytes.push_back(static_cast<uint8_t>(byte)); }
  [[nodiscard]] int position() const { return static_cast<int>(block_.bytes.size()); }
  [[nodiscard]] int64_t origin() const { return block_.origin.value_or(Value{}).offset; }

  const Listing& listing_;
  Block& block_;
  Evaluator evaluator_;
};

}  // namespace

void encode(Listing& listing) {
  for (Block& block : listing.blocks) {
    if (&block == &listing.blocks[uninitialised_block]) continue;
    Encoder encoder(listing, block);
    for (const int chunk : block.chunks) encoder.chunk(listing.chunks[chunk]);
  }
  for (const Assertion& assertion : listing.assertions) {
    listing.at(assertion.place, [&] {
      const Value test = Evaluator(listing).node(assertion.test);
      if (test.is_constant() && test.offset == 0) throw Error("{}", assertion.message);
    });
  }
}

}  // namespace nnc64::assembler
