"""When a reading deserves a warning, and when it should not be given at all."""

from collections.abc import Sequence

import numpy as np

from wmlib.ink.data.strokes import Ink, normalised, resample
from wmlib.ink.decoding import Reading
from wmlib.ink.latex import count_symbols

UNSURE = 0.5  # below this confidence a reading is more likely wrong than right
_CLOSE_SECOND = 0.15  # with such a rival, half of CROHME 2013's surer ones are wrong
_LEAST_PER_TOKEN = 0.4  # the geometric mean of the tokens' probabilities
# The length of line for each symbol read. With its true label, ink seldom passes 5.
_MOST_INK = 8
_LOOP = 24  # tokens that repeat one block
_LEAST_REPEATS = 4
_SQUARES_PER_SYMBOL = 4  # along each side of a typical symbol


def refusal(ink: Ink, reading: Reading) -> str:
    """Why the reading cannot be of this ink, or nothing."""
    length = _line_length(ink)
    symbols = count_symbols(reading.tokens)
    has_too_many = symbols > 1.2 * length + 4
    is_loop = longest_repeat(reading.tokens) >= _LOOP and symbols > 0.6 * length
    if has_too_many or is_loop:
        return "the reading runs in a loop, or has more symbols than the ink could hold"
    if length > _MOST_INK * symbols:
        return (
            "most of the ink is not accounted for: "
            "it may be no formula, or too long a one"
        )
    if reading.score(1.0) < np.log(_LEAST_PER_TOKEN):
        return "it does not look like handwritten maths"
    return ink.warning if reading.confidence < UNSURE else ""


def warning(ink: Ink, readings: Sequence[Reading]) -> str:
    """Why the first of these readings should be checked, or nothing."""
    best = readings[0]
    if ink.warning:
        return ink.warning
    if longest_repeat(best.tokens) >= _LOOP:
        return "the reading repeats itself: count the repeats against the original"
    if best.confidence >= UNSURE:
        if len(readings) > 1 and readings[1].confidence >= _CLOSE_SECOND:
            return f"another reading is close: {readings[1].latex}"
        return ""
    message = f"the reading is doubtful (confidence {best.confidence:.2f})"
    if len(readings) > 1:
        message += f": the next best is {readings[1].latex}"
    return message


def longest_repeat(tokens: Sequence[str]) -> int:
    """The most tokens in a row that are one block, written four times or more."""
    longest = 0
    for block in range(1, len(tokens) // _LEAST_REPEATS + 1):
        length = block  # of the stretch that ends here and repeats such a block
        for earlier, token in zip(tokens, tokens[block:], strict=False):
            length = length + 1 if token == earlier else block
            if length >= _LEAST_REPEATS * block:
                longest = max(longest, length)
    return longest


def _line_length(ink: Ink) -> float:
    """How much line the ink has, in typical symbols.

    A traced stroke goes over some lines twice, so this counts the squares of a grid
    that the ink touches.
    """
    strokes = normalised(ink).strokes
    points = np.concatenate([resample(stroke, spacing=0.2) for stroke in strokes])
    squares = (points * _SQUARES_PER_SYMBOL).astype(int)
    return len(np.unique(squares, axis=0)) / _SQUARES_PER_SYMBOL
