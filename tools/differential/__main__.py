"""Runs seeded random models on TensorFlow Lite Micro and on nnc64, and keeps those that differ."""

import argparse
import collections
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import write_case

# Seeds take these in turn, so that every kind of kernel and of memory meets every operator.
CODE_OPTIONS = [
    [],
    ["--optimize", "size"],
    [],
    ["--memory", "reu"],
    [],
    ["--kernels", "c"],
    ["--optimize", "size", "--zero-page", "0x40-0x7f"],
    ["--memory", "easyflash"],
]

EXACT, SKIPPED, FAILED = "exact", "not run by TFLM", "failed"


def run_tflm(seed: int, folder: Path) -> bool:
    """In a process of its own, because TFLM aborts on some models. Its chatter is shown only then."""
    with tempfile.TemporaryFile("w+") as log:

        def write_quietly() -> None:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
            write_case(seed, folder)

        process = multiprocessing.get_context("fork").Process(target=write_quietly)
        process.start()
        process.join()
        if process.exitcode != 0:
            log.seek(0)
            print(f"seed {seed}: {SKIPPED}\n{log.read()}", file=sys.stderr)
    return process.exitcode == 0


def complaint(nnc64: Path, seed: int, folder: Path) -> str:
    """What is wrong with nnc64's answers on the host or in the simulator, if anything."""
    answers = folder / "host.bin"
    host: list[str | Path] = [
        "run",
        folder / "model.tflite",
        "--input",
        folder / "inputs.bin",
        "--output",
        answers,
        "--engine",
        "host",
    ]
    code_options = CODE_OPTIONS[seed % len(CODE_OPTIONS)]
    simulator: list[str | Path] = ["verify", folder, *code_options]
    for arguments in (host, simulator):
        result = subprocess.run([nnc64, *arguments], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            return f"{' '.join(code_options)}\n{result.stdout}{result.stderr}"
    is_exact = answers.read_bytes() == (folder / "expected.bin").read_bytes()
    answers.unlink()
    return "" if is_exact else "the host engine differs from TFLM"


def try_seed(seed: int, nnc64: Path, keep: Path) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / f"seed_{seed}"
        if not run_tflm(seed, folder):
            return SKIPPED
        if problem := complaint(nnc64, seed, folder):
            shutil.copytree(folder, keep / folder.name, dirs_exist_ok=True)
            print(f"{keep / folder.name}: {problem}", flush=True)
            return FAILED
    return EXACT


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tools/differential", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--count", type=int, default=100, help="how many seeds to try (100)")
    parser.add_argument("--nnc64", type=Path, default="build/nnc64", help="the compiler (build/nnc64)")
    parser.add_argument(
        "--keep", type=Path, default="build/differences", help="for failed cases (build/differences)"
    )
    arguments = parser.parse_args()
    if not arguments.nnc64.is_file():
        parser.error(f"{arguments.nnc64} does not exist: build it, or give --nnc64")

    seeds = range(arguments.first, arguments.first + arguments.count)
    counts = collections.Counter(try_seed(seed, arguments.nnc64.resolve(), arguments.keep) for seed in seeds)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in (EXACT, FAILED, SKIPPED)))
    return 1 if counts[FAILED] or not counts[EXACT] else 0


if __name__ == "__main__":
    sys.exit(main())
