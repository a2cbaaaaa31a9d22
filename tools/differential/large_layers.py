"""Random layers whose weights, tables, state or tensors take more than the 512 KB of an REU's first bank."""

import math

from arithmetic_layers import SAME, VALID, Layer, require, weighted, with_rank
from network import Network, Tensor, integers, options
from state_layers import Variable


def large_bytes(net: Network) -> int:
    return net.random.choice([530_000, 600_000, 1_100_000]) + net.random.randrange(100_000)


def flat(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and 16 <= x.size <= 600)
    return net.add("RESHAPE", [x, integers([1, x.size])], x.reshaped([1, x.size]))


def dense(net: Network, x: Tensor, units: int) -> Tensor:
    weights = net.weights([units, x.size], net.random.choice([None, 0]))
    weights.data = net.arrays.integers(-127, 128, weights.shape, "int8")  # which no kernel can shrink
    bias, y = weighted(net, x, weights, [1, units])
    return net.add("FULLY_CONNECTED", [x, weights, bias], y, options("FullyConnected"))


def wide_layers(net: Network, x: Tensor) -> Tensor:
    x, left = flat(net, x), 540_000
    net.samples = 2
    while left > 0:
        units = net.random.randint(300, 600)
        left -= units * x.size
        x = dense(net, x, units)
    return x


def picked_rows(net: Network, x: Tensor, table: Tensor) -> Tensor:
    """`x`, some rows of `table`, and the sum of those where the first bank ends if little comes before it."""

    def rows(indices: Tensor) -> Tensor:
        return net.add("GATHER", [table, indices], x.reshaped([indices.size, x.size]), options("Gather"))

    count = 12_000 // x.size
    near_end = integers(range(0x80000 // x.size + 1 - count, 0x80000 // x.size + 1))
    computed = net.add(
        "ADD", [near_end, net.index_input([1], 0, 1)], near_end.reshaped([count]), options("Add")
    )
    total = Tensor(x.shape, "int8", [x.scale * count**0.5])
    net.add("SUM", [rows(computed), integers([0])], total, options("Reducer", keepDims=True))
    parts = [x, rows(net.index_input([net.random.randint(1, 6)], 0, table.shape[0] - 1))]
    y = x.reshaped([1 + parts[1].shape[0], x.size])
    return net.add("CONCATENATION", parts, y, options("Concatenation", axis=0))


def long_table(net: Network, x: Tensor) -> Tensor:
    x = flat(net, x)
    table = x.reshaped([large_bytes(net) // x.size, x.size])
    spread = net.arrays.integers(-60, 61, table.shape) + x.zero_point
    table.data = spread.clip(-128, 127).astype("int8")
    return picked_rows(net, x, table)


def long_cache(net: Network, x: Tensor) -> Tensor:
    """Reads back the row that it has just written, among others."""
    x = flat(net, x)
    variable = Variable(net, x.reshaped([large_bytes(net) // x.size, x.size]))
    old = variable.read()
    row = net.index_input([1], 0, old.shape[0] - 1)
    starts = net.add("CONCATENATION", [row, integers([0])], Tensor([2], "int32"), options("Concatenation"))
    new = variable.assign(net.add("DYNAMIC_UPDATE_SLICE", [old, x, starts], old.reshaped(old.shape)))
    return picked_rows(net, net.add("GATHER", [new, row], x.reshaped(x.shape), options("Gather")), new)


def large_pictures(net: Network, x: Tensor) -> Tensor:
    """Blows a picture up, filters it, and pools it down again."""
    require(x.type == "int8")
    x = with_rank(net, x, 4)
    require(x.shape[0] == 1 and 2 <= x.shape[3] <= 12)
    net.samples = 1
    side = math.isqrt(net.random.randint(290_000, 340_000) // x.shape[3]) // 4 * 4
    shape = [1, side, side, x.shape[3]]
    table = options("ResizeNearestNeighbor")
    large = net.add("RESIZE_NEAREST_NEIGHBOR", [x, integers([side, side])], x.reshaped(shape), table)
    weights = net.weights([1, net.random.randint(1, 3), 1, shape[3]], 3)
    bias, y = weighted(net, large, weights, shape)
    table = options("DepthwiseConv2D", depthMultiplier=1, padding=SAME, strideH=1, strideW=1)
    net.add("DEPTHWISE_CONV_2D", [large, weights, bias] if bias else [large, weights], y, table)
    y = net.add("MAXIMUM", [y, net.add("QUANTIZE", [large], y.reshaped(shape))], y.reshaped(shape))
    for window in (4, side // 32):
        side //= window
        table = options(
            "Pool2D", padding=VALID, filterHeight=window, filterWidth=window, strideH=window, strideW=window
        )
        y = net.add("AVERAGE_POOL_2D", [y], y.reshaped([1, side, side, shape[3]]), table)
    return y


# Tables and caches are by far the quickest to compile and run.
LAYERS: list[Layer] = [*[long_table, long_cache] * 3, wide_layers, wide_layers, large_pictures]
