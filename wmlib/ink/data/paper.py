"""Telling ink from paper: which is the darker, how the light falls, and which lines were printed."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.transform import hough_line, hough_line_peaks

from wmlib.core.images import on_paper

FAINTEST = 0.09  # of the range from black to white
_LARGEST_AREA = 2_000_000
_TILTS = np.deg2rad(np.linspace(-8, 8, 161))


def ink_strength(picture: Image.Image) -> np.ndarray:
    """`(height, width)`: 0 on paper, and up to 1 where it is covered. A large picture is reduced first."""
    grey = _dark_on_light(picture)
    paper = _paper(grey)
    strength = (paper - grey) / np.maximum(paper, max(0.3, 0.4 * paper.max()))
    strength = (strength - np.median(strength[::3, ::3])).clip(0)  # grain lifts the closing a little
    return _without_rules(_without_rules(strength).T).T


def _paper(grey: np.ndarray) -> np.ndarray:
    """A closing wipes out whatever is narrower than its window, and keeps the edge of a shadow where it is."""
    half, without_glints = max(7, min(grey.shape) // 6), ndimage.grey_opening(grey, 2)
    continued = ndimage.grey_closing(np.pad(without_glints, half, "edge"), 2 * half + 1)[half:-half, half:-half]
    # That takes a stroke along the picture's edge for a shadow, and a small mirrored window does not.
    return np.maximum(continued, ndimage.grey_closing(without_glints, max(15, half)))


def _dark_on_light(picture: Image.Image) -> np.ndarray:
    inside = picture.crop(picture.getbbox())
    if inside.getchannel("A").getextrema() == (255, 255) and inside.convert("L").entropy() > 0:
        picture = inside  # a screenshot with a transparent margin
    shown = on_paper(picture).convert("L")
    grey = np.asarray(shown.reduce(int(np.ceil((shown.width * shown.height / _LARGEST_AREA) ** 0.5))), np.float32) / 255
    detail = grey - ndimage.uniform_filter(grey, max(15, min(grey.shape) // 6))
    return 1 - grey if (detail * detail * detail).sum() > 0 else grey  # ink is the rare and strong side


def _without_rules(strength: np.ndarray) -> np.ndarray:
    """Lift off the printed lines that run from left to right."""
    width, marked = strength.shape[1], strength > 0.7 * FAINTEST
    pieces = ndimage.find_objects(ndimage.label(marked, np.ones((3, 3)))[0])
    if width < 60 or marked.mean() > 0.4 or all(columns.stop - columns.start < width / 2 for _, columns in pieces):
        return strength
    votes, angles, offsets = hough_line(marked, np.pi / 2 + _TILTS)
    votes = ndimage.uniform_filter1d(votes.astype(float), 3, axis=0)  # so that a line's middle wins
    cleaned, columns, reach = strength.copy(), np.arange(width), 4 + width // 300
    spans, levels = [], []
    for _, angle, offset in zip(*hough_line_peaks(votes, angles, offsets, 2 * reach, 160, width / 6), strict=True):
        middle = np.rint((offset - columns * np.cos(angle)) / np.sin(angle)).astype(int)
        rows = (middle + np.arange(-reach - 1, reach + 2)[:, None]).clip(0, len(strength) - 1)
        if (span := marked[rows[reach - 1 : reach + 4], columns].any(0).mean()) > 0.75:
            cleaned[rows, columns], level = _lifted(cleaned[rows, columns])
            spans.append(span)
            levels.append(level)
    # A fraction's bar can be as long and straight, but it is alone, and as strong as the other ink.
    is_ruled = len(spans) > 2 or (len(spans) == 2 and min(spans) > 0.97) or max(levels, default=1) < 0.7 * cleaned.max()
    return cleaned if is_ruled and cleaned.max() > FAINTEST else strength


def _lifted(band: np.ndarray) -> tuple[np.ndarray, float]:
    """A band along a rule with the rule taken out, and the rule's strength. Strokes that cross it are joined up."""
    parts = np.array_split(band, 5, axis=1)  # a page may curve a little
    rule = np.hstack([np.broadcast_to(np.percentile(part, 60, 1, keepdims=True), part.shape) for part in parts])
    level = float(np.median(rule.max(0)))
    rule = ndimage.maximum_filter1d(rule.clip(max=1.15 * level), 3, axis=0)
    left = ((band - rule) / (1.001 - rule)).clip(0)
    near = ndimage.maximum_filter1d(left, 3, axis=1)
    above, below = np.maximum.accumulate(near), np.maximum.accumulate(near[::-1])[::-1]
    return np.maximum(left, np.minimum(band, np.minimum(above, below))), level
