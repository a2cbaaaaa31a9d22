"""Random layers that a converter has left in float, between DEQUANTIZE and QUANTIZE."""

import numpy as np
from arithmetic_layers import Layer, fused, operand, partner, require
from logic_layers import COMPARISONS, joined
from moving_layers import replaced, starts_for
from network import Network, Operator, Shape, Tensor, floats, integers, options

FUNCTIONS = ["NEG", "ELU", "ABS", "SQUARE", "SQUARE", "SQRT", "RSQRT", "EXP", "LOG", "SIN", "COS"]


def dequantized(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and len(x.shape) <= 4)
    return net.add("DEQUANTIZE", [x], floats(x.shape))


def quantized(net: Network, real: Tensor, reach: float) -> Tensor:
    return net.add("QUANTIZE", [real], net.activation(real.shape, "int8", reach))


def float_constant(net: Network, shape: Shape, reach: float) -> Tensor:
    return Tensor(list(shape), "float32", data=np.array(net.arrays.uniform(-reach, reach, shape), "float32"))


def combined(net: Network, name: str, a: Tensor, b: Tensor) -> Tensor:
    table = None if name.endswith("IMUM") else options(name.title(), fusedActivationFunction=fused(net))
    return net.add(name, [a, b], floats(np.broadcast_shapes(a.shape, b.shape)), table)


def function(net: Network, x: Tensor) -> Tensor:
    real = dequantized(net, x)
    for _ in range(net.random.choice([1, 1, 2])):
        if net.chance(0.7):
            real = net.add(net.random.choice(FUNCTIONS), [real], floats(x.shape))
        else:
            name = net.random.choice(["ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM"])
            real = combined(net, name, *net.random.sample([real, float_constant(net, [], 3)], 2))
    if net.chance(0.1):
        mask = joined(net, net.random.choice(COMPARISONS), real, float_constant(net, [], 1), "bool")
        return quantized(net, net.add("CAST", [mask], floats(x.shape)), 1)
    return quantized(net, real, x.reach)


def pair(net: Network, x: Tensor) -> Tensor:
    other = partner(net, x, same_scale=net.chance(0.2))
    require(other.data is None)
    a, b = dequantized(net, x), dequantized(net, other)
    name = net.random.choice(["DIV", "DIV", "DIV", "MUL", "ADD"])
    if name == "DIV" and net.chance(0.3):
        b = net.add("SQRT", [b], floats(b.shape))
    y = net.add(name, [a, b], floats(np.broadcast_shapes(a.shape, b.shape)), options(name.title()))
    return quantized(net, y, 8 * x.reach / other.reach if name == "DIV" else x.reach * other.reach)


def log_softmax(net: Network, x: Tensor) -> Tensor:
    require(x.shape[-1] <= 300 and x.size < 700)
    y = quantized(net, net.add("LOG_SOFTMAX", [dequantized(net, x)], floats(x.shape)), x.reach + 2)
    y.zero_point = net.random.choice([127, 127, y.zero_point])
    require(all(2**-12 <= each.scale <= 16 for each in (x, y)))
    # Each takes several kilobytes.
    require(sum(op.name == "LOG_SOFTMAX" for op in net.operators) == 1)
    return y


def split(net: Network, x: Tensor) -> Tensor:
    axis, count = net.random.randrange(len(x.shape)), net.random.randint(2, 4)
    require(x.shape[axis] % count == 0)
    parts = [floats(replaced(x.shape, axis, x.shape[axis] // count)) for _ in range(count)]
    inputs = [integers(axis), dequantized(net, x)]
    net.operators.append(Operator("SPLIT", inputs, parts, options("Split", numSplits=count)))
    return net.random.choice([quantized(net, part, x.reach) for part in parts])


def update_slice(net: Network, x: Tensor) -> Tensor:
    update = net.activation([net.random.randint(1, size) for size in x.shape], "int8", x.reach)
    inputs = [dequantized(net, x), dequantized(net, operand(net, update)), starts_for(net, x)]
    return quantized(net, net.add("DYNAMIC_UPDATE_SLICE", inputs, floats(x.shape)), x.reach)


def embedding(net: Network, x: Tensor) -> Tensor:
    """Adds rows of a float or hybrid table to `x`."""
    require(x.type == "int8" and len(x.shape) == 2 and x.shape[1] < 100)
    shape = [net.size(40), x.shape[1]]
    table = float_constant(net, shape, x.reach) if net.chance(0.6) else net.weights(shape, reach=x.reach)
    rows = net.add(
        "EMBEDDING_LOOKUP", [net.index_input(x.shape[:1], 0, shape[0] - 1), table], floats(x.shape)
    )
    y = net.activation(x.shape, "int8", 2 * x.reach)
    return net.add("ADD", [x, quantized(net, rows, x.reach)], y, options("Add"))


LAYERS: list[Layer] = [function, function, pair, log_softmax, split, update_slice, embedding]
