"""Trains models/text: a recurrent network that writes one character at a time.

bible -l1000 gen1:1-rev22:21 > kjv.txt
python models/train_text.py kjv.txt
"""

import argparse
import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

# The three matrices must fit a stock C64 beside the application: 32,768 weights.
UNITS = 128
CHARACTERS = "\n !'(),-.:;?ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# A unit that is zero costs the 6502 nothing, so training puts a price on the others, which rises
# while more than this share is active.
ACTIVE_SHARE = 0.3
LOGIT_DEPTH = 7
STREAMS = 128
UNROLLED = 32


class Writer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(CHARACTERS), UNITS)
        self.recurrence = nn.Linear(UNITS, UNITS, bias=False)
        self.head = nn.Linear(UNITS, len(CHARACTERS))
        nn.init.normal_(self.embedding.weight, std=0.5)
        nn.init.orthogonal_(self.recurrence.weight, gain=0.7)

    def step(self, embedded: Tensor, memory: Tensor) -> Tensor:
        return nn.functional.relu6(embedded + self.recurrence(memory))

    def forward(self, token: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.step(self.embedding(token), memory)
        return self.head(memory).relu(), memory

    def read(self, tokens: Tensor, memory: Tensor) -> Tensor:
        """The memory after each row of tokens."""
        memories = []
        for embedded in self.embedding(tokens):
            memory = self.step(embedded, memory)
            memories.append(memory)
        return torch.stack(memories)

    def loss(self, memories: Tensor, following: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.head(memories).flatten(0, 1), following.flatten())


def read_verses(path: Path) -> list[str]:
    """The numbered lines, without their numbers, in a shuffled order."""
    verses = re.findall(r"^ +\d+ (.+\n)", path.read_text(), re.MULTILINE)
    return [verses[i] for i in np.random.default_rng(0).permutation(len(verses))]


def tokens_of(verses: list[str]) -> Tensor:
    return torch.tensor([CHARACTERS.index(c) for c in "".join(verses) if c in CHARACTERS])


def train(model: Writer, text: Tensor, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.02)
    places = torch.randint(len(text), (STREAMS,))
    memory = torch.zeros(STREAMS, UNITS)
    price = 0.1
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.008 * min((step + 1) / 100, 1 - step / steps)
        tokens = text[(places + torch.arange(UNROLLED + 1)[:, None]) % len(text)]
        # Some streams forget all, as the C64 does before a prompt.
        memories = model.read(tokens[:-1], memory * (torch.rand(STREAMS, 1) > 0.05))
        loss = model.loss(memories, tokens[1:])
        optimizer.zero_grad()
        (loss + price * memories.mean()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        places, memory = places + UNROLLED, memories[-1].detach()
        active = float((memory > 0).float().mean())
        price = max(0, price + 0.02 * (active - ACTIVE_SHARE))
        if step % 500 == 0:
            print(f"step {step}: loss {loss:.3f}, {active:.0%} active", flush=True)


def export(model: Writer, text: Tensor, folder: Path, nnc64: str) -> None:
    tokens = text[: len(text) // STREAMS * STREAMS].reshape(STREAMS, -1).T
    memories = model.read(tokens[:-1], torch.zeros(STREAMS, UNITS))
    print(f"held-out text: {model.loss(memories, tokens[1:]) / np.log(2):.2f} bits a character")
    # The least likely characters would take most of int8's range. This lets the ReLU cut them off.
    model.head.bias += LOGIT_DEPTH - model.head(memories).amax(-1).quantile(0.01)
    folder.mkdir(exist_ok=True)
    (folder / "pieces.txt").write_text("".join(json.dumps(c) + "\n" for c in CHARACTERS))
    with tempfile.TemporaryDirectory() as scratch:
        onnx, samples = f"{scratch}/text.onnx", f"{scratch}/samples.npz"
        example = (torch.zeros(1, dtype=torch.int32), torch.zeros(1, UNITS))
        names = {"input_names": ["token", "memory"], "output_names": ["logits", "next_memory"]}
        torch.onnx.export(model, example, onnx, dynamo=False, **names)
        np.savez(samples, token=tokens[1:65].flatten().int(), memory=memories[:64].flatten(0, 1))
        options = ["--calibrate", samples, "--state", "next_memory=memory"]
        subprocess.run([nnc64, "quantize", onnx, "-o", str(folder / "model.tflite"), *options], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="one numbered verse a line")
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent / "text")
    parser.add_argument("--nnc64", default="nnc64")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    verses = read_verses(arguments.text)
    model = Writer()
    train(model, tokens_of(verses[500:]), arguments.steps)
    with torch.no_grad():
        export(model, tokens_of(verses[:500]), arguments.folder, arguments.nnc64)


if __name__ == "__main__":
    main()
