"""Writes int8 TensorFlow Lite models with seeded weights: single layers of any shape, and deep networks."""

import math
import random
import struct
from dataclasses import dataclass

INT8 = 9
INT32 = 2
CONV_2D = 3
FULLY_CONNECTED = 9
CONV_2D_OPTIONS = 1
FULLY_CONNECTED_OPTIONS = 8
VALID = 1
RELU = 1


@dataclass
class Numbers:
    """A FlatBuffers vector of scalars, in the `struct` format `code`."""

    code: str
    values: list[int] | list[float]


# A table maps field numbers to values; a list is a vector of tables.
Table = dict[int, "int | Numbers | Table | list[Table]"]


def append(out: bytearray, value: Numbers | Table | list[Table]) -> int:
    """Adds a value and everything it refers to, and returns its position."""
    if isinstance(value, Numbers):
        out += bytes((4 - len(out)) % 8)
        start = len(out)
        out += struct.pack(f"<I{len(value.values)}{value.code}", len(value.values), *value.values)
        return start
    out += bytes(-len(out) % 4)
    if isinstance(value, list):
        start = len(out)
        out += struct.pack("<I", len(value))
        fields: Table = dict(enumerate(value))
    else:
        fields = value
        slots = 2 * (max(fields, default=0) // 2 + 1)
        offsets = [4 + 4 * slot if slot in fields else 0 for slot in range(slots)]
        out += struct.pack(f"<{slots + 2}H", 4 + 2 * slots, 4 + 4 * slots, *offsets)
        start = len(out)
        out += struct.pack("<i", 4 + 2 * slots)
    out += bytes(4 * (max(fields, default=0) + 2))
    for slot, field in fields.items():
        place = start + 4 + 4 * slot
        number = field if isinstance(field, int) else append(out, field) - place
        struct.pack_into("<I", out, place, number)
    return start


def tensor(shape: list[int], scale: float, buffer: int = 0, zero_point: int = 0, kind: int = INT8) -> Table:
    quantization: Table = {2: Numbers("f", [scale]), 3: Numbers("q", [zero_point])}
    return {0: Numbers("i", shape), 1: kind, 2: buffer, 4: quantization}


def model_file(opcode: int, tensors: list[Table], operators: list[Table], buffers: list[Table]) -> bytes:
    """The first tensor is the input, and the last the output."""
    subgraph: Table = {0: tensors, 1: Numbers("i", [0]), 2: Numbers("i", [len(tensors) - 1]), 3: operators}
    out = bytearray(b"\0\0\0\0TFL3")
    root: Table = {0: 3, 1: [{0: opcode, 3: opcode}], 2: [subgraph], 4: buffers}
    struct.pack_into("<I", out, 0, append(out, root))
    return bytes(out)


def relu_layer(input_shape: list[int], channels: int) -> tuple[bytes, bytes]:
    """A layer between two ReLUs, and one input for it: dense for a flat shape, and otherwise a 3x3 convolution."""
    is_dense = len(input_shape) == 1
    window = input_shape if is_dense else [3, 3, input_shape[2]]
    positions = [] if is_dense else [side - 2 for side in input_shape[:2]]
    taps = math.prod(window)
    generator = random.Random(taps * channels)
    weights = [max(-127, min(127, round(generator.gauss(0, 45)))) for _ in range(taps * channels)]
    sample = bytes(
        128 ^ max(0, min(255, round(generator.gauss(0, 60)))) for _ in range(math.prod(input_shape))
    )
    tensors = [
        tensor([1, *input_shape], 1.0, zero_point=-128),
        tensor([channels, *window], 1.0, 1),
        tensor([channels], 1.0, 2, kind=INT32),
        tensor([1, *positions, channels], 32 * math.sqrt(taps), zero_point=-128),
    ]
    options: Table = {0: RELU} if is_dense else {0: VALID, 1: 1, 2: 1, 3: RELU}
    operator: Table = {
        1: Numbers("i", [0, 1, 2]),
        2: Numbers("i", [3]),
        3: FULLY_CONNECTED_OPTIONS if is_dense else CONV_2D_OPTIONS,
        4: options,
    }
    buffers: list[Table] = [{}, {0: Numbers("b", weights)}, {0: Numbers("b", [0] * 4 * channels)}]
    return model_file(FULLY_CONNECTED if is_dense else CONV_2D, tensors, [operator], buffers), sample


def dense_network(layers: int, width: int = 32) -> bytes:
    """A chain of FULLY_CONNECTED layers with seeded weights."""
    generator = random.Random(layers)
    tensors = [tensor([1, width], 0.05)]
    buffers: list[Table] = [{}]
    operators: list[Table] = []
    for layer in range(layers):
        buffers.append({0: Numbers("b", [generator.randint(-127, 127) for _ in range(width * width)])})
        tensors += [tensor([width, width], 0.002, layer + 1), tensor([1, width], 0.05)]
        operators.append({1: Numbers("i", [2 * layer, 2 * layer + 1, -1]), 2: Numbers("i", [2 * layer + 2])})
    return model_file(FULLY_CONNECTED, tensors, operators, buffers)
