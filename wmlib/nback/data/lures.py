"""Sequences with a chosen share of matches, and of lures.

A *lure* is a non-match that would have been a match one step sooner or later: it
repeats the item N − 1 or N + 1 back. Experiments on people control how often they come.
"""

import math
import warnings
from numbers import Real

import numpy as np

from wmlib.core.errors import WmlibError

USUAL_MATCHES = 0.5


def check_shares(matches: object, lures: object) -> None:
    if not (isinstance(matches, Real) and 0 < float(matches) < 1):
        raise WmlibError(
            f"matches is {matches!r}: give a share above 0 and below 1, such as 0.3"
        )
    if lures is None:
        return
    if not (isinstance(lures, Real) and 0 <= float(lures) < 1.000001 - float(matches)):
        raise WmlibError(
            f"lures is {lures!r}: give a share from 0 to {1 - float(matches):g}, "
            "which is what the matches leave"
        )


def deal_values(
    shape: tuple[int, int],
    n: int,
    changes: np.ndarray,
    matches: float,
    lures: float | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """`(trials, steps)` values of the feature that one task compares.

    `changes[old, new]` weighs how often a non-match goes from one value to another.
    The shares are of the steps from N on. With no `lures`, they come by chance.
    """
    count, length = shape
    values = rng.integers(len(changes), size=shape)
    scored = count * (length - n)
    match_count = math.floor(matches * scored + rng.random())  # right on average
    is_match = (rng.permutation(scored) < match_count).reshape(count, length - n)

    rounding = rng.random()
    lures_owed = 0.0
    for step in range(n, length):
        compared = values[:, step - n]
        weights = changes[compared] * ~is_match[:, step - n, None]
        if lures is not None:
            tempting = _tempting(values[:, :step], n, len(changes))
            lures_owed += lures * count
            wanted = math.floor(lures_owed + rounding)
            is_lure = _choose_lures(weights > 0, tempting, wanted, rng)
            lures_owed -= is_lure.sum()
            weights = weights * (tempting == is_lure[:, None])
        # The largest of these is each value's as often as its weight says.
        changed = (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
        values[:, step] = np.where(is_match[:, step - n], compared, changed)

    if lures is not None and abs(lures_owed) > max(10, 0.02 * scored):
        warnings.warn(
            f"lures are {lures - lures_owed / scored:.0%} of the {n}-back steps, and "
            f"not {lures:.0%}: these trials and stimuli allow no nearer share",
            stacklevel=4,
        )
    return values


def _tempting(so_far: np.ndarray, n: int, choices: int) -> np.ndarray:
    """`(trials, choices)`: whether a value was seen N − 1 or N + 1 steps ago."""
    backs = [back for back in (n - 1, n + 1) if 0 < back <= so_far.shape[1]]
    neighbours = so_far[:, [-back for back in backs]]
    return (neighbours[..., None] == np.arange(choices)).any(axis=1)


def _choose_lures(
    allowed: np.ndarray, tempting: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """The trials that show a lure now. Those with no other choice must."""
    can_lure = (allowed & tempting).any(axis=1)
    can_avoid = (allowed & ~tempting).any(axis=1)
    is_lure = can_lure & ~can_avoid
    free = rng.permutation(np.flatnonzero(can_lure & can_avoid))
    is_lure[free[: max(0, wanted - is_lure.sum())]] = True
    return is_lure
