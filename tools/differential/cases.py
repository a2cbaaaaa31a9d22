"""From a seed to a case folder: a random model, samples for it, and TFLM's answers."""

import json
import math
from pathlib import Path

import arithmetic_layers
import float_layers
import large_layers
import logic_layers
import moving_layers
import numpy as np
import state_layers
from arithmetic_layers import Layer, Unsuitable, require
from model_file import to_tflite
from network import Array, Network, Tensor, integers, options
from tflite_micro.python.tflite_micro import runtime

LAYERS = [
    layer
    for kind in (arithmetic_layers, moving_layers, logic_layers, float_layers, state_layers)
    for layer in kind.LAYERS
]
RANDOM_SAMPLES = 4
INT32_CODE = 2


def first_tensor(net: Network) -> Tensor:
    shape = [0]
    while not 0 < np.prod(shape) <= 1200:
        sizes = net.random.choice([[40], [6, 12], [9, 9, 8], [9, 9, 8], [14, 14, 2]])
        shape = [net.random.choice([1, 1, 1, 2, 3]), *map(net.size, sizes)]
    x = net.activation(shape, "int16" if net.chance(0.15) else "int8", 4)
    if net.chance(0.9):
        net.inputs.append(x)
        return x
    edge = Tensor(shape, "float32", x.scales)
    if x.type == "int8" and net.chance(0.5):
        edge = Tensor(shape, "uint8", x.scales, net.random.choice([x.zero_point + 128, 100]))
    net.inputs.append(edge)
    return net.add("QUANTIZE", [edge], x)


def last_tensor(net: Network, x: Tensor) -> Tensor:
    """Now and then, ends the network in an operator that nothing else can follow."""
    if net.chance(0.04):
        return net.add("DEQUANTIZE", [x], Tensor(x.shape, "float32"))
    if net.chance(0.03):
        return net.add("QUANTIZE", [x], Tensor(x.shape, "int32", [net.scale_near(x.scale / 4)]))
    if x.type != "int8":
        return x
    if net.chance(0.03):
        return net.add("QUANTIZE", [x], Tensor(x.shape, "uint8", x.scales, x.zero_point + 128))
    if x.shape[-1] < 500 and x.size < 700 and net.chance(0.03):
        return net.add(
            "SOFTMAX", [x], Tensor(x.shape, "int16", [2.0**-16], -32768), options("Softmax", beta=1)
        )
    if len(x.shape) > 1 and net.chance(0.06):
        name, axis = net.random.choice(["ArgMax", "ArgMin"]), net.random.randrange(len(x.shape))
        y = Tensor(moving_layers.replaced(x.shape, axis), "int32")
        return net.add(
            f"ARG_{name[3:].upper()}", [x, integers([axis])], y, options(name, outputType=INT32_CODE)
        )
    return x


def add_layer(net: Network, x: Tensor, layers: list[Layer]) -> Tensor:
    for _ in range(200):
        operators, inputs, setup = len(net.operators), len(net.inputs), len(net.setup)
        try:
            y = net.random.choice(layers)(net, x)
            require(y is not x and y.size <= net.largest_tensor and len(y.shape) <= 5)
            return y
        except Unsuitable:
            del net.operators[operators:], net.inputs[inputs:], net.setup[setup:]
    raise Unsuitable


def add_large_layer(net: Network, x: Tensor) -> Tensor:
    """Turns `x` into a small picture first, which any of the large layers can take."""
    if x.type != "int8":
        x = net.add("QUANTIZE", [x], net.activation(x.shape, "int8", x.reach))
    usual_macs, net.most_macs, net.largest_tensor = net.most_macs, 2_000_000, 9000
    shape = [1, net.random.randint(2, 7), net.random.randint(4, 7), net.random.randint(2, 12)]
    units = math.prod(shape)
    x = net.add("RESHAPE", [x, integers([1, x.size])], x.reshaped([1, x.size]))
    if x.size > 24:
        x = state_layers.tail(net, x, 1, 24)
    x = large_layers.dense(net, x, units)
    x = add_layer(net, net.add("RESHAPE", [x, integers(shape)], x.reshaped(shape)), large_layers.LAYERS)
    net.most_macs = usual_macs
    return x


def random_network(seed: int, is_large: bool) -> Network:
    net = Network(seed)
    made = [first_tensor(net)]
    for _ in range(net.random.choice([0, 1, 2] if is_large else [1, 1, 2, 3, 4, 6])):
        made.append(add_layer(net, net.random.choice(made) if net.chance(0.15) else made[-1], LAYERS))
    if is_large:
        made.append(add_large_layer(net, made[-1]))
    last = last_tensor(net, made[-1])
    # Inner tensors are outputs too now and then, since later layers may hide their errors.
    read = {tensor for op in net.operators for tensor in op.inputs}
    written = [tensor for op in net.operators for tensor in op.outputs]
    net.outputs = [
        tensor
        for tensor in written
        if tensor not in read or tensor is last or (tensor in made and net.chance(0.25))
    ]
    return net


def sample_of(net: Network, tensor: Tensor, number: int) -> Array:
    """After the random samples come one that is all lowest and one that is all highest."""
    if tensor.type == "float32":
        return (net.values(tensor.shape, -600, 600) * tensor.scale / 2).astype("float32")
    low, high = tensor.index_range or (np.iinfo(tensor.type).min, np.iinfo(tensor.type).max)
    if number >= RANDOM_SAMPLES:
        return np.full(tensor.shape, high if number > RANDOM_SAMPLES else low, tensor.type)
    return net.values(tensor.shape, low, high, min(max(tensor.zero_point, low), high)).astype(tensor.type)


def write_case(seed: int, is_large: bool, folder: Path) -> None:
    """Writes expected.bin last. TFLM raises, or aborts the process, on a model that it can't run."""
    net = random_network(seed, is_large)
    model = to_tflite(net)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    description = {
        "samples": net.samples,
        "ops": [op.name for op in net.operators],
        "stateful": any(tensor.is_state or tensor.type == "resource" for tensor in net.tensors()),
        "source": f"tools/differential, seed {seed}{', large' if is_large else ''}",
    }
    (folder / "case.json").write_text(json.dumps(description, indent=1) + "\n")

    tflm = runtime.Interpreter.from_bytes(model, arena_size=1 << 24)
    tflm.reset()
    inputs, expected = b"", b""
    for number in range(net.samples):
        for index, tensor in enumerate(net.inputs):
            values = sample_of(net, tensor, number)
            tflm.set_input(values, index)
            inputs += values.tobytes()
        tflm.invoke()
        expected += b"".join(tflm.get_output(index).tobytes() for index in range(len(net.outputs)))
    (folder / "inputs.bin").write_bytes(inputs)
    (folder / "expected.bin").write_bytes(expected)
