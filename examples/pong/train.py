"""Trains Pong's opponent to move to where the ball will arrive. Writes trained.onnx and situations.npy."""

from itertools import pairwise

import numpy as np
import onnx
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The court of pong.a, in pixels.
COURT_TOP, COURT_BOTTOM, RIGHT_FACE = 4, 196, 304
PADDLE_TOP, PADDLE_BOTTOM = 21, 179
# A paddle this near to its goal stays.
NEAR_ENOUGH = 9

WIDTHS = [5, 10, 6, 3]
STEPS = 30_000
BATCH = 256


def situations(generator: np.random.Generator, count: int) -> tuple[Floats, NDArray[np.int64]]:
    """Inputs as pong.a writes them, and the best moves: 0 for up, 1 to stay, 2 for down."""
    x = generator.uniform(0, RIGHT_FACE, count)
    y = generator.uniform(COURT_TOP, COURT_BOTTOM, count)
    is_coming = generator.random(count) < 0.85
    slope = generator.uniform(-96, 96, count)
    paddle = generator.uniform(PADDLE_TOP, PADDLE_BOTTOM, count)

    # Bouncing between two walls folds a straight line.
    height = COURT_BOTTOM - COURT_TOP
    straight = y + slope / 128 * (RIGHT_FACE - x) - COURT_TOP
    arrival = COURT_BOTTOM - np.abs(straight % (2 * height) - height)
    way = np.clip(np.where(is_coming, arrival, 100), PADDLE_TOP, PADDLE_BOTTOM) - paddle
    inputs = np.stack([x / 2 - 80, y - 100, np.where(is_coming, 127, -128), slope, paddle - 100], axis=1)
    return (inputs / 128).astype(np.float32), np.digitize(way, [-NEAR_ENOUGH, NEAR_ENOUGH])


def activations(layers: list[Floats], inputs: Floats) -> list[Floats]:
    """The input of each layer, and then the logits. A layer's last row is its bias."""
    values = [inputs]
    for layer in layers:
        sums = values[-1] @ layer[:-1] + layer[-1]
        values.append(sums if layer is layers[-1] else np.maximum(sums, 0))
    return values


def train(generator: np.random.Generator) -> list[Floats]:
    """Adam on the cross-entropy, with fresh situations at each step."""
    layers = [
        generator.normal(0, np.sqrt(2 / inputs), (inputs + 1, outputs)).astype(np.float32)
        for inputs, outputs in pairwise(WIDTHS)
    ]
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    for step in range(STEPS):
        inputs, moves = situations(generator, BATCH)
        *values, logits = activations(layers, inputs)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(3)[moves]) / BATCH
        rate = 0.01 * min(step / 200, 1 - step / STEPS)
        for layer, value, mean, square in reversed(list(zip(layers, values, means, squares, strict=True))):
            gradient = np.vstack([value.T @ error, error.sum(axis=0)]) + 1e-4 * layer
            error = error @ layer[:-1].T * (value > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
    return layers


def save_onnx(layers: list[Floats], path: str) -> None:
    nodes, constants, value = [], [], "situation"
    for index, layer in enumerate(layers):
        weights, bias, sums = f"weights{index}", f"bias{index}", f"sums{index}"
        constants += [onnx.numpy_helper.from_array(layer[:-1], weights)]
        constants += [onnx.numpy_helper.from_array(layer[-1], bias)]
        nodes.append(onnx.helper.make_node("Gemm", [value, weights, bias], [sums]))
        is_last = layer is layers[-1]
        value = "move" if is_last else f"hidden{index}"
        nodes.append(onnx.helper.make_node("Softmax" if is_last else "Relu", [sums], [value]))
    situation = onnx.helper.make_tensor_value_info("situation", onnx.TensorProto.FLOAT, [1, WIDTHS[0]])
    move = onnx.helper.make_tensor_value_info("move", onnx.TensorProto.FLOAT, [1, WIDTHS[-1]])
    graph = onnx.helper.make_graph(nodes, "opponent", [situation], [move], constants)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)


def main() -> None:
    generator = np.random.default_rng(1)
    layers = train(generator)
    inputs, moves = situations(generator, 2000)
    print(
        f"best move in {np.mean(activations(layers, inputs)[-1].argmax(axis=1) == moves):.1%} of new situations"
    )
    save_onnx(layers, "trained.onnx")
    # The heading is -1 or 127/128, which gives the quantized input the scale 1/128 and the zero point 0.
    np.save("situations.npy", inputs)


if __name__ == "__main__":
    main()
