"""From a picture back to strokes, which are then drawn like any other ink, whatever the pen and the paper were."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from wmlib.core.errors import WmlibError
from wmlib.core.images import on_paper, read_picture
from wmlib.ink.data.strokes import MAX_POINTS, Ink

MAX_PIXELS = 50_000_000
_WORKING_AREA = 400_000
_FAINTEST = 24  # grey levels between ink and paper
_MOST_STROKES = 1000
_NEIGHBOURS = [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)]


def trace_picture(path: Path) -> Ink:
    """The centre lines of whatever differs from the paper. Each connected piece becomes one stroke."""
    from skimage import filters, measure, morphology

    contrast = _contrast(read_picture(path, MAX_PIXELS))
    if not (box := contrast.point(lambda level: 255 * (level > 110)).getbbox()):
        raise WmlibError(f"cannot read {path}: the picture is blank")
    contrast = ImageOps.expand(contrast.crop(box), 4)
    scale = min(4, (_WORKING_AREA / contrast.width / contrast.height) ** 0.5)
    size = max(3, round(scale * contrast.width)), max(3, round(scale * contrast.height))
    levels = np.asarray(contrast.resize(size, Image.Resampling.BICUBIC))
    inked = levels > 0.8 * filters.threshold_otsu(levels)

    lines, (pieces, count) = morphology.skeletonize(inked), measure.label(inked, return_num=True)
    if count > _MOST_STROKES or lines.sum() > min(MAX_POINTS / 2, 0.12 * max(lines.size, 1e4)):
        raise WmlibError(f"cannot read {path}: it is too busy to be a formula on plain paper")
    pen = inked.sum() / max(1, lines.sum())
    lines &= np.bincount(pieces.ravel())[pieces] >= 0.3 * pen**2  # smaller than a dot, it is dust
    if not (strokes := _walks(lines)):
        raise WmlibError(f"cannot read {path}: the picture has no pen lines")
    return Ink(strokes, name=path.stem)


def _contrast(picture: Image.Image) -> Image.Image:
    """How far each pixel is from the paper around it, on the side (darker or lighter) that has more: 255 is ink."""
    inside = picture.crop(picture.getbbox())
    if inside.getchannel("A").getextrema() == (255, 255) and inside.convert("L").entropy() > 0:
        picture = inside  # a screenshot with a transparent margin
    grey = on_paper(picture).convert("L")
    sample = grey.resize((64, 64), Image.Resampling.NEAREST).filter(ImageFilter.MedianFilter(31))
    paper = sample.resize(grey.size, Image.Resampling.BILINEAR)
    sides = ImageChops.subtract(paper, grey), ImageChops.subtract(grey, paper)
    difference = max(sides, key=lambda side: np.dot(side.histogram()[_FAINTEST:], range(_FAINTEST, 256)))
    counts = np.cumsum(difference.histogram()[_FAINTEST:])
    ink = _FAINTEST + counts.searchsorted(0.9 * counts[-1]) if counts[-1] else 255
    return difference.point([min(255, round(255 * level / ink)) for level in range(256)])


def _walks(lines: np.ndarray) -> list[np.ndarray]:
    """A walk over each connected piece, from the left. It goes back along itself to reach a branch."""
    pixels = [(x, y) for x, y in np.argwhere(lines.T).tolist()]
    unvisited, walks = set(pixels), []
    for start in pixels:
        trail, walk = [start] * (start in unvisited), []
        while trail:
            unvisited.discard(here := trail[-1])
            walk.append(here)
            around = ((here[0] + right, here[1] + down) for right, down in _NEIGHBOURS)
            if onward := next((pixel for pixel in around if pixel in unvisited), None):
                trail.append(onward)
            else:
                trail.pop()
        if walk:
            walks.append(np.array(walk, float))
    return walks
