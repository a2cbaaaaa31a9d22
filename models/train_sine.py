"""Trains models/sine: sin(x) for x from 0 to 2 pi."""

from pathlib import Path

import keras
import numpy as np
from export import Int8Model, count_macs, make_repeatable

FOLDER = Path(__file__).parent / "sine"


def main() -> None:
    x = make_repeatable(1).uniform(0, 2 * np.pi, (4096, 1)).astype(np.float32)
    # Each first-layer unit starts with its bend at another x, so that none is wasted.
    bends = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    slopes = np.resize([0.5, -0.5], 16)
    first = keras.layers.Dense(16, activation="relu")
    model = keras.Sequential(
        [keras.Input((1,)), first, keras.layers.Dense(16, activation="relu"), keras.layers.Dense(1)]
    )
    first.set_weights([slopes[None], -slopes * bends])
    rate = keras.optimizers.schedules.CosineDecay(0.01, 60 * 64)
    model.compile(keras.optimizers.Adam(rate), "mse", steps_per_execution=64)
    model.fit(x, np.sin(x), batch_size=64, epochs=60, verbose=0)

    every_input = np.arange(-128, 128).astype(np.int8)[:, None]
    Int8Model(model, x[:1000]).write_case(
        FOLDER, every_input, {"macs": count_macs(model), "source": "models/train_sine.py"}
    )
    (FOLDER / "samples.csv").write_text("x\n0\n0.52\n1.57\n3.14\n4.71\n")


if __name__ == "__main__":
    main()
