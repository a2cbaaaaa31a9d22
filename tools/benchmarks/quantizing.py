"""How long `nnc64 quantize` takes, and what `--max-loss` gains and loses on digits that it has not seen."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.cases import ROOT, SHARED, SIZE, TRAINED, BenchError, report_of

DIGITS = SHARED / "float/mnist"
CALIBRATION = ("--calibrate", DIGITS / "calibration.npy")
TEST = ("--input", DIGITS / "test_x.npy", "--labels", DIGITS / "test_y.npy")
SEPARABLE = ROOT / "tests/corpus/float/mnist_separable/model.onnx"
MNIST_MODELS = (TRAINED / "mnist_mlp/model.tflite", TRAINED / "mnist_cnn/model.tflite", SEPARABLE)

PLAIN_COLUMNS = ("plain quantizing", "samples", "seconds", "peak MB", "float accuracy", "int8 accuracy")
MAX_LOSS_COLUMNS = (
    "`--max-loss 1`",
    "accuracy before",
    "after",
    "cycles before",
    "after",
    "RAM bytes before",
    "after",
    "seconds",
    "peak MB",
)


@dataclass(frozen=True)
class Run:
    report: dict[str, Any]
    seconds: float  # of user time
    megabytes: float


def quantize(nnc64: Path, model: Path, output: Path, *options: str | Path) -> Run:
    command = [str(argument) for argument in (nnc64, "quantize", model, "-o", output, "--json", *options)]
    with tempfile.TemporaryFile() as report, tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=report, stderr=errors) as process:
            _, status, usage = os.wait4(process.pid, 0)
        report.seek(0)
        errors.seek(0)
        if status != 0:
            raise BenchError(errors.read().decode())
        return Run(json.load(report), usage.ru_utime, usage.ru_maxrss / 1024)


def accuracy(nnc64: Path, model: Path, test: tuple[str | Path, ...]) -> str:
    return f"{report_of(nnc64, 'evaluate', model, '--engine', 'host', *test)['accuracy']:.1%}"


def plain_rows(nnc64: Path) -> Iterator[list[str]]:
    """The separable network comes twice, to show how time and memory grow with the samples."""
    jobs: list[tuple[Path, tuple[str | Path, ...], Path]] = [
        (model, ("--calibrate", model.parent / "calibration.npy"), model.parent)
        for model in sorted(SHARED.glob("float/*/model.*"))
    ]
    if DIGITS.is_dir():
        jobs += [(SEPARABLE, CALIBRATION * times, DIGITS) for times in (1, 10)]
    for model, calibration, data in jobs:
        test = ("--input", data / "test_x.npy", "--labels", data / "test_y.npy")
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "int8.tflite")
            run = quantize(nnc64, model, output, *calibration)
            costs = [f"{run.report['samples']:,}", f"{run.seconds:.1f}", f"{run.megabytes:.0f}"]
            yield [
                f"`{model.parent.name}`",
                *costs,
                *(accuracy(nnc64, each, test) for each in (model, output)),
            ]


def max_loss_rows(nnc64: Path) -> Iterator[list[str]]:
    """Cycles and bytes are from the command's own report, and so are of digits held out of its fit."""
    jobs = [(model, options) for options in ((), SIZE) for model in MNIST_MODELS] if DIGITS.is_dir() else []
    for model, options in jobs:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "coarse.tflite")
            labels = ("--labels", DIGITS / "calibration_y.npy")
            run = quantize(nnc64, model, output, *CALIBRATION, *labels, "--max-loss", "1", *options)
            yield [
                f"`{' '.join((model.parent.name, *options))}`",
                *(accuracy(nnc64, each, TEST) for each in (model, output)),
                *(
                    f"{run.report[key]:,.0f}"
                    for key in ("original_cycles", "cycles", "original_bytes", "bytes")
                ),
                f"{run.seconds:.0f}",
                f"{run.megabytes:.0f}",
            ]
