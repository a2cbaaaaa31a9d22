"""From a seed to a case folder: a random model, samples for it, and TFLM's answers."""

import json
from pathlib import Path

import arithmetic_layers
import moving_layers
import numpy as np
from arithmetic_layers import Unsuitable, require
from network import Array, Network, Tensor, half_range, integers, options
from tflite_micro.python.tflite_micro import runtime

LAYERS = arithmetic_layers.LAYERS + moving_layers.LAYERS
SAMPLES = 6
LARGEST_TENSOR = 2500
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


def add_layer(net: Network, x: Tensor) -> Tensor:
    while True:
        operators, inputs = len(net.operators), len(net.inputs)
        try:
            y = net.random.choice(LAYERS)(net, x)
            require(y is not x and y.size <= LARGEST_TENSOR and len(y.shape) <= 5)
            return y
        except Unsuitable:
            del net.operators[operators:], net.inputs[inputs:]


def random_network(seed: int) -> Network:
    net = Network(seed)
    made = [first_tensor(net)]
    for _ in range(net.random.choice([1, 1, 2, 3, 4, 6])):
        made.append(add_layer(net, net.random.choice(made) if net.chance(0.15) else made[-1]))
    last_tensor(net, made[-1])
    # Inner tensors are outputs too now and then, since later layers may hide their errors.
    read = {tensor for op in net.operators for tensor in op.inputs}
    written = [tensor for op in net.operators for tensor in op.outputs]
    net.outputs = [
        tensor for tensor in written if tensor not in read or (tensor in made and net.chance(0.25))
    ]
    return net


def sample_of(net: Network, tensor: Tensor, number: int) -> Array:
    """The last two samples are all lowest and all highest."""
    if tensor.type == "float32":
        return (net.values(tensor.shape, -600, 600) * tensor.scale / 2).astype("float32")
    low = 0 if tensor.index_limit or tensor.type == "uint8" else -half_range(tensor.type)
    high = (tensor.index_limit or low + 2 * half_range(tensor.type)) - 1
    if number >= SAMPLES - 2:
        return np.full(tensor.shape, high if number == SAMPLES - 1 else low, tensor.type)
    return net.values(tensor.shape, low, high, tensor.zero_point).astype(tensor.type)


def write_case(seed: int, folder: Path) -> None:
    """Writes expected.bin last. TFLM raises, or aborts the process, on a model that it can't run."""
    net = random_network(seed)
    model = net.to_tflite()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    description = {
        "samples": SAMPLES,
        "ops": [op.name for op in net.operators],
        "stateful": any(tensor.is_state for tensor in net.tensors()),
        "source": f"tools/differential, seed {seed}",
    }
    (folder / "case.json").write_text(json.dumps(description, indent=1) + "\n")

    tflm = runtime.Interpreter.from_bytes(model, arena_size=1 << 20)
    tflm.reset()
    inputs, expected = b"", b""
    for number in range(SAMPLES):
        for index, tensor in enumerate(net.inputs):
            values = sample_of(net, tensor, number)
            tflm.set_input(values, index)
            inputs += values.tobytes()
        tflm.invoke()
        expected += b"".join(tflm.get_output(index).tobytes() for index in range(len(net.outputs)))
    (folder / "inputs.bin").write_bytes(inputs)
    (folder / "expected.bin").write_bytes(expected)
