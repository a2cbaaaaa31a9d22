"""Invents digits as people draw them with cursor keys or a joystick."""

from itertools import pairwise

import numpy as np
from export import Floats

# Ways to write each digit. A word is a stroke, and each pair of digits in it is a point (x, y) on a
# grid that is 5 points wide and 9 high.
SHAPES = [
    ["0040480800", "103041473818070110", "20424628060220"],
    ["2028", "2028", "122028", "102028", "122028 0848", "102028 1838", "3018", "024048"],
    ["004044040848", "0110304143070848", "00400848", "02004043050848", "004042060848"],
    ["00404808 1444", "00404808 0444", "011030414334 14344547381807", "004023444708"],
    ["000444 4048", "000545 3238", "300545 3038", "100444 4148", "000444 3038"],
    ["400004444808", "400003334447381807", "4000043445473808", "40000343480807"],
    ["400008484404", "0008484404", "30120407183847453404", "3010010718384745341405"],
    ["004048", "004018", "004028", "004028 1444", "02004048", "0040422428", "004048 2444"],
    ["0040480800 0444", "14030110304143341405071838474534", "004042060848460200"],
    ["440400404808", "4404004048", "44140301103041473818", "4414030110304148", "4303004018"],
]
CANVAS = 18
BRUSH = np.array([[100, 200, 100], [200, 255, 200], [100, 200, 100]], dtype=np.float32) / 255
SIDE = 28
SPAN = 17

Cell = tuple[int, int]


def line(start: Cell, end: Cell, diagonals: bool) -> list[Cell]:
    """Cursor keys move along one axis at a time; a joystick also moves diagonally."""
    steps = max(abs(end[0] - start[0]), abs(end[1] - start[1]))
    cells = [start]
    for x, y in np.linspace(start, end, steps + 1).round().astype(int).tolist():
        if not diagonals:
            cells.append((x, cells[-1][1]))
        cells.append((x, y))
    return cells


def invent(digit: int, random: np.random.Generator) -> list[Cell]:
    """The inked cells of one drawing."""
    height = random.uniform(6, CANVAS - 1)
    width = min(height * random.uniform(0.35, 1.0), CANVAS - 1)
    # Whole rows and columns move together, so that straight strokes stay straight.
    columns = (np.arange(5) + random.normal(0, 0.25, 5)) * width / 4
    rows = np.interp(np.arange(9), [0, 4, 8], [0, random.uniform(0.33, 0.67), 1]) * height
    slant = random.choice([0, random.normal(-0.05, 0.12)])
    shake = random.choice([0, 0.02, 0.05]) * height
    diagonals = bool(random.integers(2))
    cells = []
    for stroke in random.choice(SHAPES[digit]).split():
        points = []
        for x, y in zip(map(int, stroke[::2]), map(int, stroke[1::2]), strict=True):
            dx, dy = random.normal(0, shake, 2)
            points.append((round(columns[x] + slant * rows[y] + dx), round(rows[y] + dy)))
        for start, end in pairwise(points):
            cells += line(start, end, diagonals)
    return cells


def render(cells: list[Cell]) -> Floats:
    """Centres, scales and thickens a drawing, as runtime6502/apps/draw.c does."""
    points = np.array(cells) - np.min(cells, axis=0)
    size = points.max(axis=0)
    extent = max(size.max(), SPAN // 2 + 1)
    picture = np.zeros((SIDE, SIDE), dtype=np.float32)
    for x, y in (SIDE * extent + (2 * points - size) * SPAN) // (2 * extent):
        patch = picture[y - 1 : y + 2, x - 1 : x + 2]
        np.maximum(patch, BRUSH, out=patch)
    return picture
