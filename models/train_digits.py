"""Trains models/digits: a small convolutional classifier of 8x8 handwritten digits."""

from pathlib import Path

import keras
import numpy as np
from export import Int8Model, count_macs, make_repeatable, write_digit_names
from sklearn.datasets import load_digits

FOLDER = Path(__file__).parent / "digits"
HELD_OUT = 360


def main() -> None:
    digits = load_digits()
    order = make_repeatable(2).permutation(len(digits.target))
    pictures = (digits.images[order, :, :, None] / 16).astype(np.float32)
    labels = digits.target[order]

    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(8, 3, activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Flatten(),
            keras.layers.Dense(32, activation="relu"),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    rate = keras.optimizers.schedules.CosineDecay(0.01, 30 * 45)
    model.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", steps_per_execution=45)
    model.fit(pictures[HELD_OUT:], labels[HELD_OUT:], batch_size=32, epochs=30, verbose=0)

    int8 = Int8Model(model, pictures[HELD_OUT:])
    one_of_each = pictures[[np.flatnonzero(labels == digit)[0] for digit in range(10)]]
    facts: dict[str, object] = {
        "macs": count_macs(model),
        "source": "models/train_digits.py",
        "license": "data CC-BY-4.0 (Optical Recognition of Handwritten Digits, Alpaydin and Kaynak)",
        "test_accuracy": int8.accuracy(pictures[:HELD_OUT], labels[:HELD_OUT]),
        "test_set_size": HELD_OUT,
    }
    int8.write_case(FOLDER, int8.quantize(one_of_each), facts)
    np.savetxt(FOLDER / "samples.csv", one_of_each.reshape(10, -1), fmt="%g", delimiter=",")
    write_digit_names(FOLDER)


if __name__ == "__main__":
    main()
