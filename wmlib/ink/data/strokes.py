"""Ink: pen strokes, with the formula and the symbols that they spell, if known."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wmlib.core.errors import WmlibError
from wmlib.ink.data.pixels import Pixels

MAX_POINTS = 200_000
MAX_WINDING = 1000  # the length of all the strokes, over the width of the ink
# CROHME names symbols by their shape, so a fraction's bar is a minus sign.
SHAPES = {r"\frac": "-", r"\cdot": ".", r"\cdots": r"\ldots"}


class Symbol(NamedTuple):
    """One written symbol, such as an `x` of two strokes."""

    label: str
    strokes: tuple[int, ...]  # their places in `Ink.strokes`
    token: int | None = None  # its place in `Ink.tokens`


@dataclass(frozen=True, eq=False, repr=False)
class Ink:
    """Handwriting, as the paths that a pen took.

    Parameters
    ----------
    strokes : sequence of arrays
        Each is `(points, 2)`: x, then y, which points down. Any unit will do.
    tokens : tuple of str
        The formula that is written, as LaTeX tokens, if it is known.
    symbols : tuple of Symbol
        Which strokes make each symbol, in reading order, if that is known.
    name : str
        What tables and messages call it.
    error : str
        In a test set: why this one has no strokes, and so counts as wrong.
    warning : str
        From a picture: why these strokes may be no writing at all.
    pixels : Pixels, optional
        In place of strokes: a levelled picture, for a run that `reads_pixels`.
    page : array, optional
        Beside `pixels`: all of the levelled picture, in which `read_lines` finds lines.

    Examples
    --------
    >>> import numpy as np
    >>> from wmlib import ink
    >>> across, down = np.array([[0, 1], [2, 1]]), np.array([[1, 0], [1, 2]])
    >>> ink.Ink([across, down], tokens=("+",), name="plus")
    Ink('plus', 2 strokes, '+')
    """

    strokes: Sequence[np.ndarray]
    tokens: tuple[str, ...] = ()
    symbols: tuple[Symbol, ...] = ()
    name: str = ""
    error: str = ""
    warning: str = ""
    pixels: Pixels | None = None
    page: np.ndarray | None = None

    def __repr__(self) -> str:
        formula = " ".join(self.tokens)
        held = f"{len(self.strokes)} strokes" if self.pixels is None else "a picture"
        return f"Ink({self.name!r}, {held}, {formula!r})"

    def replace(self, **changes: Any) -> "Ink":
        """A copy with these fields changed."""
        return dataclasses.replace(self, **changes)

    def relabelled(self, tokens: Sequence[str]) -> "Ink":
        """A copy with these tokens, and with each symbol pointing to its own.

        The second `x` that was written is paired with the second token `x`, and so on.
        Symbols of a shape stay unpaired unless there are as many tokens of that shape.
        """
        tokens_by_shape = defaultdict(list)
        for place, token in enumerate(tokens):
            tokens_by_shape[SHAPES.get(token, token)].append(place)
        symbols_by_shape = defaultdict(list)
        for number, symbol in enumerate(self.symbols):
            symbols_by_shape[symbol.label].append(number)

        token_of: dict[int, int] = {}
        for shape, numbers in symbols_by_shape.items():
            places = tokens_by_shape[shape]
            if len(numbers) == len(places):
                token_of.update(zip(numbers, places, strict=True))
        symbols = tuple(
            symbol._replace(token=token_of.get(number))
            for number, symbol in enumerate(self.symbols)
        )
        return self.replace(tokens=tuple(tokens), symbols=symbols)


def check_ink(ink: Ink) -> None:
    if ink.pixels is None:
        check_strokes(ink.strokes)


def check_strokes(strokes: Sequence[np.ndarray]) -> None:
    """Refuse what cannot be drawn, or would take too long to draw."""
    if len(strokes) == 0:
        raise WmlibError("it has no strokes")
    for stroke in strokes:
        if np.ndim(stroke) != 2 or len(stroke) == 0 or np.shape(stroke)[1] != 2:
            raise WmlibError("each stroke must have the shape (points, 2)")
    points = np.concatenate(strokes)
    if not (np.abs(points) < 1e15).all():
        raise WmlibError("it has a coordinate that is not a finite number below 1e15")
    length = sum(_step_lengths(stroke).sum() for stroke in strokes)
    if length > MAX_WINDING * np.ptp(points, axis=0).max():
        raise WmlibError(
            f"its strokes are over {MAX_WINDING:,} times as long as it is wide, "
            "which is the limit"
        )


def stroke_starts(strokes: Sequence[np.ndarray]) -> np.ndarray:
    """Where each stroke begins in `np.concatenate(strokes)`."""
    return np.cumsum([0] + [len(stroke) for stroke in strokes[:-1]])


def symbol_size(strokes: Sequence[np.ndarray]) -> float:
    """The size of a typical stroke, leaving out bars and dots."""
    points = np.concatenate(strokes)
    starts = stroke_starts(strokes)
    extents = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
    widths, heights = extents.T
    # Width counts only so far, or a root sign would be as large as all that it covers.
    sizes = np.maximum(heights, np.minimum(widths, 1.5 * heights))

    sizes = np.sort(sizes[heights > 0.3 * widths])  # without bars
    if len(sizes) == 0 or sizes[-1] < 0.03 * widths.max():  # only bars and dots
        return float(widths.max() or np.ptp(points, axis=0).max() or 1)
    upper_quartile, largest = sizes[3 * len(sizes) // 4], sizes[-1]
    sizes = sizes[sizes > max(0.3 * upper_quartile, 0.1 * largest)]  # without dots

    quarter = len(sizes) // 4
    middle_half = sizes[quarter : len(sizes) - quarter]
    return float(np.exp(np.log(middle_half).mean()))  # the geometric mean


def resample(stroke: np.ndarray, spacing: float) -> np.ndarray:
    """Points at even steps along the stroke."""
    along = np.concatenate([[0], _step_lengths(stroke).cumsum()])
    steps = np.linspace(0, along[-1], int(along[-1] / spacing) + 2)
    x = np.interp(steps, along, stroke[:, 0])
    y = np.interp(steps, along, stroke[:, 1])
    return np.stack([x, y], axis=1).astype(np.float32)


def normalised(ink: Ink) -> Ink:
    """The ink with its corner at the origin and a typical symbol of size 1."""
    corner = np.concatenate(ink.strokes).min(axis=0)
    size = symbol_size(ink.strokes)
    strokes = [((stroke - corner) / size).astype(np.float32) for stroke in ink.strokes]
    return ink.replace(strokes=strokes)


def _step_lengths(stroke: np.ndarray) -> np.ndarray:
    steps = np.diff(stroke, axis=0)
    return np.hypot(steps[:, 0], steps[:, 1])
