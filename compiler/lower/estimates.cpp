#include "compiler/lower/estimates.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/lower/formulas.h"
#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

double real_of(Multiplier multiplier) { return std::ldexp(multiplier.mantissa, multiplier.shift - 31); }

// The output before its clamp, plus 128, in 65536ths, as start + factors[0] * byte0 + factors[1] * byte1.
// Each byte is an input plus 128, and turned upside down if it is subtracted.
struct SumLine {
  SumLine(const graph::Graph& graph, const Operator& op) {
    const CommonScale common(graph, op);
    const Multiplier last = common.output_multiplier();
    // Each factor is off by up to half a unit for each of 128 steps from the middle. TFLM rounds each term,
    // and its first rounding of their sum moves the second one's edge.
    const double error = 130 + 65536 * (2 * real_of(last) + std::ldexp(1, std::min(last.shift, 0) - 1));
    double middle = (graph.output(op).zero_point() + 128.5) * 65536 - error;
    for (size_t side = 0; side < factors.size(); ++side) {
      const double factor =
          std::ldexp(real_of(common.input_multiplier(side)) * real_of(last), 16 + common.headroom_bits());
      const int zero_point = graph.input(op, side).zero_point();
      middle += factor * (side == 1 && op.opcode == Opcode::sub ? zero_point + 1 : -zero_point);
      factors[side] = std::llround(std::min(factor, 0x1p31));
    }
    const bool is_sound = last.shift <= 0 && error < 4096 && std::ranges::max(factors) < INT32_MAX;
    start = is_sound ? std::llround(middle) - 128 * (factors[0] + factors[1]) : 0;
    first_doubtful = is_sound ? 256 - static_cast<int>(std::ceil(2 * error / 256)) : 0;
  }

  std::array<int64_t, 2> factors{};
  int64_t start = 0;       // lowered, so that the line is never above the truth
  int first_doubtful = 0;  // of the fraction's high byte
};

Value second_byte(Opcode opcode, const Value& b) { return opcode == Opcode::add ? b + 128 : 127 - b; }

// `raised` is the estimate plus 128, and right where `doubt` is negative.
Value checked(const Value& doubt, const Value& raised, const Value& exact, const Int8Output& output) {
  const auto limited = [&](const Value& value) { return clamp(value, output.low + 128, output.high + 128); };
  return if_negative(doubt, limited(raised), limited(exact + (output.zero_point + 128)), 4) - 128;
}

Value requantize_by(const Parameter& parameter, const Value& x,
                    const std::function<Multiplier(const Operator&)>& multiplier) {
  return requantize(x, parameter([&](const Operator& op) { return multiplier(op).mantissa; }),
                    parameter([&](const Operator& op) { return multiplier(op).shift; }));
}

}  // namespace

Int8Output output_by(const graph::Graph& graph, const Parameter& parameter) {
  const auto limits = [&](const Operator& op) { return limits_of(graph.output(op), op.options.activation); };
  return {parameter([&](const Operator& op) { return graph.output(op).zero_point(); }),
          parameter([&](const Operator& op) { return limits(op).low; }),
          parameter([&](const Operator& op) { return limits(op).high; })};
}

Rescaling Rescaling::of(const Value& mantissa, const Value& shift) {
  return {mantissa, shift, (mantissa << 8) >> (largest_shift - shift),
          if_negative(shift, Value(128) >> maximum(-shift, 0), 0), 1};
}

// The low digits count as unsigned, and the rest of x is nearly always 0 or -1. In 256ths, each digit's share
// falls short by less than 2. That of the rest is off by less than 1.5, and too high only if it is negative.
Value rescaled_by_estimate(const Value& x, int digits, const Rescaling& rescaling, const Int8Output& output) {
  const Value middle = ((output.zero_point + 128) << 8) + 128;
  const Value positive = middle + rescaling.second_rounding;
  const Value negative = middle - (rescaling.second_rounding + (1 + rescaling.error));
  const Value rest = x >> (8 * digits);
  const Value for_rest = rescaling.factor >> (16 - 8 * digits);
  const Value far = if_negative(x, negative, positive) + ((rest * for_rest) >> 8);
  const Value near = if_negative(x, negative - (for_rest >> 8), positive, 128);
  Value fine = if_negative(((rest + 1) & 255) - 2, near, far, 32);

  const Value low_factor = rescaling.is_mostly_small ? rescaling.factor & 0xffffff : rescaling.factor;
  for (int digit = 0; digit < digits; ++digit)
    fine = fine + ((((x >> (8 * digit)) & 255) * (low_factor >> (16 - 8 * digit))) >> 8);
  if (const Value high_factor = rescaling.factor >> 24; rescaling.is_mostly_small)
    fine = if_negative(high_factor - 1, fine, fine + (x & ((1 << (8 * digits)) - 1)) * high_factor, 32);
  const int error = 2 * digits + 2 + rescaling.error;
  return checked((fine & 255) - (257 - error), fine >> 8, requantize(x, rescaling.mantissa, rescaling.shift),
                 output);
}

Value product_by_estimate(const graph::Graph& graph, const Parameter& parameter, const Value& a,
                          const Value& b) {
  const auto centred = [&](const Value& element, size_t side) {
    return (element + 128) -
           parameter([&](const Operator& op) { return graph.input(op, side).zero_point() + 128; });
  };
  const auto part = [&](Value Rescaling::*member) {
    return parameter([&](const Operator& op) {
      const Multiplier multiplier = product_multiplier(graph, op);
      return (Rescaling::of(multiplier.mantissa, multiplier.shift).*member).constant();
    });
  };
  const Rescaling rescaling{part(&Rescaling::mantissa), part(&Rescaling::shift), part(&Rescaling::factor),
                            part(&Rescaling::second_rounding), 1};
  return rescaled_by_estimate(centred(a, 0) * centred(b, 1), 2, rescaling, output_by(graph, parameter));
}

int64_t known_part_of_sum(const graph::Graph& graph, const Operator& op, int64_t b) {
  const SumLine line(graph, op);
  return line.start + second_byte(op.opcode, b).constant() * line.factors[1];
}

Value sum_by_estimate(const graph::Graph& graph, Opcode opcode, const Parameter& parameter, const Value& a,
                      const Value& b, const std::optional<Value>& known_part) {
  const auto term = [&](size_t side, const Value& element) {
    const Value centred =
        element - parameter([&](const Operator& op) { return graph.input(op, side).zero_point(); });
    const Value raised = centred << CommonScale::narrow_sum_headroom_bits;
    return requantize_by(parameter, raised,
                         [&](const Operator& op) { return CommonScale(graph, op).input_multiplier(side); });
  };
  const Value total = opcode == Opcode::add ? term(0, a) + term(1, b) : term(0, a) - term(1, b);
  const Value exact = requantize_by(
      parameter, total, [&](const Operator& op) { return CommonScale(graph, op).output_multiplier(); });

  const auto factor = [&](size_t side) {
    return parameter([&](const Operator& op) { return SumLine(graph, op).factors[side]; });
  };
  const auto start = [&] { return parameter([&](const Operator& op) { return SumLine(graph, op).start; }); };
  const Value first_share = (a + 128) * factor(0);
  const Value line =
      known_part ? first_share + *known_part : first_share + second_byte(opcode, b) * factor(1) + start();
  const Value doubt =
      ((line >> 8) & 255) - parameter([&](const Operator& op) { return SumLine(graph, op).first_doubtful; });
  return checked(doubt, line >> 16, exact, output_by(graph, parameter));
}

}  // namespace nnc64::lower
