"""Writes an int8 TensorFlow Lite model of any depth, to show how build time grows with the layers."""

import random
import struct
from dataclasses import dataclass

INT8 = 9
FULLY_CONNECTED = 9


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


def tensor(shape: list[int], scale: float, buffer: int = 0) -> Table:
    quantization: Table = {2: Numbers("f", [scale]), 3: Numbers("q", [0])}
    return {0: Numbers("i", shape), 1: INT8, 2: buffer, 4: quantization}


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
    subgraph: Table = {0: tensors, 1: Numbers("i", [0]), 2: Numbers("i", [2 * layers]), 3: operators}
    opcode: Table = {0: FULLY_CONNECTED, 3: FULLY_CONNECTED}
    out = bytearray(b"\0\0\0\0TFL3")
    struct.pack_into("<I", out, 0, append(out, {0: 3, 1: [opcode], 2: [subgraph], 4: buffers}))
    return bytes(out)
