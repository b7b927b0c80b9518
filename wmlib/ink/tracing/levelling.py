"""From a picture to its writing in grey, for a network that reads the pixels."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from wmlib.core.errors import WmlibError
from wmlib.core.images import read_picture
from wmlib.ink.data.pixels import Pixels, at_full_contrast, resized
from wmlib.ink.data.strokes import Ink, symbol_size
from wmlib.ink.tracing.marks import FAINTEST, NO_LINES, bounding_box
from wmlib.ink.tracing.paper import levelled_page, without_any_rules
from wmlib.ink.tracing.pictures import trace_in_place

_MARKED = 0.3  # at full contrast
_LARGEST_SYMBOL = 40  # pixels. Larger writing is kept at this size
_SMALLEST_SYMBOL = 5
_REACH = 0.3  # of a symbol: how far a line's pixels lie beyond its centre lines
# A piece of a picture is a whole symbol or several, where a stroke is a part of one.
_STROKE_TO_PIECE = 0.88


def level_picture(path: Path) -> Ink:
    picture = read_picture(path)
    try:
        page = levelled_page(picture.convert("RGBA"))
        return Ink((), name=path.stem, pixels=level(page), page=page.astype(np.float16))
    except WmlibError as error:
        raise WmlibError(f"cannot read {path}: {error}") from error


def with_strokes(ink: Ink) -> Ink:
    """A levelled picture, traced so that its lines can be found. Other ink is left."""
    if ink.pixels is None:
        return ink
    page = ink.pixels.darkness if ink.page is None else ink.page
    try:
        traced = trace_in_place(without_any_rules(page.astype(np.float32)))
    except WmlibError as error:
        raise WmlibError(f"cannot read {ink.name}: {error}") from error
    return ink.replace(strokes=traced.strokes, warning=traced.warning, page=page)


def with_own_pixels(line: Ink) -> Ink:
    """A line of such a page, with only the pixels that lie among its strokes.

    Those include what was too pale to trace, such as a faint equals sign.
    """
    if line.page is None:
        return line
    points, reach = np.concatenate(line.strokes), _REACH * symbol_size(line.strokes)
    corners = reach * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    around = (points[:, None] + corners).reshape(-1, 2)
    mask = Image.new("1", line.page.shape[::-1])
    outline = around[ConvexHull(around).vertices]
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=1)
    box = bounding_box(np.asarray(mask))
    darkness = line.page[box].astype(np.float32) * np.asarray(mask)[box]
    try:
        return line.replace(pixels=level(darkness))
    except WmlibError:  # the strokes can still be read
        return line.replace(pixels=None)


def level(darkness: np.ndarray) -> Pixels:
    """The writing, cropped. Ruled lines stay, since the network has learnt them."""
    if darkness.max() <= FAINTEST / 2:
        raise WmlibError("the picture is blank")
    marks = at_full_contrast(without_any_rules(darkness)) > _MARKED
    if not marks.any():
        raise WmlibError(NO_LINES)
    symbol = typical_height(marks)

    margin = round(0.15 * symbol)  # for the blurred edges of the outermost lines
    rows, columns = (
        slice(max(0, span.start - margin), span.stop + margin)
        for span in bounding_box(marks)
    )
    darkness = darkness[rows, columns].astype(np.float32)
    if symbol <= _LARGEST_SYMBOL:
        return Pixels(darkness, symbol)
    shape = np.array(darkness.shape) * _LARGEST_SYMBOL / symbol
    return Pixels(resized(darkness, *np.ceil(shape).astype(int)), _LARGEST_SYMBOL)


def typical_height(marks: np.ndarray) -> float:
    """The size of a symbol, from the heights of the pieces that are no bars or dots."""
    numbers, _ = ndimage.label(marks, np.ones((3, 3)))
    boxes = ndimage.find_objects(numbers)
    heights, widths = np.array([[s.stop - s.start for s in box] for box in boxes]).T
    areas = np.bincount(numbers.ravel())[1:]
    # Touching symbols are as flat as a bar, but a bar is no higher than its pen.
    is_bar = (widths > 2.5 * heights) & (heights < 3.5 * areas / widths)
    if is_bar.all():
        return max(_SMALLEST_SYMBOL, float(widths.max()))
    heights, areas = heights[~is_bar], areas[~is_bar]

    # A piece counts for as many symbols as it is wide, and a speck for very little.
    weights = np.minimum(areas, np.percentile(areas, 85)) * (widths[~is_bar] ** 0.25)
    order = heights.argsort()
    share = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    quartiles = np.interp([0.25, 0.4, 0.55], share, np.log(heights[order]))
    return max(_SMALLEST_SYMBOL, _STROKE_TO_PIECE * float(np.exp(quartiles.mean())))
