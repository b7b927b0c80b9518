"""Leaving out *litter*: specks, creases and edges that lie away from the writing.

Lengths are in typical symbols.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from wmlib.ink.data.strokes import symbol_size

_NEAR = 2.0  # strokes with no more than this between them are one group
_SMALLEST_SYMBOL = 0.5
_FLATTEST_SYMBOL = 0.2  # its narrow side over its long one, at any slant


def without_litter(strokes: list[np.ndarray]) -> list[np.ndarray]:
    """Drop each group that has only dots and dashes, unless it is within the writing.

    A minus or a 1 is a dash too, but it stands near other symbols, or between them.
    """
    size = symbol_size(strokes)
    is_symbol = np.array([_is_like_symbol(stroke / size) for stroke in strokes])
    if not is_symbol.any():
        return strokes
    lows = np.array([stroke.min(axis=0) for stroke in strokes]) / size
    highs = np.array([stroke.max(axis=0) for stroke in strokes]) / size
    gaps = np.maximum(lows[:, None] - highs, lows - highs[:, None]).max(axis=-1)
    _, groups = connected_components(gaps < _NEAR, directed=False)

    is_writing = np.isin(groups, groups[is_symbol])
    low, high = lows[is_writing].min(axis=0), highs[is_writing].max(axis=0)
    is_within = ((highs >= low) & (lows <= high)).all(axis=1)
    return [strokes[number] for number in np.flatnonzero(is_within)]


def _is_like_symbol(stroke: np.ndarray) -> bool:
    if np.ptp(stroke, axis=0).max() < _SMALLEST_SYMBOL:
        return False
    long, narrow = np.linalg.svd(stroke - stroke.mean(axis=0), compute_uv=False)
    return bool(narrow > _FLATTEST_SYMBOL * long)
