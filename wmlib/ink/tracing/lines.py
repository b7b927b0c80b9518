"""Finding the lines of a page, by the clear rows that run between them.

Every length here is in typical symbols. A stroke's *box* is its left, top, right and
bottom. A *span* is a start and an end along one axis. A *band* is the numbers of some
strokes that share their rows.
"""

from itertools import pairwise

import numpy as np

from wmlib.ink.data.strokes import Ink, normalised, stroke_starts

MOST_STROKES = 1000
_FEWEST_STROKES = 4  # of a page with two lines
_SLOPES = np.array([0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5]) / 50  # up to 6°
_SLOPE_COST = 2  # a slope of 0.1 must clear rows that are 0.2 high in all

_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)  # the columns of an array of boxes
_X_SPANS = np.s_[:, _LEFT::2]  # left and right
_Y_SPANS = np.s_[:, _TOP::2]  # top and bottom

_SHORTEST_BRACE = 2.2
_SHORTEST_SYSTEM = 1.6  # a brace, where the reading has the last word
_MOST_BEFORE_BRACE = 3  # strokes, such as an exercise's number
_SHORTEST_BAR = 0.5
_EQUALS_GAP = 0.7  # the most between the two bars of an equals sign
# Gaps between two bands.
_TOUCHING_GAP = 0.2
_SCRIPT_GAP = 1  # the most between a line and its scripts or limits
_STRAY_GAP = 2.5  # the most between a line and its dots, bars or lone symbols


def split_lines(ink: Ink) -> list[Ink]:
    """The lines, from top to bottom, without the brace of a system.

    Fractions, scripts and limits stay with their line.
    """
    if not _FEWEST_STROKES <= len(ink.strokes) <= MOST_STROKES:
        return [ink]
    boxes = _level_boxes(ink)
    everything = np.arange(len(boxes))
    brace = _brace(boxes)
    attempts = [everything]
    if brace is not None:
        attempts.insert(0, np.delete(everything, brace))

    unlabelled = ink.replace(tokens=(), symbols=())
    for numbers in attempts:
        lines = _lines(boxes[numbers])
        if len(lines) > 1:
            return [
                unlabelled.replace(strokes=[ink.strokes[n] for n in numbers[line]])
                for line in lines
            ]
    return [ink]


def split_system(ink: Ink) -> list[Ink]:
    """The lines after a brace, even if it is short or they touch. Without one, none.

    An integral or a bracket passes for such a brace, so the lines must be read before
    they are believed.
    """
    if not _FEWEST_STROKES <= len(ink.strokes) <= MOST_STROKES:
        return []
    boxes = _level_boxes(ink)
    heights = boxes[:, _BOTTOM] - boxes[:, _TOP]
    middles = boxes[_X_SPANS].mean(axis=1)
    first_strokes = middles.argsort()[: 1 + _MOST_BEFORE_BRACE]
    brace = first_strokes[heights[first_strokes].argmax()]
    after = np.flatnonzero(middles > middles[brace])
    if len(after) < _FEWEST_STROKES or heights[brace] < _SHORTEST_SYSTEM:
        return []

    lines = _lines(boxes[after])
    if len(lines) == 1:
        lines = _halves(boxes[after], near=boxes[_Y_SPANS][brace].mean())
    unlabelled = ink.replace(tokens=(), symbols=())
    return [
        unlabelled.replace(strokes=[ink.strokes[n] for n in after[line]])
        for line in lines
    ]


def _halves(boxes: np.ndarray, near: float) -> list[np.ndarray]:
    """Cut at the row that goes least deep into the strokes, of those near `near`."""
    top, bottom = boxes[_Y_SPANS].T
    rows = near + np.linspace(-0.25, 0.25, 41)[:, None] * np.ptp(boxes[_Y_SPANS])
    depths = np.minimum(rows - top, bottom - rows).clip(0).sum(axis=1)
    row = rows[np.argmin(depths + 0.2 * abs(rows[:, 0] - near))]
    is_above = (top + bottom) / 2 < row
    return [np.flatnonzero(half) for half in (is_above, ~is_above) if half.any()]


def _level_boxes(ink: Ink) -> np.ndarray:
    """The strokes' boxes with the page's tilt undone: level ink covers fewest rows."""
    strokes = normalised(ink).strokes
    points = np.concatenate(strokes)
    starts = stroke_starts(strokes)

    def boxes_at(slope: float) -> np.ndarray:
        level = points - slope * points[:, :1] * [0, 1]  # each y, less slope times x
        top_left = np.minimum.reduceat(level, starts)
        bottom_right = np.maximum.reduceat(level, starts)
        return np.hstack([top_left, bottom_right])

    def cost(slope: float) -> float:
        return _covered(boxes_at(slope)[_Y_SPANS]) + _SLOPE_COST * abs(slope)

    return boxes_at(min(_SLOPES, key=cost))


def _overlapping(spans: np.ndarray) -> list[np.ndarray]:
    """The numbers of the spans, in groups that overlap, from first to last."""
    order = spans[:, 0].argsort()
    starts, ends = spans[order].T
    is_after_gap = starts[1:] > np.maximum.accumulate(ends[:-1])
    return np.split(order, 1 + np.flatnonzero(is_after_gap))


def _covered(spans: np.ndarray) -> float:
    """The length that at least one of the spans covers."""
    return sum(np.ptp(spans[group]) for group in _overlapping(spans))


def _brace(boxes: np.ndarray) -> int | None:
    """A tall, narrow stroke before the others, with nothing like it to close it."""
    left, top, right, bottom = boxes.T
    heights = bottom - top
    page_height = np.ptp(boxes[_Y_SPANS])
    is_tall = heights > max(_SHORTEST_BRACE, 0.8 * page_height)
    is_narrow = right - left < heights / 2
    candidates = np.flatnonzero(is_tall & is_narrow)
    if len(candidates) != 1:
        return None
    brace = int(candidates[0])
    is_before = right < left[brace]
    is_after = left > (left[brace] + right[brace]) / 2
    is_first = is_before.sum() <= _MOST_BEFORE_BRACE
    is_clear = (is_before | is_after).sum() == len(boxes) - 1
    return brace if is_first and is_clear else None


def _lines(boxes: np.ndarray) -> list[np.ndarray]:
    """Cut the page at every clear row, and then join the bands that are one line."""
    heights = boxes[:, _BOTTOM] - boxes[:, _TOP]
    tails = np.minimum(0.15 * heights, 0.25)  # which may reach into the next line
    bands = _overlapping(boxes[_Y_SPANS] + np.column_stack([tails, -tails]))

    for fraction in _fractions(boxes):
        touched = [n for n, band in enumerate(bands) if np.isin(fraction, band).any()]
        _join(bands, touched[0], touched[-1])
    while (upper := _nearest_to_join(bands, boxes)) is not None:
        _join(bands, upper, upper + 1)
    return [np.sort(band) for band in bands]


def _join(bands: list[np.ndarray], first: int, last: int) -> None:
    bands[first : last + 1] = [np.concatenate(bands[first : last + 1])]


def _nearest_to_join(bands: list[np.ndarray], boxes: np.ndarray) -> int | None:
    """Of the neighbouring bands that are one line, the nearest pair's upper one."""
    pairs = list(pairwise(boxes[band] for band in bands))
    gaps = [lower[:, _TOP].min() - upper[:, _BOTTOM].max() for upper, lower in pairs]
    for number in np.argsort(gaps):
        upper, lower = pairs[number]
        if _are_one_line(upper, lower, gaps[number]):
            return int(number)
    return None


def _fractions(boxes: np.ndarray) -> list[np.ndarray]:
    """For each fraction's bar, the strokes just above and just below it.

    A minus sign between two lines is further from both than a bar would be.
    """
    left, top, right, bottom = boxes.T
    widths = right - left
    x, y = (left + right) / 2, (top + bottom) / 2
    is_flat = widths > 3 * (bottom - top)

    fractions = []
    for bar in np.flatnonzero(is_flat & (widths > _SHORTEST_BAR)):
        is_stacked = (left[bar] < x) & (x < right[bar])
        gaps = np.where(is_stacked, np.maximum(top - y[bar], y[bar] - bottom), np.inf)
        is_like_bar = is_flat & (widths > 0.6 * widths[bar]) & (gaps < _EQUALS_GAP)
        if is_like_bar.sum() > 1:  # itself and another: an equals sign
            continue
        gaps_above = np.where(y < y[bar], gaps, np.inf)
        gaps_below = np.where(y > y[bar], gaps, np.inf)
        widest_opening = np.clip(widths[bar], 1.2, 4)  # a long bar is given more room
        if gaps_above.min() + gaps_below.min() < widest_opening:
            leeway = min(0.7, widths[bar] / 5)
            is_numerator = gaps_above <= gaps_above.min() + leeway
            is_denominator = gaps_below <= gaps_below.min() + leeway
            fractions.append(np.flatnonzero(is_numerator | is_denominator))
    return fractions


def _are_one_line(upper: np.ndarray, lower: np.ndarray, gap: float) -> bool:
    """Whether the shorter band is only the scripts, limits or dots of the longer."""
    short, long = sorted([upper, lower], key=_length)
    length, long_length = _length(short), _length(long)
    if length < 1.3 or _symbol_height(short) < 0.25:  # one symbol, or dots and bars
        return gap < _STRAY_GAP

    # A second line starts at the margin, and its symbols stand under the first's.
    indent = short[:, _LEFT].min() - long[:, _LEFT].min()
    stacked = length + long_length - _length(np.vstack([short, long]))
    if gap < _TOUCHING_GAP:
        return length < 0.5 * long_length or stacked < 0.4 * length or indent > 1.5
    if gap >= _SCRIPT_GAP or length >= 0.8 * long_length:
        return False
    is_small = _symbol_height(short) < 0.75 * _symbol_height(long)
    return stacked < 0.15 * length or (is_small and indent > 1)


def _length(boxes: np.ndarray) -> float:
    """How much of the page's width these strokes cover."""
    return _covered(boxes[_X_SPANS])


def _symbol_height(boxes: np.ndarray) -> float:
    return np.percentile(boxes[:, _BOTTOM] - boxes[:, _TOP], 75)
