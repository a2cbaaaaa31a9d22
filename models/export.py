"""Turns a trained Keras model into a case folder: an int8 model, inputs and TFLM's answers."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tflite_micro.python.tflite_micro import runtime

Floats = NDArray[np.float32]
Codes = NDArray[np.int8]


def make_repeatable(seed: int) -> np.random.Generator:
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    keras.utils.set_random_seed(seed)
    return np.random.default_rng(seed)


class Int8Model:
    """A model converted with int8 inputs and outputs, and run by TensorFlow Lite Micro."""

    def __init__(self, model: Any, calibration: Floats) -> None:
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x[None]] for x in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.int8
        converter.inference_output_type = tf.int8
        self.flatbuffer: bytes = converter.convert()
        self.interpreter = runtime.Interpreter.from_bytes(self.flatbuffer)

    def quantize(self, values: Floats) -> Codes:
        details = self.interpreter.get_input_details(0)["quantization_parameters"]
        codes = np.round(values / details["scales"][0]) + details["zero_points"][0]
        return np.asarray(np.clip(codes, -128, 127), dtype=np.int8)

    def run(self, inputs: Codes) -> Codes:
        outputs = []
        for sample in inputs:
            self.interpreter.set_input(sample[None], 0)
            self.interpreter.invoke()
            outputs.append(self.interpreter.get_output(0)[0].copy())
        return np.array(outputs, dtype=np.int8)

    def accuracy(self, values: Floats, labels: NDArray[np.int64]) -> float:
        answers = self.run(self.quantize(values)).argmax(axis=1)
        return round(float(np.mean(answers == labels)), 4)

    def write_case(self, folder: Path, real: Codes, facts: dict[str, object]) -> None:
        """Saves the real samples, then random and extreme ones, with TFLM's answers to all."""
        shape = real.shape[1:]
        noise = np.random.default_rng(0).integers(-128, 128, (2, *shape))
        extremes = [np.full((1, *shape), code) for code in (-128, 127)]
        inputs = np.concatenate([real, noise, *extremes]).astype(np.int8)
        expected = self.run(inputs)
        case = {
            "samples": len(inputs),
            "real_samples": len(real),
            "inputs": [{"type": "int8", "shape": [1, *shape]}],
            "outputs": [{"type": "int8", "shape": [1, *expected.shape[1:]]}],
            "stateful": False,
            **facts,
        }
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in case.items())
        (folder / "case.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        (folder / "model.tflite").write_bytes(self.flatbuffer)
        (folder / "inputs.bin").write_bytes(inputs.tobytes())
        (folder / "expected.bin").write_bytes(expected.tobytes())


def count_macs(model: Any) -> int:
    """Each weight of a dense or convolution layer is used once at each output position."""
    weighted = (layer for layer in model.layers if hasattr(layer, "kernel"))
    return int(sum(np.prod(x.kernel.shape) * np.prod(x.output.shape[1:-1]) for x in weighted))


def write_digit_names(folder: Path) -> None:
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    (folder / "classes.txt").write_text("\n".join(names) + "\n")
