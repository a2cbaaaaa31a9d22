#include "compiler/lower/formulas.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <cmath>

#include "compiler/fixed/arithmetic.h"
#include "compiler/graph/edges.h"
#include "compiler/lower/estimates.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/scaling.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

// An operator and its tensors. The formulas hold a copy.
struct Site {
  Lowering& lowering;
  const Operator& op;
  const Tensor& input;
  const Tensor& second;  // the first again, if there is only one
  const Tensor& output;

  [[nodiscard]] Value centred(const Value& element) const { return element - input.zero_point(); }
  [[nodiscard]] int centred_constant(const Value& element) const {
    return static_cast<int>(centred(element).constant());
  }
  [[nodiscard]] Value finish(const Value& rescaled) const {
    return to_output(rescaled, output, op.options.activation);
  }
  [[nodiscard]] Multiplier float_ratio() const { return to_multiplier(input.scale() / output.scale()); }
  [[nodiscard]] Multiplier double_ratio(double factor = 1) const {
    return to_multiplier(input.scale() * factor / output.scale());
  }
};

template <typename Function>
Formula unary(Function function) {
  return [function](const Value& a, const Value&) -> Value { return function(a); };
}

Formula quantize(const Site& site) {
  return unary([site, ratio = site.double_ratio()](const Value& a) {
    return site.finish(requantize(wrap(site.centred(a), 4), ratio));
  });
}

Formula relu(const Site& site) {
  return unary([site, ratio = site.float_ratio()](const Value& a) {
    return to_output(requantize(site.centred(a), ratio), site.output, graph::Activation::relu);
  });
}

// TFLM clamps on the input's scale and never looks at the output's.
Formula relu6(const Site& site) {
  return unary([limits = limits_of(site.input, graph::Activation::relu6)](const Value& a) {
    return clamp(a, limits.low, limits.high);
  });
}

Formula leaky_relu(const Site& site) {
  const float alpha = site.op.options.alpha;
  const Multiplier slope = to_multiplier(site.input.scale() * std::abs(alpha) / site.output.scale());
  return unary([site, alpha, slope, ratio = site.float_ratio()](const Value& a) {
    const Value x = site.centred(a);
    const Value leaked = requantize(x, slope);
    return site.finish(if_negative(x, alpha < 0 ? -leaked : leaked, requantize(x, ratio)));
  });
}

Formula prelu(const Site& site) {
  return [site, slope = site.double_ratio(site.second.scale()), ratio = site.double_ratio()](const Value& a,
                                                                                             const Value& b) {
    const Value x = site.centred(a);
    return site.finish(
        if_negative(x, requantize(x * (b - site.second.zero_point()), slope), requantize(x, ratio)));
  };
}

Formula absolute(const Site& site) {
  return unary([site, ratio = site.float_ratio()](const Value& a) {
    const Value x = site.centred(a);
    return site.finish(requantize(maximum(x, -x), ratio));
  });
}

Formula elu(const Site& site) {
  return unary([site](const Value& a) {
    const float x = site.input.scale() * static_cast<float>(site.centred_constant(a));
    const float y = (x < 0 ? std::exp(x) - 1 : x) * (1 / site.output.scale());
    return graph::quantize(y, 1, site.output.zero_point(), site.output.type);
  });
}

// TFLM stops at a negative input. Here it counts as zero.
Formula rsqrt(const Site& site) {
  constexpr int extra_bits = 20;
  const Multiplier scale = to_multiplier(1.0 / (std::sqrt(site.input.scale()) * site.output.scale()));
  return unary([site, scale](const Value& a) -> Value {
    if (site.centred_constant(a) <= 0) return highest(site.output.type);
    const InverseRoot root(site.centred(a));
    Value estimate = InverseRoot::first_estimate;
    for (int round = 0; round < InverseRoot::refinements; ++round)
      estimate = InverseRoot::refine(root.half_scaled(), estimate);
    const Value inverse = requantize(1, root.mantissa(estimate), root.shift() + extra_bits);
    return site.finish(requantize(inverse, scale.mantissa, std::max(scale.shift - extra_bits, -31)));
  });
}

// All in int16: x times a gate that rises from 0 at -3 to 1 at 3.
Formula hard_swish(const Site& site) {
  const float fine_scale = site.input.scale() * (1.0F / 128);
  const Multiplier to_result = to_multiplier(fine_scale / site.output.scale());
  const Multiplier to_gate = to_multiplier(fine_scale / (3.0F / 32768));
  if (to_result.shift > 0) {
    throw Error("its output's scale is less than 1/128 of its input's, which TFLM refuses too");
  }
  return unary([site, to_result, to_gate](const Value& a) {
    const auto saturate = [](const Value& value) { return clamp(value, INT16_MIN, INT16_MAX); };
    const auto times = [](const Value& value, Multiplier multiplier) {
      return (value * std::min<int64_t>((int64_t{multiplier.mantissa} + 0x8000) >> 16, INT16_MAX) +
              (1 << 14)) >>
             15;
    };
    const Value x = site.centred(a) << 7;
    const Value gate = to_gate.shift > 0 ? saturate(times(saturate(x << (to_gate.shift - 1)), to_gate) << 1)
                                         : rounding_shift(times(x, to_gate), -to_gate.shift);
    const Value product = ((gate + 32768) >> 1) * times(x, to_result) / 32768;
    const Value result = wrap(rounding_shift(product, -to_result.shift) + site.output.zero_point(), 2);
    return clamp(result, INT8_MIN, INT8_MAX);
  });
}

// gemmlowp's logistic or tanh, of an argument with 4 integer bits.
Formula sigmoid_8(const Site& site) {
  const Multiplier multiplier =
      to_multiplier(std::min(static_cast<double>(site.input.scale()) * (1 << 27), 0x1p30));
  const int64_t radius = (int64_t{15} << 27) >> std::max(multiplier.shift, 0);
  return unary([site, multiplier, radius](const Value& a) -> Value {
    const int x = site.centred_constant(a);
    if (x <= -radius) return INT8_MIN;
    if (x >= radius) return INT8_MAX;
    const auto argument = gemmlowp::FixedPoint<int32_t, 4>::FromRaw(fixed::requantize(x, multiplier));
    const int result = site.op.opcode == Opcode::tanh
                           ? fixed::rounding_shift(tanh(argument).raw(), 24)
                           : fixed::rounding_shift(logistic(argument).raw(), 23) - 128;
    return std::clamp(result, INT8_MIN, INT8_MAX);
  });
}

Formula sigmoid_16(const Site& site) {
  const bool is_tanh = site.op.opcode == Opcode::tanh;
  const Log2 log2 = rounded_log2(site.input.scale());
  double factor = static_cast<double>(site.input.scale()) * 4096 * 3;
  int shift = 0;
  if (log2.is_whole && (log2.power == -12 || (is_tanh && log2.power == -11))) {
    factor = 3 << (log2.power + 12);
  } else {
    for (; factor <= INT16_MAX / 2.0 && shift <= 30; ++shift) factor *= 2;
  }
  if (factor < 1 || factor > UINT16_MAX) {
    throw Error("its input has the scale {:g}, which TFLM's 16-bit arithmetic can't take",
                site.input.scale());
  }
  return unary([site, is_tanh, shift, whole_factor = static_cast<int64_t>(factor)](const Value& a) {
    const SigmoidArgument x = SigmoidArgument::of(a, whole_factor, shift);
    return is_tanh ? tanh_16(site.lowering, x) : logistic_16(site.lowering, x);
  });
}

Formula sigmoid(const Site& site) {
  return site.input.type == Type::int8 ? sigmoid_8(site) : sigmoid_16(site);
}

Formula on_common_scale(const Site& site) {
  const bool may_estimate = site.lowering.goal == Goal::speed && site.output.type == Type::int8 &&
                            site.op.opcode != Opcode::squared_difference;
  return [site, may_estimate, common = CommonScale(site.lowering.graph, site.op)](const Value& a,
                                                                                  const Value& b) {
    if (may_estimate && !(a.is_constant() && b.is_constant()))
      return sum_by_estimate(
          site.lowering.graph, site.op.opcode, [&](const auto& of) { return of(site.op); }, a, b);
    return common.combine(common.term(0, a), common.term(1, b));
  };
}

Formula mul(const Site& site) {
  return
      [site, multiplier = product_multiplier(site.lowering.graph, site.op)](const Value& a, const Value& b) {
        return site.finish(requantize(site.centred(a) * (b - site.second.zero_point()), multiplier));
      };
}

Formula larger(const Site&) { return fixed::maximum; }
Formula smaller(const Site&) { return fixed::minimum; }

using Maker = Formula (*)(const Site&);

Maker maker_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::quantize: return quantize;
    case Opcode::relu: return relu;
    case Opcode::relu6: return relu6;
    case Opcode::leaky_relu: return leaky_relu;
    case Opcode::prelu: return prelu;
    case Opcode::abs: return absolute;
    case Opcode::elu: return elu;
    case Opcode::rsqrt: return rsqrt;
    case Opcode::hard_swish: return hard_swish;
    case Opcode::logistic:
    case Opcode::tanh: return sigmoid;
    case Opcode::add:
    case Opcode::sub:
    case Opcode::squared_difference: return on_common_scale;
    case Opcode::mul: return mul;
    case Opcode::maximum: return larger;
    case Opcode::minimum: return smaller;
    default: return nullptr;
  }
}

}  // namespace

bool is_elementwise(Opcode opcode) { return maker_of(opcode) != nullptr; }

Formula formula_of(Lowering& lowering, const Operator& op) {
  const graph::Graph& graph = lowering.graph;
  return maker_of(op.opcode)(
      {lowering, op, graph.input(op), graph.input(op, op.has_input(1) ? 1 : 0), graph.output(op)});
}

Multiplier product_multiplier(const graph::Graph& graph, const Operator& op) {
  return to_multiplier(static_cast<double>(graph.input(op).scale()) * graph.input(op, 1).scale() /
                       graph.output(op).scale());
}

CommonScale::CommonScale(const graph::Graph& graph, const Operator& op) : graph_(graph), op_(op) {
  const float first = graph.input(op).scale();
  const float second = graph.input(op, 1).scale();
  const float output = graph.output(op).scale();
  const bool is_narrow = graph.output(op).type == Type::int8;
  const bool squares = op.opcode == Opcode::squared_difference;
  headroom_bits_ = squares ? (is_narrow ? 7 : 0) : (is_narrow ? narrow_sum_headroom_bits : 15);
  const auto headroom = static_cast<float>(1 << headroom_bits_);
  const double common = 2.0 * std::max(first, second);
  if (op.opcode == Opcode::sub) {  // the only one that divides in float
    const auto rounded = static_cast<float>(common);
    input_multipliers_ = {to_multiplier(first / rounded), to_multiplier(second / rounded)};
    output_multiplier_ = to_multiplier(rounded / (headroom * output));
  } else {
    input_multipliers_ = {to_multiplier(first / common), to_multiplier(second / common)};
    output_multiplier_ = to_multiplier(squares ? common * common / (headroom * headroom * output)
                                               : common / (double{headroom} * output));
  }
}

Value CommonScale::term(size_t position, const Value& element) const {
  const Value centred = element - graph_.input(op_, position).zero_point();
  const Multiplier multiplier = input_multipliers_[position];
  // The input with the larger scale is only halved.
  if (multiplier == Multiplier{1 << 30, 0} && headroom_bits_ > 0) return centred << (headroom_bits_ - 1);
  return requantize(centred << headroom_bits_, multiplier);
}

Value CommonScale::combine(const Value& a, const Value& b) const {
  Value total = op_.opcode == Opcode::add ? a + b : a - b;
  if (op_.opcode == Opcode::squared_difference) total = wrap(total * total, 4);
  return to_output(requantize(total, output_multiplier_), graph_.output(op_), op_.options.activation);
}

}  // namespace nnc64::lower
