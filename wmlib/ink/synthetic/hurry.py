"""Writing in a hurry. The collections' symbols were drawn one by one, with care."""

from random import Random

import numpy as np

from wmlib.ink.data.strokes import Ink

_SHRINKING = ("=", "-", "+", r"\times", r"\div")  # often no more than ticks
_NEAR = 0.6  # in heights of a digit: the farthest that a pen is dragged


def hurried(ink: Ink, random: Random) -> Ink:
    """Typeset ink made narrow, slanting and uneven, with a pen that may not lift."""
    rng = np.random.default_rng(random.getrandbits(62))
    strokes = list(ink.strokes)
    carelessness = random.uniform(0.03, 0.14)
    size_of_signs = random.uniform(0.55, 1.1)
    for symbol in ink.symbols:
        points = np.concatenate([strokes[number] for number in symbol.strokes])
        low, high = points.min(0), points.max(0)
        is_bar = symbol.token is not None and ink.tokens[symbol.token] == r"\frac"
        if is_bar or (high - low).max() > 1.5:  # it must go on fitting what it holds
            continue
        posture = np.eye(2) + carelessness * rng.normal(size=(2, 2))
        if symbol.label in _SHRINKING:
            posture *= size_of_signs
        middle = (low + high) / 2
        for number in symbol.strokes:
            slip = 0.25 * carelessness * rng.normal(size=2)
            stroke = _cut_short(strokes[number], carelessness, random)
            strokes[number] = (stroke - middle) @ posture + middle + slip

    joining = random.choice([0, 0, 0.1, 0.3])
    for number in range(1, len(strokes)):
        lifted_at, put_down_at = strokes[number - 1][-1:], strokes[number][0]
        if random.random() < joining and abs(lifted_at - put_down_at).max() < _NEAR:
            strokes[number] = np.concatenate([lifted_at, strokes[number]])

    narrowing, slant = random.uniform(0.68, 1.1), random.uniform(-0.3, 0.05)
    length = np.ptp(np.concatenate(strokes)[:, 0])
    climb = random.gauss(-0.3, 0.6) * min(0.12, 0.8 / max(length, 1))
    posture = np.array([[narrowing, climb], [slant, 1]])
    return ink.replace(strokes=[stroke @ posture for stroke in strokes])


def _cut_short(stroke: np.ndarray, share: float, random: Random) -> np.ndarray:
    """The pen lands late and leaves early, so loops stay open."""
    first, last = (int(len(stroke) * share * random.random() ** 2) for _ in range(2))
    return stroke[first : len(stroke) - last]
