"""Glyphs for the typesetter. A glyph is one drawing of one symbol.

Real glyphs are cut from segmented ink. The built-in ones are a font, bent into the
style of a seeded writer.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wmlib.ink.data.strokes import Ink
from wmlib.ink.synthetic.font import font_strokes


class Glyph(NamedTuple):
    """Strokes that fill the unit square, and the width and height that they had."""

    strokes: Sequence[np.ndarray]
    width: float
    height: float

    def stretched(
        self, left: float, top: float, width: float, height: float
    ) -> list[np.ndarray]:
        """The strokes, made to fill this box."""
        size = np.array((width, height))
        corner = np.array((left, top))
        return [stroke * size + corner for stroke in self.strokes]


Glyphs = dict[str, list[Glyph]]  # the drawings of each symbol, by its label


def as_glyph(strokes: Sequence[np.ndarray]) -> Glyph:
    points = np.concatenate(strokes)
    corner = points.min(0)
    size = np.ptp(points, axis=0).clip(min=1e-3)  # a bar may have no height at all
    width, height = size.tolist()
    return Glyph([(stroke - corner) / size for stroke in strokes], width, height)


def cut_glyphs(inks: Iterable[Ink]) -> Glyphs:
    """Every symbol of these inks, where they say which strokes make it."""
    glyphs = defaultdict(list)
    for ink in inks:
        for symbol in ink.symbols:
            strokes = [ink.strokes[number] for number in symbol.strokes]
            glyphs[symbol.label].append(as_glyph(strokes))
    return dict(glyphs)


@lru_cache(maxsize=512)
def writer_glyphs(writer: int) -> Glyphs:
    """One built-in writer's alphabet.

    It is printed or joined up, with a width, a slant, and a bend in each symbol.
    """
    rng = np.random.default_rng([writer, 7])
    font = font_strokes(joined_up=rng.random() < 0.3)
    width = rng.uniform(0.75, 1.2)
    slant = rng.uniform(-0.3, 0.12)
    unsteadiness = rng.uniform(0.5, 1.3)
    posture = np.array([[width, 0], [slant, 1]])

    glyphs = {}
    for label, strokes in font.items():
        points = _bent(np.concatenate(strokes), unsteadiness, rng) @ posture
        ends = np.cumsum([len(stroke) for stroke in strokes])
        bent_strokes = np.split(points, ends[:-1])
        nudged = [stroke + rng.normal(0, 0.4, 2) for stroke in bent_strokes]
        glyphs[label] = [as_glyph(nudged)]
    return glyphs


def _bent(
    points: np.ndarray, unsteadiness: float, rng: np.random.Generator
) -> np.ndarray:
    """The points, pushed about by three long waves that cross the symbol."""
    frequencies = rng.normal(0, 0.14, (2, 3))
    phases = rng.uniform(0, 7, 3)
    pushes = rng.normal(0, 0.8, (3, 2))
    waves = np.sin(points @ frequencies + phases)
    thickness = np.ptp(points, axis=0).min()
    strength = unsteadiness * np.clip(thickness / 12, 0.3, 1)  # a bar bends little
    return points + (strength * waves) @ pushes
