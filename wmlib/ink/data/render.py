"""From strokes to pictures: `place` scales and distorts them, and `draw` inks them.

It is all done on the CPU. The number of dots and the size of a picture depend on the
ink, so a GPU would keep the program waiting for each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from wmlib.core.errors import WmlibError
from wmlib.ink.data.pixels import at_full_contrast
from wmlib.ink.data.strokes import Ink, symbol_size

MARGIN = 4  # in pixels, like the next two
PEN = 0.7  # its radius
DOT_SPACING = 0.6
PICTURE_SCALE = 0.8  # photographs read best with smaller symbols than ink does
# Each ink's random numbers: 10 to warp it, 1 for its size and 2 for its corner.
NOISES = (10, 1, 2)


@dataclass(frozen=True)
class Canvas:
    """What ink is drawn on.

    With `symbol`, a typical symbol gets that many pixels, and the picture is only as
    large as the ink needs, up to `height` by `width`. Without it, the ink is scaled to
    fill a picture of exactly that size. `stride` is the side of the encoder's cells.
    """

    height: int = 128
    width: int = 128
    symbol: int | None = None
    stride: int = 16


class Drawing(NamedTuple):
    """Pictures of some inks."""

    images: Float[Tensor, "batch 1 height width"]  # ink is 1, and paper 0
    strokes: Int[Tensor, "batch height width"]  # which stroke a pixel belongs to, or -1


def render(
    inks: Sequence[Ink],
    canvas: Canvas,
    device: torch.device | str = "cpu",
    *,
    jitter: float = 0.0,
    seed: int = 0,
) -> Drawing:
    """Draw inks as a network sees them, in pictures of one size.

    Parameters
    ----------
    inks : sequence of Ink
        In any units.
    canvas : Canvas
        `config.drawing` as in training, or `run.canvas` as in reading.
    device : torch.device or str
        Where the pictures are put.
    jitter : float
        How strongly each ink is distorted at random. Training uses 1.
    seed : int
        For that distortion.

    Returns
    -------
    Drawing
        `images` is `(inks, 1, height, width)`, with 1 for ink and 0 for paper.
        `strokes` gives the number of each pixel's stroke, or -1.

    Examples
    --------
    >>> from wmlib import ink
    >>> ink.render([ink.typeset("x+1")], ink.preset("default").drawing).images.shape
    torch.Size([1, 1, 128, 128])
    """
    if any(ink.pixels is not None for ink in inks):
        images, strokes = _with_pictures(inks, canvas, jitter, seed)
    else:
        images, strokes = draw(place(inks, canvas, jitter, seed), canvas)
    return Drawing(images.to(device), strokes.to(device))


def _with_pictures(
    inks: Sequence[Ink], canvas: Canvas, jitter: float, seed: int
) -> Drawing:
    """A levelled picture is only scaled, and none of its pixels has a stroke."""
    if canvas.symbol is None:
        raise WmlibError("this network does not read pixels: load the ink as strokes")
    room = canvas.height - 2 * MARGIN, canvas.width - 2 * MARGIN
    drawings = []
    for ink in inks:
        if ink.pixels is None:
            drawings.append(draw(place([ink], canvas, jitter, seed), canvas))
            continue
        seen = at_full_contrast(ink.pixels.scaled(PICTURE_SCALE * canvas.symbol, room))
        image = torch.from_numpy(np.pad(seen, MARGIN // 2)).float()[None]
        drawings.append(Drawing(image[None], torch.full(image.shape, -1)))

    largest = np.max([drawing.images.shape[2:] for drawing in drawings], axis=0)
    size = whole_cells(largest, canvas.stride)
    images, strokes = (
        torch.zeros(len(inks), 1, *size),
        torch.full((len(inks), *size), -1),
    )
    for number, drawing in enumerate(drawings):
        height, width = drawing.images.shape[2:]
        images[number, :, :height, :width] = drawing.images[0]
        strokes[number, :height, :width] = drawing.strokes[0]
    return Drawing(images, strokes)


def whole_cells(sides: np.ndarray, stride: int) -> list[int]:
    """Each side, rounded up to a multiple of the stride."""
    return (stride * np.ceil(sides / stride)).astype(int).tolist()


def place(
    inks: Sequence[Ink], canvas: Canvas, jitter: float = 0.0, seed: int = 0
) -> list[Tensor]:
    """For each ink `(points, 3)`: x and y in pixels, and the number of the stroke."""
    tables = [_points_in_symbols(ink) for ink in inks]
    counts = [len(table) for table in tables]
    xy, stroke = torch.from_numpy(np.concatenate(tables)).float().split([2, 1], dim=1)
    owner = torch.repeat_interleave(torch.tensor(counts))  # the ink of each point

    generator = torch.Generator().manual_seed(seed)
    noise = jitter * (2 * torch.rand(len(inks), sum(NOISES), generator=generator) - 1)
    warp, zoom, shift = noise.split(NOISES, dim=1)
    xy = _warped(xy, owner, warp)
    xy = xy - _extreme(xy, owner, "amin")[owner]
    extent = _extreme(xy, owner, "amax")

    room = xy.new_tensor([canvas.width, canvas.height]) - 2 * MARGIN
    scale_to_fill = (room / extent.clamp(min=1e-3)).amin(1, keepdim=True)
    if canvas.symbol:
        scale = scale_to_fill.minimum(canvas.symbol * (0.22 * zoom).exp())
        corner = MARGIN + MARGIN / 2 * shift.clamp(-1, 1)
    else:
        scale = scale_to_fill * (-0.15 * zoom.abs()).exp()
        corner = MARGIN + (room - scale * extent) / 2 * (1 + shift.clamp(-1, 1))
    pixels = xy * scale[owner] + corner[owner]
    return list(torch.cat([pixels, stroke], dim=1).split(counts))


def _points_in_symbols(ink: Ink) -> np.ndarray:
    """`(points, 3)`: x and y in sizes of a symbol, and the number of the stroke."""
    points = np.concatenate(ink.strokes)
    lengths = [len(stroke) for stroke in ink.strokes]
    numbers = np.repeat(np.arange(len(lengths)), lengths)
    scaled = (points - points.min(0)) / symbol_size(ink.strokes)
    return np.column_stack([scaled, numbers])


def _extreme(xy: Tensor, owner: Tensor, which: str) -> Tensor:
    """`(inks, 2)`: each ink's least x and y for "amin", and its greatest for "amax"."""
    extremes = xy.new_zeros(int(owner[-1]) + 1, 2)
    places = owner[:, None].expand(-1, 2)
    return extremes.scatter_reduce(0, places, xy, which, include_self=False)


def _warped(xy: Tensor, owner: Tensor, noise: Tensor) -> Tensor:
    """Slant, stretch and turn each ink, and add waves. The noise is from -1 to 1."""
    x, y = xy.T
    slant, stretch, turn, wave_x, wave_y, drift, *phase = noise[owner].T
    # A long line turns less, or its ends would drift far apart.
    length = _extreme(xy, owner, "amax")[owner, 0]
    most_turn = (0.7 / length).clamp(max=0.1)

    new_x = x * (0.17 * stretch).exp() + (0.2 * slant - 0.05 * turn) * y
    new_x = new_x + 0.07 * wave_x * torch.sin(3 * y + 1.5 * x * phase[0] + 9 * phase[1])
    new_y = y + turn * x * most_turn
    new_y = new_y + 0.15 * drift * torch.sin(0.6 * x + 9 * phase[2])
    new_y = new_y + 0.06 * wave_y * torch.sin(3 * x + 2 * y * phase[2] + 9 * phase[3])
    return torch.stack([new_x, new_y], dim=1)


def draw(
    placed: Sequence[Tensor],
    canvas: Canvas,
    pen: Tensor | float = PEN,
    size: tuple[int, int] | None = None,
) -> Drawing:
    """Lay close dots along each stroke. A pixel is as dark as the nearest makes it."""
    points = torch.cat(list(placed))
    owner = torch.repeat_interleave(torch.tensor([len(ink) for ink in placed]))
    height, width = size or _picture_size(points[:, :2], canvas)
    dots, source = _dots(points, owner)
    x, y = dots.T
    picture = owner[source]

    # A dot darkens the 3 × 3 pixels around it.
    near = torch.tensor([-1, 0, 1])[:, None]
    columns = (x.long() + near).clamp(0, width - 1)
    rows = (y.long() + near).clamp(0, height - 1)
    across = columns + 0.5 - x
    down = rows + 0.5 - y
    distance = (across.square() + down.square()[:, None]).sqrt()  # (3, 3, dots)
    radius = torch.as_tensor(pen).expand(len(placed))[picture]
    darkness = (radius + 0.5 - distance).clamp(0, 1)

    pixels = (picture * height + rows[:, None]) * width + columns
    images = torch.zeros(len(placed) * height * width)
    images.scatter_reduce_(0, pixels.flatten(), darkness.flatten(), "amax")
    strokes = torch.full_like(images, -1)
    strokes.scatter_reduce_(0, pixels[1, 1], points[source, 2], "amax")
    return Drawing(
        images.view(-1, 1, height, width), strokes.long().view(-1, height, width)
    )


def _picture_size(xy: Tensor, canvas: Canvas) -> tuple[int, int]:
    """The height and the width: the canvas's own, or whole cells around the points."""
    if not canvas.symbol:
        return canvas.height, canvas.width
    width, height = whole_cells((xy.amax(0) + MARGIN / 2).numpy(), canvas.stride)
    return height, width


def _dots(points: Tensor, owner: Tensor) -> tuple[Tensor, Tensor]:
    """Dots from each point towards the next of its stroke, and each dot's point."""
    xy = points[:, :2]
    stroke = points[:, 2]
    pen_stays_down = (stroke.roll(-1) == stroke) & (owner.roll(-1) == owner)
    pen_stays_down[-1] = False
    onward = (xy.roll(-1, 0) - xy) * pen_stays_down[:, None]

    counts = (onward.norm(dim=1) / DOT_SPACING).ceil().long().clamp(min=1)
    source = torch.repeat_interleave(counts)
    first_dot = counts.cumsum(0) - counts
    share_of_way = (torch.arange(len(source)) - first_dot[source]) / counts[source]
    return xy[source] + share_of_way[:, None] * onward[source], source


def stroke_groups(
    inks: Sequence[Ink], group_of: Sequence[Sequence[int | None]]
) -> Int[Tensor, "batch strokes"]:
    """From a group for each symbol of each ink, the group of each stroke, or -1."""
    groups = np.full((len(inks), max(1, *(len(ink.strokes) for ink in inks))), -1)
    for row, ink, numbers in zip(groups, inks, group_of, strict=True):
        for symbol, number in zip(ink.symbols, numbers, strict=True):
            row[list(symbol.strokes)] = -1 if number is None else number
    return torch.from_numpy(groups)


def ink_by_cell(
    strokes: Int[Tensor, "batch height width"],
    groups: Int[Tensor, "batch strokes"],
    count: int,
    stride: int,
) -> Float[Tensor, "batch cells count"]:
    """The pixels that each of `count` groups of strokes has in each cell."""
    batch, height, width = strokes.shape
    picture, row, column = (strokes >= 0).nonzero(as_tuple=True)
    group = groups[picture, strokes[picture, row, column]]
    counts = torch.zeros(batch, height // stride, width // stride, count)
    places = (picture, row // stride, column // stride, group)
    counts.index_put_(places, (group >= 0).float(), accumulate=True)
    return counts.flatten(1, 2)
