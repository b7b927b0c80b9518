"""What a phone makes of writing, at the small size at which the network sees it.

A picture here is darkness: 0 on paper, and 1 under ink. That is what levelling leaves
of a photograph, so light and shadow need not be painted. `size` is a symbol's.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from wmlib.ink.data.pixels import at_full_contrast, resized

Generator = np.random.Generator


def photographed(
    ink: np.ndarray, others: Sequence[np.ndarray], size: float, rng: Generator
) -> np.ndarray:
    """The writing among clutter, through a poor lens. `others` lend their writing."""
    ink = ink * _pressure(ink.shape, size, rng)
    if rng.random() < 0.15:
        ink = _cropped_too_close(ink, size, rng)
    if rng.random() < 0.3:
        ink = np.maximum(ink, _neighbours(ink, others, size, rng))
    if rng.random() < 0.25:
        ink = np.maximum(ink, _printed_lines(ink, size, rng))
    if rng.random() < 0.15:
        ink = np.maximum(ink, _stray_marks(ink.shape, size, rng))
    if rng.random() < 0.08:  # the other side of the sheet shows through
        behind = _tiled(others[rng.choice(len(others))][:, ::-1], ink.shape, rng)
        ink = np.maximum(ink, rng.uniform(0.1, 0.3) * ndimage.uniform_filter(behind, 2))
    return at_full_contrast(_through_a_lens(ink, size, rng))


def _smooth_noise(shape: tuple[int, ...], scale: float, rng: Generator) -> np.ndarray:
    """From 0 to 1, and changing over about `scale` pixels."""
    height, width = shape
    coarse = rng.random((2 + int(height / scale), 2 + int(width / scale)), np.float32)
    return resized(coarse, height, width)


def _pressure(shape: tuple[int, ...], size: float, rng: Generator) -> np.ndarray:
    """A pen fades here and there, and a pencil more."""
    scale = size * rng.uniform(0.2, 1.5)
    return 1 - 0.8 * rng.random() ** 1.5 * _smooth_noise(shape, scale, rng)


def _cropped_too_close(ink: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """The writing loses a strip at its top or its foot."""
    cropped = ink.copy()
    rows = cropped[:: rng.choice([1, -1])]
    is_inked = rows.max(1) > 0.2
    depth = min(rng.uniform(0.05, 0.25) * size, 0.15 * is_inked.sum())
    rows[: is_inked.argmax() + int(depth)] = 0
    return cropped


def _tiled(other: np.ndarray, shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    rows = np.arange(shape[0]) % other.shape[0]
    columns = (np.arange(shape[1]) + rng.integers(other.shape[1])) % other.shape[1]
    return other[rows][:, columns]


def _neighbours(
    ink: np.ndarray, others: Sequence[np.ndarray], size: float, rng: Generator
) -> np.ndarray:
    """A crop cuts through the lines above and below, and leaves a strip of each."""
    strips = np.zeros_like(ink)
    for upside in 1, -1:
        if rng.random() < 0.35:
            continue
        other = others[rng.choice(len(others))][::upside]
        last_row = len(other) - int((other.max(1) > 0.3)[::-1].argmax())
        clear_rows = int((ink[::upside].max(1) > 0.2).argmax())
        depth = min(rng.uniform(0.1, 0.55) * size, clear_rows + 0.15 * size)
        height = int(np.clip(depth, 1, min(last_row, len(ink))))
        strip = other[last_row - height : last_row]
        strips[::upside][:height] = _tiled(strip, (height, ink.shape[1]), rng)
    return strips


def _printed_lines(ink: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Ruled or squared paper, or one line to write on."""
    height, width = ink.shape
    y, x = np.ogrid[:height, :width]
    foot = height - int((ink.max(1) > 0.2)[::-1].argmax())
    level = foot + size * rng.uniform(-0.4, 0.3)
    if rng.random() < 0.4:
        level = rng.uniform(0, height)
    spacing = size * rng.uniform(1.5, 3.5)
    slope = rng.normal(0, 0.008)
    along = y + slope * (x - width / 2) - level + spacing / 2
    distance = abs(along % spacing - spacing / 2)
    if rng.random() < 0.15:
        across = x - slope * y + rng.uniform(0, spacing)
        distance = np.minimum(distance, abs(across % spacing - spacing / 2))
    lines = (rng.uniform(0.8, 1.2) - distance).clip(0, 1)
    if rng.random() < 0.15:
        lines = lines * (x % rng.integers(4, 9) > 1)  # dashes
    return (lines * rng.uniform(0.2, 0.9)).astype(np.float32)


def _stray_marks(shape: tuple[int, ...], size: float, rng: Generator) -> np.ndarray:
    """Specks, the edge of a box, or a teacher's tick."""
    height, width = shape
    marks = Image.new("F", (width, height))
    pen = ImageDraw.Draw(marks)
    kind = rng.random()
    if kind < 0.55:
        for x, y in rng.random((rng.integers(1, 6), 2)) * (width, height):
            dx, dy = rng.normal(0, 0.06 * size, 2)
            pen.line([(x, y), (x + dx, y + dy)], fill=rng.uniform(0.3, 0.9))
    elif kind < 0.75:
        x = rng.choice([rng.uniform(0, 2), width - rng.uniform(1, 3)])
        pen.line([(x, 0), (x + rng.normal(), height)], fill=rng.uniform(0.3, 1))
    else:
        x, lean = rng.uniform(0, width), rng.uniform(0.7, 2.5) * height
        pen.line([(x - lean, height), (x + lean / 4, 0)], fill=rng.uniform(0.3, 0.8))
    return np.asarray(marks)


def _through_a_lens(ink: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """Blur, few pixels and grain. Ink also spreads, which closes small loops."""
    height, width = ink.shape
    blur = size * rng.uniform(0.01, 0.06) * rng.uniform(0.8, 1.25, 2)
    ink = ndimage.gaussian_filter(ink, blur, truncate=2.5)
    if rng.random() < 0.3:
        ink = np.tanh(ink * rng.uniform(1, 3))

    scale = min(1, rng.uniform(0.55, 1.8))
    if scale < 1:
        ink = resized(ink, max(2, int(scale * height)), max(2, int(scale * width)))
    grain = ink.max() * rng.uniform(0, 0.06)
    ink = ink + grain * rng.standard_normal(ink.shape, np.float32)
    if rng.random() < 0.25:  # what levelling leaves of a smudge or a crease
        smudge = _smooth_noise(ink.shape, size * rng.uniform(0.3, 1), rng) ** 3
        ink = ink + ink.max() * rng.uniform(0.1, 0.3) * smudge
    return resized(ink, height, width) if scale < 1 else ink


def askew(darkness: np.ndarray, rng: Generator) -> np.ndarray:
    """A real picture, slanted and turned a little, so that it is never seen twice."""
    height, width = darkness.shape
    slant = rng.uniform(-0.2, 0.2)
    turn = rng.uniform(-1, 1) * min(0.06, 0.2 * height / width)
    across, down = abs(slant) * height, abs(turn) * width
    size = int(width + across), int(height + down)
    mapping = 1, slant, -across * (slant > 0), turn, 1, -down * (turn > 0)
    picture = Image.fromarray(darkness).transform(
        size, Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR
    )
    return np.asarray(picture)
