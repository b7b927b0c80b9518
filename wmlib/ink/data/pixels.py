"""A picture as the network sees it: its paper levelled, and its size set."""

from typing import NamedTuple

import numpy as np
from PIL import Image

_FAINTEST = 0.18  # of the pen's darkness. Anything paler is taken for paper


class Pixels(NamedTuple):
    """A picture of writing, with the paper taken away."""

    darkness: np.ndarray  # (height, width): 0 on paper, and up to 1 under ink
    symbol: float  # the size of a typical symbol, in pixels

    def scaled(self, symbol: float, room: tuple[int, int]) -> np.ndarray:
        """With symbols of this size, or smaller ones if it must fit the `room`."""
        shape = np.array(self.darkness.shape)
        scale = min(symbol / self.symbol, *(room / shape))
        height, width = np.maximum(1, scale * shape).astype(int).tolist()
        return resized(self.darkness, height, width)


def resized(darkness: np.ndarray, height: int, width: int) -> np.ndarray:
    picture = Image.fromarray(darkness.astype(np.float32))
    return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))


def at_full_contrast(darkness: np.ndarray) -> np.ndarray:
    """Scaled so that a typical line is 1 in its middle, whatever the pen."""
    marked = darkness[darkness > 0.35 * darkness.max()]
    if marked.size == 0:
        return np.zeros_like(darkness)
    rank = 4 * marked.size // 5
    pen = np.partition(marked, rank)[rank]
    return ((darkness / pen - _FAINTEST) / (1 - _FAINTEST)).clip(0, 1)
