"""Random layers that keep resource variables from one inference to the next."""

import copy

from arithmetic_layers import Layer, require
from float_layers import dequantized, float_constant, quantized
from moving_layers import replaced, starts_for
from network import Network, Operator, Tensor, floats, integers, options


class Variable:
    """Starts at its zero point, or at what CALL_ONCE gives it."""

    def __init__(self, net: Network, like: Tensor) -> None:
        self.net, self.like = net, like
        table = options("VarHandle", container="", sharedName=f"v{len(net.operators)}")
        self.handle = net.add("VAR_HANDLE", [], Tensor([], "resource"), table)
        if like.size < 5000 and net.chance(0.6):
            handle = Tensor([], "resource")
            first = (
                float_constant(net, like.shape, 1) if like.type == "float32" else net.filled(copy.copy(like))
            )
            net.setup += [
                Operator("VAR_HANDLE", [], [handle], table),
                Operator("ASSIGN_VARIABLE", [handle, first], []),
            ]

    def read(self) -> Tensor:
        return self.net.add("READ_VARIABLE", [self.handle], copy.copy(self.like))

    def assign(self, value: Tensor) -> Tensor:
        self.net.operators.append(Operator("ASSIGN_VARIABLE", [self.handle, value], []))
        return value


def tail(net: Network, x: Tensor, axis: int, count: int) -> Tensor:
    starts = replaced([0] * len(x.shape), axis, x.shape[axis] - count)
    shape = replaced(x.shape, axis, count)
    return net.add("SLICE", [x, integers(starts), integers(shape)], x.reshaped(shape))


def appended(net: Network, old: Tensor, x: Tensor, axis: int) -> Tensor:
    y = x.reshaped(replaced(x.shape, axis, old.shape[axis] + x.shape[axis]))
    return net.add("CONCATENATION", [old, x], y, options("Concatenation", axis=axis))


def stream(net: Network, x: Tensor) -> Tensor:
    """A window over the latest inputs, in both of the ways that streaming models write it."""
    axis = net.random.choice([0, 1, net.random.randrange(5)]) % len(x.shape)
    kept = net.random.randint(1, 3 * x.shape[axis])
    if net.chance(0.5):
        variable = Variable(net, x.reshaped(replaced(x.shape, axis, kept)))
        y = appended(net, variable.read(), x, axis)
        variable.assign(tail(net, y, axis, kept))
        return y
    variable = Variable(net, x.reshaped(replaced(x.shape, axis, kept + x.shape[axis])))
    return variable.assign(appended(net, tail(net, variable.read(), axis, kept), x, axis))


def cache(net: Network, x: Tensor) -> Tensor:
    """The old contents are sometimes read after the new ones are made, which forbids an update in place."""
    variable = Variable(net, x.reshaped([size * net.random.choice([1, 1, 2, 5]) for size in x.shape]))
    y = old = variable.read()
    for _ in range(net.random.choice([1, 1, 2])):
        y = net.add("DYNAMIC_UPDATE_SLICE", [y, x, starts_for(net, y)], y.reshaped(y.shape))
    variable.assign(y)
    if net.chance(0.3):
        return net.add("MAXIMUM", [old, y], y.reshaped(y.shape))
    return variable.read() if net.chance(0.3) else y


def recurrence(net: Network, x: Tensor) -> Tensor:
    """Keras keeps the state of a stateful layer in float."""
    require(len(x.shape) <= 4)
    y = net.activation(x.shape, x.type, 2 * x.reach)
    in_float = x.type == "int8" and net.chance(0.5)
    variable = Variable(net, floats(x.shape) if in_float else y.reshaped(y.shape))
    net.add(
        "SUB",
        [x, quantized(net, variable.read(), y.reach) if in_float else variable.read()],
        y,
        options("Sub"),
    )
    variable.assign(dequantized(net, y) if in_float else y)
    return y


def delay(net: Network, x: Tensor) -> Tensor:
    """Each variable hands its value on to the next."""
    for _ in range(net.random.randint(1, 3)):
        variable = Variable(net, x.reshaped(x.shape))
        older = variable.read()
        variable.assign(x)
        x = older
    return x


LAYERS: list[Layer] = [stream, stream, cache, cache, recurrence, delay]
