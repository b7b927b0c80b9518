"""Reading a page: line by line, without exercise numbers, and with due doubt."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from wmlib.ink import doubt
from wmlib.ink.data.strokes import Ink
from wmlib.ink.decoding import Reading
from wmlib.ink.latex import BEGIN, count_symbols, system_rows
from wmlib.ink.run import Run, check_inks
from wmlib.ink.tracing.lines import split_lines, split_system

_ALTERNATIVES = 3
# `3)`, `12.)` or `b)`, as tokens with spaces between them, and with no script after.
_EXERCISE_NUMBER = re.compile(r"(\d |\d \d |[a-z] )(\. )?\) (?![_^])")
_SIGNS_WITH_LIMITS = {r"\lim", r"\sum"}
_RELATIONS = {"=", "<", ">", r"\leq", r"\geq", r"\neq"}
_FEWEST_TO_TURN = 4  # strokes. Fewer, such as an 8, may read well on their side too
_TALL = 0.7  # height over width
_MOSTLY = 0.5
_TURNED = "the writing seemed to lie on its side, and was turned"


class Line(NamedTuple):
    """One line of a page, and what was read from it.

    Attributes
    ----------
    ink : Ink
        The line's own strokes.
    reading : Reading
        The best reading, with its `latex` and its `confidence`.
    alternatives : tuple of Reading
        Up to three next best readings.
    warning : str
        Why the reading should be checked. It is empty if there is no reason.
    refusal : str
        Why the reading should not be used. It is empty if there is no reason.
    """

    ink: Ink
    reading: Reading
    alternatives: tuple[Reading, ...]
    warning: str
    refusal: str


def read_lines(run: Run, inks: Sequence[Ink], beam: int = 5) -> list[list[Line]]:
    """Read pages that may hold several lines, as `wmlib ink read` does.

    Parameters
    ----------
    run : Run
        The recogniser, such as `shipped_run()`.
    inks : sequence of Ink
        The pages. For a run that `reads_pixels`, load pictures with `pixels=True`.
    beam : int
        How many readings the search keeps at each step. 1 is greedy decoding.

    Returns
    -------
    list of list of Line
        For each page, its lines from top to bottom.

    Examples
    --------
    >>> from wmlib import ink
    >>> page = ink.typeset("2x+3=7", writer=201)
    >>> lines = ink.read_lines(ink.shipped_run(), [page])[0]
    >>> [(line.reading.latex, line.refusal) for line in lines]
    [('2x+3=7', '')]
    """
    check_inks(inks)
    if any(ink.pixels is not None for ink in inks):
        from wmlib.ink.tracing.levelling import with_strokes  # it is slow to load

        inks = [with_strokes(ink) for ink in inks]
    pages = zip(inks, _read_pages(run, inks, beam), strict=True)
    return [_upright(run, ink, lines, beam) for ink, lines in pages]


def _read_each(run: Run, inks: Sequence[Ink], beam: int) -> list[Line]:
    """Each as one line. Those from a picture are read from their own pixels."""
    if any(ink.page is not None for ink in inks):
        from wmlib.ink.tracing.levelling import with_own_pixels

        inks = [with_own_pixels(ink) for ink in inks]
    return list(map(_line, inks, run.readings(inks, beam)))


def _read_pages(run: Run, inks: Sequence[Ink], beam: int) -> list[list[Line]]:
    pages = [split_lines(ink) for ink in inks]
    every_line = [ink for page in pages for ink in page]
    read = iter(_read_each(run, every_line, beam))  # in one batch, for speed
    read_pages = []
    for ink, page in zip(inks, pages, strict=True):
        lines = _rejoined(run, [next(read) for _ in page], beam)
        lines = [one for line in lines for one in _system(run, line, beam)]
        if ink.pixels is not None:
            lines = _or_uncut(run, ink, lines, beam)
        read_pages.append([one for line in lines for one in _equations(line)])
    return read_pages


def _or_uncut(run: Run, ink: Ink, lines: list[Line], beam: int) -> list[Line]:
    """Tracing may cut a small or crowded picture badly, so it is read whole too."""
    sure = [line for line in lines if _is_sure(line)]
    if len(sure) > 1:
        return lines
    whole = _line(ink, run.readings([ink], beam)[0])
    if whole.refusal or _is_bare_matrix(whole):
        return lines
    is_surer = whole.reading.confidence > prod(one.reading.confidence for one in lines)
    known = sum(count_symbols(line.reading.tokens) for line in sure)
    skips_nothing = count_symbols(whole.reading.tokens) >= known
    return [whole] if is_surer and skips_nothing else lines


def _is_bare_matrix(line: Line) -> bool:
    """That is how the wider language reads lines that should have been cut apart."""
    return line.reading.tokens[:1] == (BEGIN,)


def _equations(line: Line) -> list[Line]:
    """A system that was read at once, as a line for each equation.

    They share its strokes and its doubt, and their confidences multiply to its own.
    """
    rows = system_rows(line.reading.tokens)
    if len(rows) < 2:
        return [line]
    share, whole = 1 / len(rows), line.reading
    readings = [
        Reading(row, share * whole.log_probability, whole.confidence**share)
        for row in rows
    ]
    return [line._replace(reading=one, alternatives=()) for one in readings]


def _is_sure(line: Line) -> bool:
    return line.reading.confidence >= doubt.UNSURE and not line.refusal


def _system(run: Run, line: Line, beam: int) -> list[Line]:
    """A doubtful line may be several equations, which a brace holds together."""
    parts = [] if _is_sure(line) else split_system(line.ink)
    if len(parts) < 2:
        return [line]
    lines = _read_each(run, parts, beam)
    are_equations = all(_RELATIONS.intersection(one.reading.tokens) for one in lines)
    is_surer = min(one.reading.confidence for one in lines) > line.reading.confidence
    return lines if are_equations and is_surer else [line]


def _upright(run: Run, ink: Ink, lines: list[Line], beam: int) -> list[Line]:
    """A tall page that reads badly may be lying on its side, so try it both ways."""
    if ink.warning or len(ink.strokes) < _FEWEST_TO_TURN:
        return lines
    width, height = np.ptp(np.concatenate(ink.strokes), axis=0)
    if height < _TALL * width or _sure_share(lines) >= _MOSTLY:
        return lines
    turned = [_turned(ink, quarters) for quarters in (1, -1)]
    best = max(_read_pages(run, turned, beam), key=_sure_share)
    if _sure_share(best) < _MOSTLY:
        return lines
    return [line._replace(warning=line.warning or _TURNED) for line in best]


def _turned(ink: Ink, quarters: int) -> Ink:
    """By a quarter of a turn: 1 is anticlockwise, and -1 is clockwise."""
    strokes = [quarters * stroke[:, ::-1] * [1, -1] for stroke in ink.strokes]
    if ink.page is None:
        return ink.replace(strokes=strokes)
    height, width = ink.page.shape
    corner = [0, width - 1] if quarters == 1 else [height - 1, 0]
    strokes = [stroke + corner for stroke in strokes]
    return ink.replace(strokes=strokes, page=np.rot90(ink.page, quarters), pixels=None)


def _sure_share(lines: list[Line]) -> float:
    """The share of a page's strokes that are in lines read with confidence."""
    counts = [len(line.ink.strokes) for line in lines]
    return float(np.average([_is_sure(line) for line in lines], weights=counts))


def _line(ink: Ink, readings: list[Reading]) -> Line:
    # Two readings may differ only in the exercise's number. The better one is kept.
    distinct: dict[tuple[str, ...], Reading] = {}
    for reading in map(_without_number, readings):
        distinct.setdefault(reading.tokens, reading)
    ranked = list(distinct.values())
    return Line(
        ink,
        reading=ranked[0],
        alternatives=tuple(ranked[1 : 1 + _ALTERNATIVES]),
        warning=doubt.warning(ink, ranked),
        refusal=doubt.refusal(ink, readings[0]),
    )


def _without_number(reading: Reading) -> Reading:
    """The shipped model is taught to skip an exercise's number, but may not."""
    number = _EXERCISE_NUMBER.match(" ".join(reading.tokens))
    if not number:
        return reading
    length = len(number[0].split())
    return reading._replace(tokens=reading.tokens[length:])


def _rejoined(run: Run, lines: list[Line], beam: int) -> list[Line]:
    """A limit under its sign can look like a second line, so try them as one."""
    kept = lines[:1]
    for lower in lines[1:]:
        upper = kept[-1]
        ink = upper.ink.replace(strokes=[*upper.ink.strokes, *lower.ink.strokes])
        (both,) = _read_each(run, [ink], beam)
        is_better = _is_better_joined(upper.reading, lower.reading, both.reading)
        if is_better and not _is_bare_matrix(both):
            kept[-1] = both
        else:
            kept.append(lower)
    return kept


def _is_better_joined(upper: Reading, lower: Reading, both: Reading) -> bool:
    apart = count_symbols(upper.tokens) + count_symbols(lower.tokens)
    together = count_symbols(both.tokens)
    if together > apart:  # a fraction's bar was imagined between the lines
        return False
    fewest: float = apart - 1
    if _SIGNS_WITH_LIMITS.intersection(both.tokens):
        fewest = min(fewest, 0.7 * apart)  # alone, a limit is misread as more symbols
    if together < fewest:  # a line was skipped
        return False
    return both.confidence > upper.confidence * lower.confidence
