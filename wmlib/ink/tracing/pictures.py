"""From a picture back to strokes, so that the pen and the paper no longer matter."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

from wmlib.core.errors import WmlibError
from wmlib.core.images import read_picture
from wmlib.ink.data.strokes import MAX_POINTS, Ink, symbol_size
from wmlib.ink.tracing.litter import without_litter
from wmlib.ink.tracing.marks import (
    NO_LINES,
    TOO_BUSY,
    bounding_box,
    pen_marks,
    piece_boxes,
)
from wmlib.ink.tracing.paper import ink_strength

# Marks are scaled to the largest size that keeps within all three, in pixels.
_WORKING_PEN = 7
_WORKING_SYMBOL = 70
_WORKING_AREA = 1e6
_THINNEST_PEN = 3  # pixels. Scaling down stops here, whatever those three say
_HAIRLINE, _BROAD_PEN = 2.3, 4  # pixels
_MOST_LINE = 0.15  # of the pixels. Writing has fewer than this on its centre lines
_BORDER = 2  # pixels of paper that are kept around the marks
_SPECK = 0.08  # of the picture's side


def trace_picture(path: Path) -> Ink:
    picture = read_picture(path)
    try:
        return trace(picture).replace(name=path.stem)
    except WmlibError as error:
        raise WmlibError(f"cannot read {path}: {error}") from error


def trace(picture: Image.Image) -> Ink:
    """The centre lines of what differs from the paper: a stroke for each piece."""
    return _traced(ink_strength(picture.convert("RGBA")))[0]


def trace_in_place(strength: np.ndarray) -> Ink:
    """The strokes of a page that is levelled already, measured in its own pixels."""
    ink, corner, scale = _traced(strength)
    return ink.replace(strokes=[corner + stroke / scale for stroke in ink.strokes])


def _traced(strength: np.ndarray) -> tuple[Ink, np.ndarray, np.ndarray]:
    """The ink, the page's x and y at its origin, and how much each was enlarged."""
    marks, pen = pen_marks(strength)
    scaled, pen = _at_working_size(marks, pen)

    centre_lines = skeletonize(scaled)
    most_pixels = min(MAX_POINTS / 2, _MOST_LINE * max(centre_lines.size, 1e4))
    if centre_lines.sum() > most_pixels:
        raise WmlibError(TOO_BUSY)
    if not centre_lines.any():
        raise WmlibError(NO_LINES)

    # A pixel's depth is its distance from the paper: on a centre line, half the width.
    depth = ndimage.distance_transform_edt(scaled)
    thin, radius, thick = np.percentile(depth[centre_lines], [25, 50, 90])
    if pen > _BROAD_PEN:
        centre_lines = _nib_paths(centre_lines, depth, radius)
    strokes = _walks(centre_lines)

    is_even = thick <= 2.2 * thin + 0.5
    is_pen = is_even and thick < 0.3 * symbol_size(strokes) + 1  # and narrow
    warning = ""
    if not is_pen:
        warning = "its marks do not look like pen lines: is it cropped to the writing?"
    elif len(strokes) < 4 and _is_stray(marks):
        warning = "it holds only a stray mark"
    spans = np.array([(span.start, span.stop) for span in bounding_box(marks)])
    starts, stops = spans.T + np.array([[-_BORDER], [_BORDER]])
    scale = scaled.shape / (stops - starts)
    return Ink(without_litter(strokes), warning=warning), starts[::-1], scale[::-1]


def _at_working_size(marks: np.ndarray, pen: float) -> tuple[np.ndarray, float]:
    """The marks, cropped and scaled, and the pen's new width.

    Smooth lines that are a few pixels wide grow no spurs as they are thinned.
    """
    heights = [rows.stop - rows.start for rows, _ in piece_boxes(marks)]
    symbol = np.percentile(heights, 70)
    marks = np.pad(marks[bounding_box(marks)], _BORDER)
    if pen < _HAIRLINE:  # pixels that meet only at their corners would come apart
        marks = ndimage.binary_dilation(marks, np.ones((2, 2)))
        pen += 0.5

    area_scale = (_WORKING_AREA / marks.size) ** 0.5
    scale = min(_WORKING_PEN / pen, _WORKING_SYMBOL / symbol, area_scale)
    scale = max(scale, min(1, _THINNEST_PEN / pen))
    height = max(3, round(scale * marks.shape[0]))
    width = max(3, round(scale * marks.shape[1]))
    picture = Image.fromarray(marks.astype(np.uint8) * 255)
    resized = picture.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized) > 120, scale * pen  # nearly half covered


def _nib_paths(lines: np.ndarray, depth: np.ndarray, radius: float) -> np.ndarray:
    """Better centre lines for a broad pen, whose middle keeps a radius from the paper.

    Keeping to that depth parts the symbols that only touch, and reopens the loops that
    the pen has filled.
    """
    is_deep = depth > 0.6 * radius
    paths = skeletonize(is_deep & (depth < 1.5 * radius))
    is_near_deep = ndimage.maximum_filter(is_deep, 2 * round(radius) + 1)
    hairlines = lines & ~is_near_deep
    return paths | hairlines


def _is_stray(marks: np.ndarray) -> bool:
    """Whether the marks are a speck, or only reach into the picture from its border."""
    rows, columns = bounding_box(marks)
    height, width = marks.shape
    share = max(
        (rows.stop - rows.start) / height, (columns.stop - columns.start) / width
    )
    at_border = marks[[0, -1]].any() or marks[:, [0, -1]].any()
    return bool(share < _SPECK or (at_border and share < 0.9))


def _walks(lines: np.ndarray) -> list[np.ndarray]:
    """A stroke over each connected piece, from its leftmost pixel."""
    # Pixels are numbered down the columns, with a gap so that no step wraps round.
    down, right = 1, len(lines) + 1
    steps = [down, right, -down, -right]
    steps += [right + down, right - down, -right + down, -right - down]
    pixels = (np.argwhere(lines.T) @ [right, down]).tolist()

    unvisited = set(pixels)
    strokes = []
    for start in pixels:
        if start in unvisited:
            x, y = np.divmod(_walk(start, steps, unvisited), right)
            strokes.append(np.column_stack([x, y]).astype(float))
    return strokes


def _walk(start: int, steps: list[int], unvisited: set[int]) -> list[int]:
    """Visit a piece depth first, going back along the line to reach each branch."""
    walk = []
    way_back = [start]
    useful = 1  # the length of the walk up to its last new pixel
    while way_back:
        here = way_back[-1]
        unvisited.discard(here)
        walk.append(here)
        for step in steps:
            if here + step in unvisited:
                way_back.append(here + step)
                useful = len(walk) + 1
                break
        else:
            way_back.pop()
    return walk[:useful]
