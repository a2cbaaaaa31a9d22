#include "compiler/fixed/builder.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "compiler/fixed/arithmetic.h"

namespace nnc64::fixed {

using Op = Node::Op;

struct Value::Operation {
  Op op;
  std::vector<Value> operands;
  int64_t value = 0;
  Access access = {};
};

Value::Value(Operation operation) : operation_(std::make_shared<const Operation>(std::move(operation))) {}

namespace {

template <typename... Operands>
Value operate(Op op, const Operands&... operands) {
  if ((operands.is_constant() && ...)) return apply(op, operands.constant()...);
  return Value({op, {operands...}});
}

// Whether `value` is something plus a constant.
bool has_addend(const Value& value) {
  return !value.is_constant() && value.operation()->op == Op::add &&
         value.operation()->operands[1].is_constant();
}

// Lists a formula's nodes, operands first, each once.
class NodeList {
 public:
  int add(const Value& value) {
    if (value.is_constant()) return share({Op::constant, {}, value.constant(), {}});
    const Value::Operation* operation = value.operation();
    if (const auto found = visited_.find(operation); found != visited_.end()) return found->second;
    Node node{operation->op, {}, operation->value, operation->access};
    for (const Value& operand : operation->operands) node.operands.push_back(add(operand));
    return visited_[operation] = share(std::move(node));
  }

  std::vector<Node> take() { return std::move(nodes_); }

 private:
  using Key = std::tuple<Op, std::vector<int>, int64_t, int, Element, int, std::vector<int>>;

  int share(Node node) {
    const Access& at = node.access;
    const Key key{node.op, node.operands, node.value, at.buffer, at.element, at.offset, at.strides};
    const auto [entry, is_new] = indices_.emplace(key, static_cast<int>(nodes_.size()));
    if (is_new) nodes_.push_back(std::move(node));
    return entry->second;
  }

  std::vector<Node> nodes_;
  std::map<Key, int> indices_;
  std::map<const Value::Operation*, int> visited_;
};

}  // namespace

Value load(const Access& access) { return Value({Op::load, {}, 0, access}); }

Value load(const Access& access, const Value& index) {
  if (!index.is_constant()) return Value({Op::load, {index}, 0, access});
  Access moved = access;
  moved.offset += static_cast<int>(index.constant()) * size_of(access.element);
  return load(moved);
}

Value operator+(const Value& a, const Value& b) {
  if (a.is_constant() && !b.is_constant()) return b + a;
  if (b.is(0)) return a;
  if (b.is_constant() && has_addend(a)) return a.operation()->operands[0] + (a.operation()->operands[1] + b);
  return operate(Op::add, a, b);
}

Value operator-(const Value& a, const Value& b) {
  return b.is_constant() ? a + operate(Op::subtract, Value(0), b) : operate(Op::subtract, a, b);
}

Value operator-(const Value& a) { return 0 - a; }

Value operator*(const Value& a, const Value& b) {
  if (a.is_constant() && !b.is_constant()) return b * a;
  if (b.is(0)) return 0;
  return b.is(1) ? a : operate(Op::multiply, a, b);
}

Value operator/(const Value& a, const Value& b) { return b.is(1) ? a : operate(Op::divide, a, b); }
Value operator&(const Value& a, const Value& b) { return operate(Op::bit_and, a, b); }

Value operator<<(const Value& a, const Value& bits) {
  return bits.is(0) ? a : operate(Op::shift_left, a, bits);
}

Value operator>>(const Value& a, const Value& bits) {
  return bits.is(0) ? a : operate(Op::shift_right, a, bits);
}

Value triangle(const Value& a, const Value& b) { return operate(Op::triangle, a, b); }
Value minimum(const Value& a, const Value& b) { return operate(Op::minimum, a, b); }
Value maximum(const Value& a, const Value& b) { return operate(Op::maximum, a, b); }
Value magnitude_of(const Value& a) { return within(if_negative(a, -a, a), 0, INT64_MAX); }
Value clamp(const Value& a, const Value& low, const Value& high) { return minimum(maximum(a, low), high); }

Value rounding_shift(const Value& a, const Value& bits) {
  return bits.is(0) ? a : operate(Op::rounding_shift, a, bits);
}

Value high_multiply(const Value& a, const Value& b) { return operate(Op::high_multiply, a, b); }

Value requantize(const Value& a, const Value& mantissa, const Value& shift) {
  return mantissa.is(0) ? 0 : operate(Op::requantize, a, mantissa, shift);
}

Value requantize(const Value& a, Multiplier multiplier) {
  return requantize(a, multiplier.mantissa, multiplier.shift);
}

Value leading_zeros(const Value& a) { return operate(Op::leading_zeros, a); }

Value if_negative(const Value& a, const Value& then, const Value& otherwise, int chance_of_otherwise) {
  if (a.is_constant()) return a.constant() < 0 ? then : otherwise;
  return Value({Op::if_negative, {a, then, otherwise}, chance_of_otherwise});
}

Value wrap(const Value& a, int bytes) {
  return a.is_constant() ? Value(wrap(a.constant(), bytes)) : Value({Op::wrap, {a}, bytes});
}

Value within(const Value& a, int64_t low, int64_t high) {
  return operate(Op::within, a, Value(low), Value(high));
}

Value sum_over(const Value& a) { return Value({Op::sum_over, {a}}); }
Value maximum_over(const Value& a) { return a.is_constant() ? a : Value({Op::maximum_over, {a}}); }

Map make_map(std::vector<int> loops, const Access& output, const Value& result, std::vector<int> reduction) {
  NodeList list;
  list.add(result);
  Map map{std::move(loops), std::move(reduction), list.take(), output};
  const auto reduces = [](const Node& node) {
    return node.op == Op::sum_over || node.op == Op::maximum_over;
  };
  if (std::ranges::none_of(map.nodes, reduces)) map.reduction.clear();

  std::vector<std::vector<int>*> strides{&map.output.strides};
  for (Node& node : map.nodes) {
    if (node.op == Op::load) strides.push_back(&node.access.strides);
  }
  for (std::vector<int>* each : strides) each->resize(map.loops.size() + map.reduction.size());
  merge_loops(map.loops, strides);
  merge_loops(map.reduction, strides, map.loops.size());
  for (std::vector<int>* each : strides) {
    const auto inner = each->begin() + std::ssize(map.loops);
    if (std::count(inner, each->end(), 0) == std::ssize(map.reduction)) each->resize(map.loops.size());
  }
  return map;
}

void merge_loops(std::vector<int>& loops, const std::vector<std::vector<int>*>& strides, size_t first) {
  const auto drop = [&](size_t loop) {
    loops.erase(loops.begin() + static_cast<ptrdiff_t>(loop));
    for (std::vector<int>* each : strides) each->erase(each->begin() + static_cast<ptrdiff_t>(first + loop));
  };
  for (size_t loop = loops.size(); loop-- > 0;) {
    if (loops[loop] == 1) drop(loop);
  }
  for (size_t inner = loops.size(); inner-- > 1;) {
    const auto is_contiguous = [&](const std::vector<int>* each) {
      return (*each)[first + inner - 1] == int64_t{(*each)[first + inner]} * loops[inner];
    };
    if (!std::all_of(strides.begin(), strides.end(), is_contiguous)) continue;
    loops[inner] *= loops[inner - 1];
    drop(inner - 1);
  }
}

std::vector<int> dense_strides(const std::vector<int>& shape, int element_bytes) {
  std::vector<int> strides(shape.size(), element_bytes);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace nnc64::fixed
