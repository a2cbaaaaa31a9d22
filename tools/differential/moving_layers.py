"""Random layers that move elements about."""

import itertools

from arithmetic_layers import Layer, operand, require, with_rank
from network import Network, Operator, Tensor, integers, options


def replaced(shape: list[int], axis: int, *sizes: int) -> list[int]:
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


def reshape(net: Network, x: Tensor) -> Tensor:
    if 1 in x.shape and x.size > 1 and net.chance(0.4):
        return net.add("SQUEEZE", [x], x.reshaped([size for size in x.shape if size > 1]), options("Squeeze"))
    if len(x.shape) < 5 and net.chance(0.4):
        axis = net.random.randint(0, len(x.shape))
        return net.add(
            "EXPAND_DIMS", [x, integers([axis])], x.reshaped([*x.shape[:axis], 1, *x.shape[axis:]])
        )
    return with_rank(net, x, net.random.randint(1, 5))


def plain_slice(net: Network, x: Tensor) -> Tensor:
    starts = [net.random.choice([0, net.random.randrange(size)]) for size in x.shape]
    rests = [size - start for size, start in zip(x.shape, starts, strict=True)]
    sizes = [net.random.choice([-1, net.random.randint(1, rest)]) for rest in rests]
    shape = [rest if size < 0 else size for size, rest in zip(sizes, rests, strict=True)]
    return net.add("SLICE", [x, integers(starts), integers(sizes)], x.reshaped(shape))


def strided_slice(net: Network, x: Tensor) -> Tensor:
    require(len(x.shape) <= 4)
    masks = {"beginMask": 0, "endMask": 0, "shrinkAxisMask": 0}
    bounds, shape = [], []
    for axis, size in enumerate(x.shape):
        start, stop = net.random.randrange(-size, size), net.random.randint(-size - 1, size + 1)
        step = net.random.choice([1, 1, 1, 2, 3, -1, -2])
        if axis > 0 and net.chance(0.15):
            masks["shrinkAxisMask"] |= 1 << axis
            bounds.append((start, start + 1, 1))
            continue
        from_end, to_end = net.chance(0.6), net.chance(0.6)
        masks["beginMask"] |= from_end << axis
        masks["endMask"] |= to_end << axis
        bounds.append((start, stop, step))
        shape.append(len(range(size)[None if from_end else start : None if to_end else stop : step]))
    require(0 not in shape)
    inputs = [x, *map(integers, zip(*bounds, strict=True))]
    return net.add("STRIDED_SLICE", inputs, x.reshaped(shape), options("StridedSlice", **masks))


def reverse(net: Network, x: Tensor) -> Tensor:
    first = net.random.randrange(len(x.shape))
    axes = list(range(first, net.random.randint(first + 1, len(x.shape))))
    return net.add("REVERSE_V2", [x, integers(axes)], x.reshaped(x.shape))


def concatenation(net: Network, x: Tensor) -> Tensor:
    axis = net.random.randrange(len(x.shape))
    others = [
        operand(net, x.reshaped(replaced(x.shape, axis, net.size(4))))
        for _ in range(net.random.randint(1, 2))
    ]
    parts = [x, *others, *[x] * net.chance(0.3)]
    net.random.shuffle(parts)
    y = x.reshaped(replaced(x.shape, axis, sum(part.shape[axis] for part in parts)))
    return net.add(
        "CONCATENATION", parts, y, options("Concatenation", axis=axis - len(x.shape) * net.chance(0.5))
    )


def pack(net: Network, x: Tensor) -> Tensor:
    require(len(x.shape) < 5)
    axis = net.random.randint(0, len(x.shape))
    y = x.reshaped([*x.shape[:axis], 2, *x.shape[axis:]])
    return net.add(
        "PACK", [operand(net, x.reshaped(x.shape)), x], y, options("Pack", valuesCount=2, axis=axis)
    )


def split(net: Network, x: Tensor) -> Tensor:
    axis = net.random.randrange(len(x.shape))
    size, count = x.shape[axis], net.random.randint(2, 4)
    require(size >= count)
    if size == count and len(x.shape) > 1:
        parts = [x.reshaped(replaced(x.shape, axis)) for _ in range(count)]
        net.operators.append(Operator("UNPACK", [x], parts, options("Unpack", num=count, axis=axis)))
    elif size % count == 0:
        parts = [x.reshaped(replaced(x.shape, axis, size // count)) for _ in range(count)]
        net.operators.append(Operator("SPLIT", [integers(axis), x], parts, options("Split", numSplits=count)))
    else:
        cuts = [0, *sorted(net.random.sample(range(1, size), count - 1)), size]
        sizes = [stop - start for start, stop in itertools.pairwise(cuts)]
        parts = [x.reshaped(replaced(x.shape, axis, part)) for part in sizes]
        inputs = [x, integers(sizes), integers(axis)]
        net.operators.append(Operator("SPLIT_V", inputs, parts, options("SplitV", numSplits=count)))
    return net.random.choice(parts)


def pad(net: Network, x: Tensor) -> Tensor:
    amounts = [net.random.choices([0, 0, 1, 2], k=2) for _ in x.shape]
    y = x.reshaped([size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)])
    if net.chance(0.5):
        return net.add("PAD", [x, integers(amounts)], y)
    return net.add("PADV2", [x, integers(amounts), net.filled(x.reshaped([1]))], y)


def mirror_pad(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    repeats_edge = net.random.randint(0, 1)
    amounts = [
        [min(amount, size - 1 + repeats_edge) for amount in net.random.choices([0, 0, 1, 2, 3], k=2)]
        for size in x.shape
    ]
    y = x.reshaped([size + sum(pair) for size, pair in zip(x.shape, amounts, strict=True)])
    return net.add("MIRROR_PAD", [x, integers(amounts)], y, options("MirrorPad", mode=repeats_edge))


def broadcast(net: Network, x: Tensor) -> Tensor:
    require(len(x.shape) <= 4)
    shape = [*[2] * net.chance(0.3), *(net.random.randint(1, 3) if size == 1 else size for size in x.shape)]
    return net.add("BROADCAST_TO", [x, integers(shape)], x.reshaped(shape))


def starts_for(net: Network, whole: Tensor) -> Tensor:
    """Some lie outside, since DYNAMIC_UPDATE_SLICE clamps them."""
    if net.chance(0.2):
        return integers([net.random.randint(-1, size) for size in whole.shape])
    return net.index_input([len(whole.shape)], -1, max(whole.shape))


def update_slice(net: Network, x: Tensor) -> Tensor:
    update = x.reshaped([net.random.choice([1, size, net.random.randint(1, size)]) for size in x.shape])
    return net.add("DYNAMIC_UPDATE_SLICE", [x, operand(net, update), starts_for(net, x)], x.reshaped(x.shape))


def embedding_lookup(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, max(len(x.shape), 2))
    indices = net.index_input([net.size(4)], 0, x.shape[0] - 1)
    return net.add("EMBEDDING_LOOKUP", [indices, x], x.reshaped([indices.size, *x.shape[1:]]))


def transpose(net: Network, x: Tensor) -> Tensor:
    order = net.random.sample(range(len(x.shape)), len(x.shape))
    return net.add("TRANSPOSE", [x, integers(order)], x.reshaped([x.shape[axis] for axis in order]))


def block_shuffle(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8")
    x = with_rank(net, x, 4)
    batches, rows, columns, depth = x.shape
    block = net.random.choice([2, 2, 3])
    if depth % block**2 == 0:
        y = x.reshaped([batches, rows * block, columns * block, depth // block**2])
        return net.add("DEPTH_TO_SPACE", [x], y, options("DepthToSpace", blockSize=block))
    require(rows % block == 0 and columns % block == 0)
    y = x.reshaped([batches, rows // block, columns // block, depth * block**2])
    return net.add("SPACE_TO_DEPTH", [x], y, options("SpaceToDepth", blockSize=block))


def gather(net: Network, x: Tensor) -> Tensor:
    require(x.type == "int8" and len(x.shape) <= 4)
    axis = net.random.randrange(len(x.shape))
    batch_axes = net.random.randint(0, min(axis, 1))
    picks = [net.size(4) for _ in range(net.random.randint(1, 2))]
    indices = integers(net.arrays.integers(x.shape[axis], size=[*x.shape[:batch_axes], *picks]))
    if net.chance(0.4):
        indices = net.index_input(indices.shape, 0, x.shape[axis] - 1)
    y = x.reshaped(replaced(x.shape, axis, *picks))
    return net.add("GATHER", [x, indices], y, options("Gather", axis=axis, batchDims=batch_axes))


def resize(net: Network, x: Tensor) -> Tensor:
    x = with_rank(net, x, 4)
    sizes = [net.random.choice([2 * size, net.random.randint(1, 2 * size + 2)]) for size in x.shape[1:3]]
    corners, centres = net.random.choice([(False, False), (True, False), (False, True)])
    name = "RESIZE_BILINEAR" if x.type == "int8" and net.chance(0.5) else "RESIZE_NEAREST_NEIGHBOR"
    table = options(name.title().replace("_", ""), alignCorners=corners, halfPixelCenters=centres)
    return net.add(name, [x, integers(sizes)], x.reshaped([x.shape[0], *sizes, x.shape[3]]), table)


LAYERS: list[Layer] = [
    *[reshape, plain_slice, strided_slice, reverse, concatenation, pack, split],
    *[pad, transpose, block_shuffle, gather, resize, resize],
    *[mirror_pad, broadcast, update_slice, embedding_lookup],
]
