"""Runs seeded random models on TensorFlow Lite Micro and on nnc64, and keeps those that differ."""

import argparse
import collections
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import write_case
from settings import settings_of

EXACT, FAILED, SKIPPED = "exact", "failed", "not run by TFLM"
FIRST_BANK_BYTES = 512 * 1024


def run_tflm(seed: int, is_large: bool, folder: Path) -> bool:
    """In a process of its own, because TFLM aborts on some models. Its chatter is shown only then."""
    with tempfile.TemporaryFile("w+") as log:

        def write_quietly() -> None:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
            write_case(seed, is_large, folder)

        process = multiprocessing.get_context("fork").Process(target=write_quietly)
        process.start()
        process.join()
        if process.exitcode != 0:
            log.seek(0)
            print(f"seed {seed}: {SKIPPED}\n{log.read()}", file=sys.stderr)
    return process.exitcode == 0


def complaint(seed: int, is_large: bool, folder: Path, arguments: argparse.Namespace) -> str:
    """What is wrong with nnc64's answers, if anything. The simulator's are held to the host's too."""
    settings = settings_of(seed, is_large)
    while True:
        command = ["verify", str(folder), "--json", "--engine", arguments.engine, *settings.arguments()]
        result = subprocess.run([arguments.nnc64, *command], capture_output=True, text=True, check=False)
        if "does not fit" not in result.stderr or not settings.loosen():
            break
    if result.returncode != 0:
        problem = json.loads(result.stdout)["cases"][0]["error"] if result.stdout else result.stderr
        return f"{' '.join(settings.arguments())}\n{problem}"
    case = json.loads(result.stdout)["cases"][0]
    if is_large and arguments.engine != "host" and case["reu_bytes"] <= FIRST_BANK_BYTES:
        return f"the large model needs an REU of only {case['reu_bytes']} bytes"
    return ""


def try_seed(seed: int, arguments: argparse.Namespace) -> str:
    is_large = arguments.large_every > 0 and seed % arguments.large_every == 0
    keep = arguments.keep
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / f"seed_{seed}"
        if not run_tflm(seed, is_large, folder):
            return SKIPPED
        if problem := complaint(seed, is_large, folder, arguments):
            shutil.copytree(folder, keep / folder.name, dirs_exist_ok=True)
            print(f"{keep / folder.name}: {problem}", flush=True)
            return FAILED
    return EXACT


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tools/differential", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--count", type=int, default=100, help="how many seeds to try (100)")
    parser.add_argument(
        "--large-every",
        type=int,
        default=25,
        metavar="N",
        help="every Nth model needs over 512 KB of REU; 0 for none (25)",
    )
    parser.add_argument("--engine", choices=["sim", "vice", "host"], default="sim", help="what runs it (sim)")
    parser.add_argument("--nnc64", type=Path, default="build/nnc64", help="the compiler (build/nnc64)")
    parser.add_argument(
        "--keep", type=Path, default="build/differences", help="for failed cases (build/differences)"
    )
    arguments = parser.parse_args()
    if not arguments.nnc64.is_file():
        parser.error(f"{arguments.nnc64} does not exist: build it, or give --nnc64")

    arguments.nnc64 = arguments.nnc64.resolve()

    seeds = range(arguments.first, arguments.first + arguments.count)
    counts = collections.Counter(try_seed(seed, arguments) for seed in seeds)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in (EXACT, FAILED, SKIPPED)))
    return 1 if counts[FAILED] or not counts[EXACT] else 0


if __name__ == "__main__":
    sys.exit(main())
