"""Random layers that compute. Each takes the network and its input, and returns its output."""

import math
from collections.abc import Callable

import numpy as np
from network import Network, Shape, Tensor, half_range, integers, options

Layer = Callable[[Network, Tensor], Tensor]

SAME, VALID = 0, 1
RELU6, TANH_ACTIVATION = 3, 4


class Unsuitable(Exception):
    """The layer can't take this input."""


def require(condition: bool) -> None:
    if not condition:
        raise Unsuitable


def with_rank(net: Network, x: Tensor, rank: int) -> Tensor:
    """`x`, reshaped if need be by dealing out its prime factors."""
    if len(x.shape) == rank:
        return x
    shape, left = [1] * rank, x.size
    for prime in range(2, x.size + 1):
        while left % prime == 0:
            shape[0 if net.chance(0.05) else net.random.randrange(min(1, rank - 1), rank)] *= prime
            left //= prime
    return net.add("RESHAPE", [x, integers(shape)], x.reshaped(shape))


def operand(net: Network, tensor: Tensor) -> Tensor:
    """Makes `tensor` a constant or a further input of the network."""
    if net.chance(0.5):
        return net.filled(tensor)
    net.inputs.append(tensor)
    return tensor


def fused(net: Network) -> int:
    return net.random.choice([0, 0, 0, 1, 1, 2, 3])


def weighted(
    net: Network, x: Tensor, weights: Tensor, shape: Shape, wide: bool = False
) -> tuple[Tensor | None, Tensor]:
    """The bias and the output of a layer with weights."""
    terms = weights.size // shape[-1]
    require(terms * math.prod(shape) < net.most_macs)
    bias_type = "int64" if x.type == "int16" and (wide or net.chance(0.6)) else "int32"
    bias = net.bias(x, weights, shape[-1], bias_type) if net.chance(0.85) else None
    largest = max(int(np.abs(np.asarray(weights.data, int)).max()), 1)
    reach = x.reach * float(np.median(weights.scales)) * largest * terms**0.5
    return bias, net.activation(shape, x.type, reach)


def stored(net: Network, x: Tensor, weights: Tensor, takes_int4: bool = True) -> Tensor:
    """Now and then, packs the weights as int4, or as tables for TFLM_DECODE."""
    values = np.asarray(weights.data)
    if takes_int4 and x.type == "int8" and values.min() >= -8 and values.max() <= 7 and net.chance(0.3):
        weights.is_int4 = True
        return weights
    return compressed(net, weights) if net.chance(0.06) else weights


def compressed(net: Network, weights: Tensor) -> Tensor:
    bits = net.random.randint(1, 7)
    entries = net.random.randint(1, 1 << bits)
    header = np.array([0, 1, 0, 0, 1, bits, entries, *[0] * 9], "uint8")
    tables = net.arrays.choice(np.asarray(weights.data).ravel(), len(weights.scales) * entries)
    indices = net.arrays.integers(entries, size=[weights.size, 1], dtype="uint8")
    parts = [np.packbits(np.unpackbits(indices, axis=1)[:, -bits:]), np.append(header, tables.view("uint8"))]
    weights.data, weights.channel_axis = None, weights.channel_axis * (len(weights.scales) > 1)
    return net.add("TFLM_DECODE", [Tensor([part.size], "uint8", data=part) for part in parts], weights)


def coarsened(net: Network, y: Tensor, activation: int) -> int:
    """Now and then, gives a layer a few levels from 0 up, as `nnc64 quantize --max-loss` does."""
    if y.type != "int8" or net.chance(0.8):
        return activation
    y.scales, y.zero_point = [float(np.float32(6 / net.random.choice([1, 2, 3, 7, 8, 15, 16, 31])))], -128
    return RELU6


def slide(net: Network, x: Tensor, dilates: bool) -> tuple[list[int], list[int], dict[str, int]]:
    """A window's size, its output's size, and its options."""
    fields = {"padding": net.random.choice([SAME, VALID]), "fusedActivationFunction": fused(net)}
    window, output = [], []
    for size, axis in zip(x.shape[1:3], "HW", strict=True):
        taps = net.random.choice([1, 1, 2, 3, 3, 3, 4, 5, 8, 9, size])
        stride = fields[f"stride{axis}"] = net.random.choice([1, 1, 1, 2, 2, 3, 5])
        dilation = net.random.choice([1, 1, 1, 2, 3, 7]) if dilates else 1
        if dilates:
            fields[f"dilation{axis}Factor"] = dilation
        places = size if fields["padding"] == SAME else size - (taps - 1) * dilation
        require(places > 0)
        window.append(taps)
        output.append(math.ceil(places / stride))
    return window, [x.shape[0], *output], fields


def fully_connected(net: Network, x: Tensor) -> Tensor:
    terms = net.random.choice([x.size, x.shape[-1]])
    keeps = terms == x.shape[-1] and net.chance(0.5)
    weights = net.weights([net.size(24), terms], net.random.choice([None, 0]))
    bias, y = weighted(net, x, weights, [*(x.shape[:-1] if keeps else [x.size // terms]), weights.shape[0]])
    table = options(
        "FullyConnected", fusedActivationFunction=coarsened(net, y, fused(net)), keepNumDims=keeps
    )
    return net.add("FULLY_CONNECTED", [x, stored(net, x, weights, len(weights.scales) == 1), bias], y, table)


def product_of_activations(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and x.size < 1000)
    weights = net.add_input(net.activation([net.size(8), x.shape[-1]], "int8", 1))
    require(weights.size < 2000)
    bias = net.bias(x, weights, weights.shape[0]) if net.chance(0.5) else None
    y = net.activation(
        [*x.shape[:-1], weights.shape[0]], "int8", x.reach * weights.reach * x.shape[-1] ** 0.5
    )
    table = options("FullyConnected", fusedActivationFunction=fused(net), keepNumDims=True)
    return net.add("FULLY_CONNECTED", [x, weights, bias], y, table)


def conv(net: Network, x: Tensor) -> Tensor:
    x = with_rank(net, x, 4)
    window, shape, fields = slide(net, x, dilates=True)
    groups = net.random.choice([1] * 6 + [count for count in range(2, 9) if x.shape[3] % count == 0])
    channels = groups * net.size(12 // groups)
    weights = net.weights([channels, *window, x.shape[3] // groups], net.random.choice([None, 0, 0]))
    bias, y = weighted(net, x, weights, [*shape, channels])
    fields["fusedActivationFunction"] = coarsened(net, y, fields["fusedActivationFunction"])
    weights = stored(net, x, weights)
    return net.add("CONV_2D", [x, weights, bias] if bias else [x, weights], y, options("Conv2D", **fields))


def depthwise_conv(net: Network, x: Tensor) -> Tensor:
    x = with_rank(net, x, 4)
    window, shape, fields = slide(net, x, dilates=True)
    copies = net.random.choice([1, 1, 1, 2, 3])
    weights = net.weights([1, *window, x.shape[3] * copies], net.random.choice([None, 3, 3]))
    bias, y = weighted(net, x, weights, [*shape, weights.shape[3]], wide=True)
    fields["fusedActivationFunction"] = coarsened(net, y, fields["fusedActivationFunction"])
    weights = stored(net, x, weights)
    table = options("DepthwiseConv2D", depthMultiplier=copies, **fields)
    return net.add("DEPTHWISE_CONV_2D", [x, weights, bias] if bias else [x, weights], y, table)


def transpose_conv(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, 4)
    padding = net.random.choice([SAME, VALID])
    window = [net.random.randint(1, 5) for _ in "HW"]
    strides = [net.random.choice([1, 2, 2, 3]) for _ in "HW"]
    sizes = [
        (size - 1) * stride + (1 if padding == SAME else taps) + net.random.randrange(stride)
        for size, stride, taps in zip(x.shape[1:3], strides, window, strict=True)
    ]
    weights = net.weights([net.size(5), *window, x.shape[3]], net.random.choice([None, 0]))
    bias, y = weighted(net, x, weights, [x.shape[0], *sizes, weights.shape[0]])
    table = options(
        "TransposeConv",
        padding=padding,
        strideH=strides[0],
        strideW=strides[1],
        fusedActivationFunction=fused(net),
    )
    return net.add("TRANSPOSE_CONV", [integers(y.shape), weights, x, *([bias] if bias else [])], y, table)


def batch_matmul(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, net.random.randint(2, 4))
    flips_left, flips_right = net.chance(0.3), net.chance(0.5)
    rows, terms = x.shape[:-3:-1] if flips_left else x.shape[-2:]
    columns = net.size(8)
    batches = [
        net.random.choice([1, size if size > 1 else 2]) for size in x.shape[net.random.randint(0, 1) : -2]
    ]
    shape = [*np.broadcast_shapes(x.shape[:-2], batches), rows, columns]
    require(math.prod(shape[:-2]) <= 8 and math.prod(shape) * terms < 40_000)
    right = net.activation([*batches, *([columns, terms] if flips_right else [terms, columns])], "int8", 1)
    right.zero_point *= net.chance(0.6)
    y = net.activation(shape, "int8", x.reach * right.reach * terms**0.5)
    return net.add(
        "BATCH_MATMUL", [x, operand(net, right)], y, options("BatchMatMul", adjX=flips_left, adjY=flips_right)
    )


def lstm(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, 3)
    time_major, cells = net.chance(0.3), net.random.randint(1, 9)
    require(x.shape[0] * x.shape[1] * cells <= 300 and x.size * cells < 8000)
    state_shape = [x.shape[1 if time_major else 0], cells]
    hidden = net.activation(state_shape, "int8", 1)
    cell = Tensor(state_shape, "int16", [2.0 ** net.random.randint(-15, -9)])
    hidden.is_state = cell.is_state = True
    direct = [net.weights([cells, x.shape[2]], reach=4 / x.reach / x.shape[2] ** 0.5) for _ in range(4)]
    recurrent = [net.weights([cells, cells]) for _ in range(4)]
    biases = [net.bias(x, weights, cells) for weights in direct]
    inputs = [
        x,
        *direct,
        *recurrent,
        None,
        None,
        None,
        *biases,
        None,
        None,
        hidden,
        cell,
        None,
        None,
        None,
        None,
    ]
    table = options(
        "UnidirectionalSequenceLSTM",
        fusedActivationFunction=TANH_ACTIVATION,
        cellClip=net.random.choice([0, 0.7, 10]),
        timeMajor=time_major,
    )
    return net.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, hidden.reshaped([*x.shape[:2], cells]), table)


def svdf(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, 2)
    rank, units, memory = net.random.randint(1, 3), net.random.randint(1, 6), net.random.randint(1, 9)
    require(x.size * rank * units < 20_000 and x.shape[0] < 8)
    state_type = net.random.choice(["int8", "int16"])
    features = net.weights([rank * units, x.shape[1]])
    state_reach = x.reach * features.reach * x.shape[1] ** 0.5
    state = net.activation([x.shape[0], rank * units * memory], state_type, state_reach)
    state.is_state = True
    times = net.filled(
        Tensor([rank * units, memory], state_type, [net.scale_near(1 / half_range(state_type))])
    )
    if state_type == "int16" and times.data is not None:
        times.data >>= net.random.choice([0, 4, 6, 8])
    y = net.activation([x.shape[0], units], "int8", state.reach * times.reach / 2)
    table = options("SVDF", rank=rank, fusedActivationFunction=net.random.randint(0, 1))
    return net.add("SVDF", [x, features, times, net.bias(state, times, units), state], y, table)


def pool(net: Network, x: Tensor) -> Tensor:
    x = with_rank(net, x, 4)
    window, shape, fields = slide(net, x, dilates=False)
    require(math.prod(window) * math.prod(shape) * x.shape[3] < 40_000)
    table = options("Pool2D", filterHeight=window[0], filterWidth=window[1], **fields)
    return net.add(
        net.random.choice(["AVERAGE_POOL_2D", "MAX_POOL_2D"]), [x], x.reshaped([*shape, x.shape[3]]), table
    )


def reduction(net: Network, x: Tensor) -> Tensor:
    name = net.random.choice(["MEAN", "MEAN", "SUM"] + ["REDUCE_MAX"] * (x.type == "int8"))
    rank = len(x.shape)
    axes = net.random.choices(range(rank), k=net.random.randint(1, rank))
    keeps = net.chance(0.5) or len(set(axes)) == rank
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes]
    y = x.reshaped(shape)
    if name != "REDUCE_MAX" and net.chance(0.7):
        y = net.activation(shape, x.type, x.reach * (x.size / y.size if name == "SUM" else 1))
    written = integers([axis - rank * net.chance(0.3) for axis in axes])
    return net.add(name, [x, written], y, options("Reducer", keepDims=keeps))


def softmax(net: Network, x: Tensor) -> Tensor:
    require(x.shape[-1] < 500 and x.size < 700)
    y = (
        Tensor(x.shape, "int16", [2.0**-15])
        if x.type == "int16"
        else Tensor(x.shape, "int8", [2.0**-8], -128)
    )
    return net.add("SOFTMAX", [x], y, options("Softmax", beta=net.random.choice([1, 1, 0.3, 2.5])))


def log_softmax(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and x.shape[-1] < 500 and x.size < 700 and x.scale < 15)
    return net.add("LOG_SOFTMAX", [x], Tensor(x.shape, "int8", [2.0**-4], 127))


def l2_normalization(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and len(x.shape) <= 4 and x.size // x.shape[-1] < 40)
    return net.add("L2_NORMALIZATION", [x], Tensor(x.shape, "int8", [2.0**-7]), options("L2Norm"))


def partner(net: Network, x: Tensor, same_scale: bool) -> Tensor:
    """A second operand: an earlier tensor, or a new one that broadcasts."""
    earlier = [
        y
        for y in net.tensors()
        if (y.shape, y.type) == (x.shape, x.type) and y.data is None and not y.is_state and len(y.scales) == 1
    ]
    if not same_scale and net.chance(0.4):
        return net.random.choice(earlier)
    shape = [net.random.choice([1, size if size > 1 else 2]) for size in x.shape]
    shape = net.random.choice([x.shape, shape, shape[net.random.randrange(len(shape)) :], [1], []])
    return operand(net, x.reshaped(shape) if same_scale else net.activation(shape, x.type, x.reach))


def binary(net: Network, x: Tensor) -> Tensor:
    names = ["ADD", "ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"] + ["SQUARED_DIFFERENCE"] * (x.type == "int8")
    name = net.random.choice(names)
    require(len(x.shape) <= 4)
    other = partner(net, x, same_scale=name.endswith("IMUM"))
    shape = np.broadcast_shapes(x.shape, other.shape)
    inputs = net.random.sample([x, other], 2)
    if name.endswith("IMUM"):
        return net.add(name, inputs, x.reshaped(shape))
    if name == "SQUARED_DIFFERENCE":
        return net.add(name, inputs, net.activation(shape, x.type, (x.reach + other.reach) ** 2))
    y = net.activation(shape, x.type, x.reach * other.reach if name == "MUL" else x.reach + other.reach)
    return net.add(name, inputs, y, options(name.title(), fusedActivationFunction=fused(net)))


def divide(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and len(x.shape) <= 4)
    a, b = net.random.sample([x, partner(net, x, same_scale=False)], 2)
    y = net.activation(np.broadcast_shapes(a.shape, b.shape), "int8", 8 * a.reach / b.reach)
    require(2**-20 < a.scale / b.scale / y.scale < 2**20)
    return net.add("DIV", [a, b], y, options("Div", fusedActivationFunction=fused(net)))


def prelu(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and len(x.shape) <= 4)
    slopes = net.filled(net.activation([net.random.choice([1, size]) for size in x.shape[-3:]], "int8", 0.5))
    return net.add("PRELU", [x, slopes], net.activation(x.shape, "int8", x.reach))


def unary(net: Network, x: Tensor) -> Tensor:
    names = ["RELU", "LEAKY_RELU"] + ["RELU6", "ELU", "HARD_SWISH", "ABS"] * (x.type == "int8")
    name = net.random.choice(names)
    table = (
        options("LeakyRelu", alpha=net.random.choice([0.1, 0.25, 1.7, -0.3]))
        if name == "LEAKY_RELU"
        else None
    )
    return net.add(name, [x], net.activation(x.shape, x.type, x.reach), table)


def rsqrt(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    positive = net.add("RELU", [x], net.activation(x.shape, "int8", x.reach))
    return net.add("RSQRT", [positive], net.activation(x.shape, "int8", positive.scale**-0.5 / 3))


def sigmoid(net: Network, x: Tensor) -> Tensor:
    name = net.random.choice(["LOGISTIC", "TANH"])
    if name == "LOGISTIC" and x.type == "int8":
        return net.add(name, [x], Tensor(x.shape, "int8", [2.0**-8], -128))
    return net.add(name, [x], Tensor(x.shape, x.type, [1 / half_range(x.type)]))


def requantize(net: Network, x: Tensor) -> Tensor:
    type_name = net.random.choice([x.type, x.type, "int8", "int16"])
    return net.add("QUANTIZE", [x], net.activation(x.shape, type_name, x.reach))


# A layer is listed once for each share of the draws.
LAYERS: list[Layer] = [
    *[fully_connected, conv, depthwise_conv, binary] * 5,
    *[pool, reduction, unary] * 3,
    *[softmax, sigmoid, transpose_conv, batch_matmul, lstm] * 2,
    *[svdf, l2_normalization, prelu, rsqrt, requantize, divide, log_softmax, product_of_activations],
]
