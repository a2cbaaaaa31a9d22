"""A random network under construction."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tflite_micro.tensorflow.lite.python import schema_py_generated as schema

Array = NDArray[Any]
Shape = Sequence[int]


@dataclass(eq=False)
class Tensor:
    shape: list[int]
    type: str
    scales: list[float] = field(default_factory=list)
    zero_point: int = 0
    channel_axis: int = 0
    data: Array | None = None
    is_state: bool = False
    index_range: tuple[int, int] | None = None  # the lowest and highest value of an input of plain integers
    is_int4: bool = False  # in the file

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reach(self) -> float:
        """The real value of half the type's range."""
        return self.scale * half_range(self.type)

    def reshaped(self, shape: Shape) -> "Tensor":
        return Tensor(list(shape), self.type, self.scales, self.zero_point)


@dataclass
class Operator:
    name: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Any = None


def half_range(type_name: str) -> int:
    return 1 << (8 * np.dtype(type_name).itemsize - 1)


def options(table: str, **fields: object) -> Any:
    result = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        getattr(result, name)  # a misspelt field would be dropped without a word
        setattr(result, name, value)
    return result


def floats(shape: Shape) -> Tensor:
    return Tensor(list(shape), "float32")


def integers(values: object) -> Tensor:
    data = np.array(values, "int32")
    return Tensor(list(data.shape), "int32", data=data)


class Network:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.arrays = np.random.default_rng(seed)
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.operators: list[Operator] = []
        self.setup: list[Operator] = []  # what CALL_ONCE runs
        self.largest_tensor = 2500
        self.most_macs = 40_000
        self.samples = 6

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def size(self, usual: int) -> int:
        """Mostly up to `usual`; now and then just beside a limit of 8-bit counters."""
        if self.chance(0.04):
            return self.random.choice([63, 64, 65, 127, 128, 129, 255, 256, 257, 300])
        return self.random.randint(1, usual)

    def scale_near(self, natural: float) -> float:
        """Mostly close, sometimes far off, and often a power of two, which makes rounding ties."""
        octaves = 7 if self.chance(0.08) else 1.3
        exponent = math.log2(natural) + self.random.uniform(-octaves, octaves)
        exponent = min(max(exponent, -26), 8)
        return float(np.float32(2 ** (round(exponent) if self.chance(0.25) else exponent)))

    def activation(self, shape: Shape, type_name: str, reach: float) -> Tensor:
        zero_point = 0
        if type_name == "int8":
            zero_point = self.random.choice([-128, -128, 0, 127, *self.random.sample(range(-128, 128), 6)])
        return Tensor(list(shape), type_name, [self.scale_near(reach / half_range(type_name))], zero_point)

    def values(self, shape: Shape, low: int, high: int, centre: int = 0) -> Array:
        """Uniform, bell-shaped, sparse or extreme."""
        uniform = self.arrays.integers(low, high, shape, endpoint=True)
        spread = (high - low) / self.random.choice([6, 20, 100])
        return self.random.choice(
            [
                uniform,
                uniform,
                np.clip(self.arrays.normal(centre, spread, shape).round(), low, high),
                np.where(self.arrays.random(shape) < 0.7, centre, uniform),
                self.arrays.choice([low, high, centre], shape),
            ]
        )

    def filled(self, tensor: Tensor) -> Tensor:
        half = half_range(tensor.type)
        tensor.data = self.values(tensor.shape, -half, half - 1, tensor.zero_point).astype(tensor.type)
        return tensor

    def weights(self, shape: Shape, channel_axis: int | None = None, reach: float = 1) -> Tensor:
        channels = 1 if channel_axis is None else shape[channel_axis]
        scales = [self.scale_near(reach / 128) for _ in range(channels)]
        weights = Tensor(list(shape), "int8", scales, 0, channel_axis or 0)
        if self.chance(0.6):
            return self.filled(weights)
        # Small and sparse, as `nnc64 quantize --max-loss` makes them.
        largest = self.random.choice([1, 1, 3, 7, 7, 15])
        kept = self.arrays.random(shape) < self.random.choice([1, 0.5, 0.2, 0.03])
        weights.data = (self.values(shape, -largest, largest) * kept).astype("int8")
        weights.scales = [scale * 128 / (largest + 1) for scale in scales]
        return weights

    def bias(self, source: Tensor, weights: Tensor, channels: int, type_name: str = "int32") -> Tensor:
        largest = half_range(source.type) * self.random.choice([1, 30, 200, 200, 5000])
        data = self.values([channels], -largest, largest).astype(type_name)
        return Tensor([channels], type_name, [source.scale * scale for scale in weights.scales], data=data)

    def add(self, name: str, inputs: Sequence[Tensor | None], output: Tensor, table: Any = None) -> Tensor:
        self.operators.append(Operator(name, inputs, [output], table))
        return output

    def add_input(self, tensor: Tensor) -> Tensor:
        self.inputs.append(tensor)
        return tensor

    def index_input(self, shape: Shape, low: int, high: int) -> Tensor:
        return self.add_input(Tensor(list(shape), "int32", index_range=(low, high)))

    def tensors(self) -> list[Tensor]:
        return tensors_of(self.operators, self.inputs)


def tensors_of(operators: Sequence[Operator], inputs: Sequence[Tensor]) -> list[Tensor]:
    used = [tensor for op in operators for tensor in [*op.inputs, *op.outputs] if tensor]
    return list(dict.fromkeys([*inputs, *used]))
