"""Telling ink from paper: where the page is, and how the light falls on it."""

import math

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage
from skimage.morphology import convex_hull_image

from wmlib.core.images import on_paper
from wmlib.ink.tracing.marks import bounding_box
from wmlib.ink.tracing.rules import without_rules

_LARGEST_AREA = 3_200_000  # pixels. A larger picture is reduced first
_SMALLEST_SCENE = 300  # pixels. A smaller picture is cropped to its formula already

# The page is found in a thumbnail, whose middle is taken to be paper.
_THUMBNAIL = (128, 128)
_MIDDLE = np.s_[40:88, 40:88]
_HUE_TOLERANCE = 0.07  # in the share of red, green or blue
_DEEPEST_SHADOW = 0.36  # of the light in the middle
_SMALLEST_PAGE, _LARGEST_PAGE = 0.1, 0.995  # shares of the picture


def ink_strength(picture: Image.Image) -> np.ndarray:
    """`levelled_page`, without the lines that were printed on the paper."""
    return without_any_rules(levelled_page(picture))


def without_any_rules(strength: np.ndarray) -> np.ndarray:
    return without_rules(without_rules(strength).T).T  # squared paper has upright ones


def levelled_page(picture: Image.Image) -> np.ndarray:
    """How much darker each pixel of an RGBA picture is than the paper around it.

    The result is `(height, width)`: 0 on paper, and up to 1 where ink covers it. It is
    reduced if the picture is large, and cut to the page.
    """
    shown = _opaque_and_reduced(picture)
    page = _page(shown)
    grey = np.asarray(shown.convert("L"), np.float32) / 255
    grey = _dark_on_light(grey, page)
    paper = _bare_paper(grey)

    # Ink takes a share of the light. The floor keeps noise in deep shadow small.
    least_light = max(0.3, 0.4 * paper.max())
    strength = (paper - grey) / np.maximum(paper, least_light)
    grain = np.median(strength[::3, ::3])  # what a typical pixel of paper has
    strength = page * (strength - grain).clip(0)
    return strength[bounding_box(page)]


def _opaque_and_reduced(picture: Image.Image) -> Image.Image:
    inside = picture.crop(picture.getbbox())
    is_opaque = inside.getchannel("A").getextrema() == (255, 255)
    if is_opaque and inside.convert("L").entropy() > 0:
        picture = inside  # a screenshot with a transparent margin
    factor = math.ceil((picture.width * picture.height / _LARGEST_AREA) ** 0.5)
    return on_paper(picture).convert("RGB").reduce(factor)


def _page(shown: Image.Image) -> np.ndarray:
    """A mask that is true on the page, and false on the desk around it."""
    whole_picture = np.ones((shown.height, shown.width), bool)
    if min(shown.size) < _SMALLEST_SCENE:
        return whole_picture
    pieces, count = ndimage.label(_looks_like_paper(shown))
    if count == 0:
        return whole_picture
    largest = 1 + np.bincount(pieces.ravel())[1:].argmax()
    page = convex_hull_image(pieces == largest)
    if page.mean() > _LARGEST_PAGE:
        return whole_picture
    without_edge = ndimage.binary_erosion(page, np.ones((5, 5)), border_value=1)
    if without_edge.mean() <= _SMALLEST_PAGE:
        return whole_picture
    return np.asarray(Image.fromarray(without_edge).resize(shown.size))


def _looks_like_paper(shown: Image.Image) -> np.ndarray:
    """Where the thumbnail has its middle's hue, and is no darker than a shadow."""
    thumbnail = shown.resize(_THUMBNAIL, Image.Resampling.NEAREST)
    without_writing = thumbnail.filter(ImageFilter.MedianFilter(5))
    colours = 8 + np.asarray(without_writing, float)  # so that black has a hue: grey
    light = colours.sum(axis=2)
    hues = colours / light[..., None]

    paper_colour = np.median(colours[_MIDDLE], axis=(0, 1))
    paper_hue = paper_colour / paper_colour.sum()
    paper_light = np.percentile(light[_MIDDLE], 80)
    has_its_hue = abs(hues - paper_hue).max(axis=2) < _HUE_TOLERANCE
    return has_its_hue & (light > _DEEPEST_SHADOW * paper_light)


def _dark_on_light(grey: np.ndarray, page: np.ndarray) -> np.ndarray:
    """Paint the desk over with paper, and turn chalk on a board into ink on paper."""
    if not page.all():
        grey = np.where(page, grey, np.median(grey[page][::7]))
    window = max(15, min(grey.shape) // 6)
    detail = grey - ndimage.uniform_filter(grey, window)
    # Ink is rare and strong, so the detail is skewed towards it.
    is_ink_light = (detail * detail * detail).sum() > 0
    return 1 - grey if is_ink_light else grey


def _bare_paper(grey: np.ndarray) -> np.ndarray:
    """The picture as it would be with nothing written on it.

    A *closing* wipes out dark things that are narrower than its window, and keeps the
    edge of a shadow where it is. An *opening* does the same to bright things.
    """
    without_glints = ndimage.grey_opening(grey, 2)
    margin = max(7, min(grey.shape) // 6)
    padded = np.pad(without_glints, margin, "edge")
    wide = ndimage.grey_closing(padded, 2 * margin + 1)[margin:-margin, margin:-margin]
    # Padding makes a stroke along the edge as wide as a shadow. This does not pad.
    narrow = ndimage.grey_closing(without_glints, int(np.clip(margin, 15, 31)))
    return np.maximum(wide, narrow)
