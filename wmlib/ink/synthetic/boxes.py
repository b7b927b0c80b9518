"""The typesetter's boxes. As in TeX, small ones are joined into larger ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wmlib.ink.synthetic.glyphs import Glyph


@dataclass(slots=True)
class Mark:
    """One glyph, and the rectangle that it is stretched to fill."""

    label: str
    glyph: Glyph
    left: float
    top: float
    width: float
    height: float

    def at(self, left: float, top: float) -> "Mark":
        return Mark(self.label, self.glyph, left, top, self.width, self.height)

    def strokes(self) -> list[np.ndarray]:
        return self.glyph.stretched(self.left, self.top, self.width, self.height)


@dataclass(slots=True)
class Box:
    """Marks in reading order. The box starts at x = 0, and its baseline is at y = 0."""

    marks: list[Mark]
    width: float
    top: float
    bottom: float


@dataclass(slots=True)
class Placed:
    """A box, moved right by `x` and down by `y`."""

    box: Box
    x: float = 0.0
    y: float = 0.0


def boxed(mark: Mark) -> Box:
    return Box([mark], mark.width, mark.top, mark.top + mark.height)


def joined(parts: Sequence[Placed]) -> Box:
    left = min(part.x for part in parts)
    right = max(part.box.width + part.x for part in parts)
    top = min(part.box.top + part.y for part in parts)
    bottom = max(part.box.bottom + part.y for part in parts)
    marks = [
        mark.at(mark.left + part.x - left, mark.top + part.y)
        for part in parts
        for mark in part.box.marks
    ]
    return Box(marks, right - left, top, bottom)
