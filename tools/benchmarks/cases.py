"""The benchmark's cases, and how each is measured."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared/corpus"
PUBLIC = SHARED / "public"
TRAINED = ROOT / "tests/corpus/trained"
REU = ("--memory", "reu")
LARGE_REU = (*REU, "--reu-size", "16384")
EASYFLASH = ("--memory", "easyflash")
SIZE = ("--optimize", "size")


class BenchError(Exception):
    """A case that nnc64 refused, or got wrong."""


class TooLargeError(BenchError):
    """A case that does not fit its memory."""


@dataclass(frozen=True)
class Case:
    folder: Path
    options: tuple[str, ...] = ()
    samples: int = 0  # 0 for the real samples, or the first four where there are none

    @property
    def name(self) -> str:
        return " ".join((self.folder.name, *self.options))

    def in_plain_c(self) -> "Case":
        """The baseline. It is slow, and its time depends little on the data, so one sample is enough."""
        return replace(self, options=("--kernels", "c"), samples=1)

    def with_large_reu(self) -> "Case":
        return replace(self, options=LARGE_REU)


@dataclass(frozen=True)
class Result:
    macs: int
    cycles: float
    seconds: float
    ram_bytes: int


# These are in the repository, and have a committed baseline.
OWN = [
    Case(ROOT / "models/sine", samples=256),
    Case(ROOT / "models/digits"),
    Case(ROOT / "models/draw"),
    *(Case(TRAINED / name) for name in ("bench_dense", "bench_conv", "iris", "digits_mlp", "digits_cnn")),
    *(Case(TRAINED / name, options) for options in ((), SIZE) for name in ("mnist_mlp", "mnist_cnn")),
    Case(TRAINED / "mnist_cnn", REU, 2),
    Case(TRAINED / "mnist_mlp", EASYFLASH, 2),
]
PUBLISHED = [
    Case(PUBLIC / "sine_seed", samples=256),
    *(
        Case(PUBLIC / name)
        for name in ("micro_speech", "mlperf_kws", "mnist_lstm", "keyword_scrambled_logits")
    ),
    Case(PUBLIC / "mlperf_sww", samples=2),
    *(Case(PUBLIC / name, REU, 2) for name in ("mlperf_resnet", "mlperf_vww", "person_detect")),
    *(
        Case(PUBLIC / name, memory, 2)
        for name in ("mlperf_ad", "mlperf_sww", "dtln")
        for memory in (REU, EASYFLASH)
    ),
]
SHAPES = [Case(folder) for folder in sorted(SHARED.glob("shapes/*"))]
LOW_BIT = [Case(folder, options) for folder in sorted(SHARED.glob("lowbit/*")) for options in ((), SIZE)]


def report_of(nnc64: Path, *arguments: str | Path) -> dict[str, Any]:
    """Runs a command that must succeed, and returns its JSON."""
    command = [str(argument) for argument in (nnc64, *arguments, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise (TooLargeError if "does not fit" in done.stderr else BenchError)(done.stderr.strip())
    return dict(json.loads(done.stdout))


def measure(nnc64: Path, case: Case, engine: str) -> Result:
    """Runs the harness on the case's samples, and checks its outputs against TFLM's."""
    facts = json.loads((case.folder / "case.json").read_text())
    count = min(case.samples or facts.get("real_samples") or 4, facts["samples"])
    with tempfile.TemporaryDirectory() as folder:
        for name in ("inputs.bin", "expected.bin"):
            data = (case.folder / name).read_bytes()
            Path(folder, name).write_bytes(data[: len(data) // facts["samples"] * count])
        files = ["--input", f"{folder}/inputs.bin", "--expect", f"{folder}/expected.bin"]
        command = [str(nnc64), "verify", str(case.folder / "model.tflite"), "--json", "--engine", engine]
        done = subprocess.run([*command, *files, *case.options], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        reason = json.loads(done.stdout)["cases"][0]["error"] if done.stdout else done.stderr.strip()
        raise (TooLargeError if "does not fit" in reason else BenchError)(f"{case.name}: {reason}")
    report = json.loads(done.stdout)["cases"][0]
    return Result(report["macs"], report["cycles"], report["seconds_pal"], report["bytes_used"])


def worst_and_slowest(nnc64: Path, case: Case) -> tuple[int, int]:
    """The proven bound on an inference's cycles, and the most that any of the case's samples takes."""
    model = case.folder / "model.tflite"
    run = report_of(nnc64, "run", model, "--input", case.folder / "inputs.bin")
    facts = json.loads(subprocess.check_output([str(nnc64), "inspect", str(model), "--format", "json"]))
    return facts["worst_cycles"], max(run["sample_cycles"])


def cycles_per_mac(nnc64: Path, model: bytes, sample: bytes) -> float:
    """For a generated model. `run` checks the output against the host reference."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.tflite").write_bytes(model)
        Path(folder, "input.bin").write_bytes(sample)
        report = report_of(nnc64, "run", f"{folder}/model.tflite", "--input", f"{folder}/input.bin")
    return float(report["cycles"] / report["macs"])


def time_build(nnc64: Path, model: Path, options: tuple[str, ...]) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes of `nnc64 build`, self-check included."""
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/out.{'crt' if options == EASYFLASH else 'prg'}"
        start = time.monotonic()
        with subprocess.Popen(
            [str(nnc64), "build", str(model), "-o", output, *options], stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise BenchError(f"{model} did not build")
        return time.monotonic() - start, usage.ru_maxrss / 1024


def cycles_per_second(nnc64: Path, case: Case, engine: str) -> float:
    """How fast an engine runs. The difference between two runs leaves out compiling and starting."""
    facts = json.loads((case.folder / "case.json").read_text())
    inputs = (case.folder / "inputs.bin").read_bytes()
    runs = []
    for repeats in (1, 1 + max(1, 100_000_000 // (facts["samples"] * facts["macs"]))):
        with tempfile.NamedTemporaryFile(suffix=".bin") as file:
            Path(file.name).write_bytes(inputs * repeats)
            command = [str(nnc64), "run", str(case.folder / "model.tflite"), "--input", file.name, "--json"]
            start = time.monotonic()
            report = json.loads(subprocess.check_output([*command, "--engine", engine]))
            runs.append((sum(report["sample_cycles"]), time.monotonic() - start))
    return float((runs[1][0] - runs[0][0]) / (runs[1][1] - runs[0][1]))
