"""The code options that a seed is compiled with."""

import random
from dataclasses import dataclass, field

REU_KILOBYTES = [128, 256, 512, 1024, 2048, 4096, 8192, 16384]
MOST_RAM = 65536


@dataclass
class Settings:
    options: list[str]
    reu_kilobytes: int = 0
    max_ram: int = 0
    reserved: list[range] = field(default_factory=list)

    def arguments(self) -> list[str]:
        reu = ["--memory", "reu", "--reu-size", str(self.reu_kilobytes)] if self.reu_kilobytes else []
        reserved = [f"--reserve={each.start:#x}-{each.stop - 1:#x}" for each in self.reserved]
        return [*self.options, *reu, *reserved, *(["--max-ram", str(self.max_ram)] if self.max_ram else [])]

    def loosen(self) -> bool:
        """Gives a model that doesn't fit a little more room, if there is any."""
        if self.max_ram:
            self.max_ram = self.max_ram * 5 // 4 if self.max_ram < MOST_RAM // 2 else 0
        elif self.reserved:
            self.reserved.pop()
        elif 0 < self.reu_kilobytes < REU_KILOBYTES[-1]:
            self.reu_kilobytes *= 2
        else:
            return False
        return True


def settings_of(seed: int, is_large: bool) -> Settings:
    draw = random.Random(f"settings {seed}")
    settings = memory_settings(draw, seed, is_large)
    for _ in range(draw.choice([0, 0, 0, 1, 3])):
        start = draw.randrange(0x2000, 0xC000, draw.choice([1, 0x100, 0x1000]))
        settings.reserved.append(range(start, start + draw.choice([1, 0x3E8, 0x1000, 0x4000])))
    return settings


def memory_settings(draw: random.Random, seed: int, is_large: bool) -> Settings:
    options = draw.choice([[], [], [], ["--optimize", "size"]])
    if is_large:
        return Settings(
            options, draw.choice(REU_KILOBYTES[3:]), draw.choice([0] * 7 + [draw.randint(24_000, 40_000)])
        )
    # Seeds take the memories in turn, and the sizes of REU too.
    match seed % 8:
        case 1 | 5:
            budget = draw.choice([0, draw.randint(6000, 14_000)])
            return Settings(options, REU_KILOBYTES[seed // 4 % len(REU_KILOBYTES)], budget)
        case 2:
            return Settings(options, max_ram=draw.randint(6000, 14_000))
        case 3:
            return Settings(["--kernels", "c"])
        case 6:
            return Settings([*options, "--zero-page", "0x40-0x7f"])
        case 7:
            return Settings([*options, "--memory", "easyflash"])
        case _:
            return Settings(options)
