"""Random layers that compare, select, and count in plain integers."""

import numpy as np
from arithmetic_layers import Layer, partner, require
from network import Network, Shape, Tensor, integers, options

COMPARISONS = ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"]


def bools(shape: Shape) -> Tensor:
    return Tensor(list(shape), "bool")


def joined(net: Network, name: str, a: Tensor, b: Tensor, type_name: str) -> Tensor:
    y = Tensor(list(np.broadcast_shapes(a.shape, b.shape)), type_name)
    return net.add(name, [a, b], y, options(name.title()) if name in {"ADD", "SUB", "MUL", "DIV"} else None)


def plain_integers(net: Network, shape: Shape) -> Tensor:
    """An input, through some int32 arithmetic that neither overflows nor divides by zero."""
    reach = net.random.choice([5, 300, 100_000])
    x = net.index_input(shape, -reach, reach)
    for name in net.random.sample(
        ["ADD", "SUB", "MUL", "DIV", "MINIMUM", "MAXIMUM"], net.random.randint(0, 2)
    ):
        low, high = net.random.choice([(1, 9), (1, 300), (-9, -1)])
        other = integers(net.arrays.integers(low, high, net.random.choice([shape, [1]]), endpoint=True))
        x = joined(
            net, name, x, other if net.chance(0.6) else net.index_input(other.shape, low, high), "int32"
        )
    return x


def condition(net: Network, x: Tensor) -> Tensor:
    """Bools that broadcast to the shape of `x`."""
    shape = x.shape[net.random.randrange(len(x.shape)) :]
    if net.chance(0.15):
        return Tensor(shape, "bool", data=net.arrays.random(shape) < 0.5)
    if x.type == "int8" and net.chance(0.6):
        a, b = x, partner(net, x, same_scale=net.chance(0.3))
        require(max(a.scale, b.scale) < 1 and b.size <= x.size)
    else:
        a, b = (
            plain_integers(net, shape),
            integers(net.arrays.integers(-4, 5, net.random.choice([shape, []]))),
        )
    result = joined(net, net.random.choice(COMPARISONS), a, b, "bool")
    if net.chance(0.2):
        return net.add("LOGICAL_NOT", [result], bools(result.shape))
    if net.chance(0.3):
        name = net.random.choice(["LOGICAL_AND", "LOGICAL_OR", "EQUAL", "NOT_EQUAL"])
        return joined(net, name, result, condition(net, x), "bool")
    return result


def select(net: Network, x: Tensor) -> Tensor:
    require(len(x.shape) <= 4)
    inputs = [condition(net, x), *net.random.sample([x, partner(net, x, same_scale=True)], 2)]
    return net.add("SELECT_V2", inputs, x.reshaped(np.broadcast_shapes(*(each.shape for each in inputs))))


def cast(net: Network, x: Tensor) -> Tensor:
    require(len(x.shape) <= 4)
    source = condition(net, x) if net.chance(0.35) else plain_integers(net, x.shape) if net.chance(0.5) else x
    require(source.data is None)
    if net.chance(0.5):
        source = net.add("CAST", [source], Tensor(source.shape, net.random.choice(["int16", "int32"])))
    return net.add("CAST", [source], net.activation(source.shape, net.random.choice(["int8", "int16"]), 4))


LAYERS: list[Layer] = [select, select, cast]
